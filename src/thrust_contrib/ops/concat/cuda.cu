// Concat. Unless many inputs are tiny, the output is tiled, so that uneven inputs balance and every
// store is whole.
#include <algorithm>

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/concat/task.h"

namespace thrust_contrib::cuda {

namespace {

constexpr int kConcatThreads = 256;

/// Pieces that average this many bytes seldom split a vector, so the output is tiled flat.
constexpr int64_t kWidePieceBytes = 2048;

/// Inputs whose descriptors travel as kernel parameters.
constexpr int kManyPieces = 1024;

struct InlinePieces {
  Piece pieces[kManyPieces + 1];

  __device__ const Piece& operator[](int i) const { return pieces[i]; }
};

struct Output {
  char* data;
  int64_t rows;
  int64_t row_bytes;
  int pieces;
};

/// Division that takes the 32-bit path when it can.
__device__ __forceinline__ int64_t quotient(int64_t a, int64_t b) {
  return (a | b) >> 32 == 0 ? static_cast<uint32_t>(a) / static_cast<uint32_t>(b) : a / b;
}

/// Follows the output through the inputs.
template <class Pieces>
struct Cursor {
  const Pieces& pieces;
  const Output& out;
  int64_t row, column;
  int piece;

  __device__ Cursor(const Pieces& pieces, const Output& out, int64_t offset)
      : pieces(pieces),
        out(out),
        row(out.rows == 1 ? 0 : quotient(offset, out.row_bytes)),
        column(offset - row * out.row_bytes),
        piece(find_piece(pieces, out.pieces, column)) {}

  __device__ int64_t behind() const { return column - pieces[piece].begin; }
  __device__ int64_t ahead() const { return pieces[piece + 1].begin - column; }
  __device__ int64_t width() const { return pieces[piece + 1].begin - pieces[piece].begin; }
  __device__ const char* source() const { return pieces[piece].data + row * width() + behind(); }

  /// `bytes` is at most `ahead()`.
  __device__ void advance(int bytes) {
    column += bytes;
    if (ahead() > 0 || ++piece < out.pieces) return;
    ++row;
    column = piece = 0;
  }
};

/// Sixteen bytes from `shift` bytes into a pair of vectors.
__device__ __forceinline__ uint4 realign(uint4 low, uint4 high, uint32_t shift) {
  uint32_t words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  for (int i = 0; i < 6; ++i) words[i] = shift & 8 ? words[i + 2] : words[i];
  for (int i = 0; i < 5; ++i) words[i] = shift & 4 ? words[i + 1] : words[i];
  for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * shift);
  return {words[0], words[1], words[2], words[3]};
}

/// For wide pieces: a thread moves aligned vectors of the flat output, and shifts misaligned input
/// into place. Only vectors at the edge of a piece go a byte at a time.
template <class Pieces>
__global__ void __launch_bounds__(kConcatThreads)
    wide_kernel(const __grid_constant__ Pieces pieces, Output out) {
  begin_kernel();
  const int64_t total = out.rows * out.row_bytes;
  const int64_t first = (blockIdx.x * int64_t{kConcatThreads * kLoadsInFlight} + threadIdx.x) * 16 -
                        reinterpret_cast<uintptr_t>(out.data) % 16;
  const auto offset = [&](int i) { return first + i * kConcatThreads * 16; };

  const char* sources[kLoadsInFlight];
  bool is_aligned = true;
  int64_t run = 0;
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    constexpr int kStep = kConcatThreads * 16;
    run -= kStep;
    if (i > 0 && run >= 32) {
      sources[i] = sources[i - 1] + kStep;
      continue;
    }
    sources[i] = nullptr;
    run = 0;
    if (offset(i) < 0 || offset(i) >= total) continue;
    const Cursor<Pieces> cursor(pieces, out, offset(i));
    const int shift = reinterpret_cast<uintptr_t>(cursor.source()) % 16;
    if (cursor.behind() < shift || cursor.ahead() < (shift ? 32 - shift : 16)) continue;
    sources[i] = cursor.source();
    run = cursor.ahead();
    is_aligned &= shift == 0;
  }

  uint4 low[kLoadsInFlight], high[kLoadsInFlight];
  const auto shift = [&](int i) { return uint32_t(reinterpret_cast<uintptr_t>(sources[i]) % 16); };
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    const uint4* vectors = reinterpret_cast<const uint4*>(sources[i] - shift(i));
    if (sources[i]) low[i] = __ldg(vectors);
    if (shift(i) != 0) high[i] = __ldg(vectors + 1);
  }
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    if (!is_aligned && shift(i) != 0) low[i] = realign(low[i], high[i], shift(i));
    if (sources[i]) *reinterpret_cast<uint4*>(out.data + offset(i)) = low[i];
  }

  // The warp shares each edge vector, a lane to a byte.
  const uint32_t lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    for (uint32_t edges = __ballot_sync(~0u, !sources[i] && offset(i) < total); edges != 0;) {
      const uint32_t second = edges & (edges - 1), mine = lane < 16 ? edges : second;
      const int64_t byte = offset(i) + 16 * (__ffs(mine) - 1 - int(lane)) + lane % 16;
      if (mine != 0 && byte >= 0 && byte < total) {
        out.data[byte] = __ldg(Cursor<Pieces>(pieces, out, byte).source());
      }
      edges = second & (second - 1);
    }
  }
}

template <class Unit>
constexpr int kUnitsPerVector = min<int>(4, 16 / sizeof(Unit));

constexpr int kBandsPerThread = 2 * kLoadsInFlight;

/// For narrow pieces. A band is `band_rows` rows, and a whole number of vectors. A thread owns one
/// vector of several bands, so it finds the inputs of its units once and then only strides.
template <class Unit, class Pieces>
__global__ void __launch_bounds__(kConcatThreads)
    narrow_kernel(const __grid_constant__ Pieces pieces, Output out, int64_t band_rows) {
  begin_kernel();
  constexpr int kUnits = kUnitsPerVector<Unit>;
  struct alignas(kUnits * sizeof(Unit)) Vector {
    Unit units[kUnits];
  };
  const int64_t band_bytes = band_rows * out.row_bytes, total = out.rows * out.row_bytes;
  const int64_t vectors = band_bytes / sizeof(Vector);
  const int64_t thread = blockIdx.x * int64_t{kConcatThreads} + threadIdx.x;
  const int64_t stack = quotient(thread, vectors);
  const int64_t first = stack * kBandsPerThread * band_bytes +
                        (thread - stack * vectors) * sizeof(Vector) -
                        reinterpret_cast<uintptr_t>(out.data) % sizeof(Vector);
  if (first >= total) return;

  // Starting a band late keeps the offset positive when the output is misaligned.
  Cursor<Pieces> cursor(pieces, out, first + band_bytes);
  const char* sources[kUnits];
  int64_t strides[kUnits];
#pragma unroll
  for (int j = 0; j < kUnits; ++j) {
    strides[j] = cursor.width() * band_rows;
    sources[j] = cursor.source() - strides[j];
    if (j + 1 < kUnits) cursor.advance(sizeof(Unit));
  }
  const auto unit = [&](int band, int j) {
    return __ldg(reinterpret_cast<const Unit*>(sources[j] + band * strides[j]));
  };

  if (first >= 0 && first + (kBandsPerThread - 1) * band_bytes + int64_t{sizeof(Vector)} <= total) {
    Vector batch[kBandsPerThread];
#pragma unroll
    for (int band = 0; band < kBandsPerThread; ++band) {
      for (int j = 0; j < kUnits; ++j) batch[band].units[j] = unit(band, j);
    }
#pragma unroll
    for (int band = 0; band < kBandsPerThread; ++band) {
      *reinterpret_cast<Vector*>(out.data + first + band * band_bytes) = batch[band];
    }
    return;
  }
  const auto offset = [&](int band, int j) {
    return first + band * band_bytes + j * int64_t{sizeof(Unit)};
  };
  const auto exists = [&](int band, int j) { return uint64_t(offset(band, j)) < uint64_t(total); };
#pragma unroll
  for (int j = 0; j < kUnits; ++j) {
    Unit batch[kBandsPerThread];
#pragma unroll
    for (int band = 0; band < kBandsPerThread; ++band) {
      if (exists(band, j)) batch[band] = unit(band, j);
    }
#pragma unroll
    for (int band = 0; band < kBandsPerThread; ++band) {
      if (exists(band, j)) *reinterpret_cast<Unit*>(out.data + offset(band, j)) = batch[band];
    }
  }
}

constexpr int kPieceThreads = 128, kPieceShareBits = 14;

/// For tiny pieces: a block copies a share of one. Each piece has one block, and another for each
/// multiple of the share that the output's bytes pass within it.
template <class Pieces>
__global__ void __launch_bounds__(kPieceThreads)
    piece_kernel(const __grid_constant__ Pieces pieces, Output out) {
  begin_kernel();
  struct {
    const Pieces& pieces;
    int64_t rows;

    __device__ Piece operator[](int i) const {
      return {nullptr, i + (pieces[i].begin * rows >> kPieceShareBits)};
    }
  } first_blocks{pieces, out.rows};
  const int index = find_piece(first_blocks, out.pieces, blockIdx.x);
  const int64_t share = blockIdx.x - first_blocks[index].begin;
  const int64_t width = pieces[index + 1].begin - pieces[index].begin;
  const char* from = pieces[index].data;
  char* to = out.data + pieces[index].begin;
  const uint64_t mixed = reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to) |
                         width | (out.rows > 1 ? out.row_bytes : 0);
  with_unit(widest_unit(mixed), [&]<class Unit>(Unit) {
    const int64_t end = min((share + 1) << kPieceShareBits, width * out.rows);
    constexpr int kStep = kPieceThreads * sizeof(Unit);
#pragma unroll 1
    for (int64_t at = (share << kPieceShareBits) + threadIdx.x * sizeof(Unit); at < end;) {
      Unit units[kLoadsInFlight];
      for (int i = 0; i < kLoadsInFlight; ++i) {
        if (at + i * kStep < end) units[i] = *reinterpret_cast<const Unit*>(from + at + i * kStep);
      }
      for (int i = 0; i < kLoadsInFlight && at < end; ++i, at += kStep) {
        const int64_t row = out.rows > 1 ? quotient(at, width) : 0;
        *reinterpret_cast<Unit*>(to + at + row * (out.row_bytes - width)) = units[i];
      }
    }
  });
}

template <class Pieces>
void run(Context& context, const ConcatTask& task, const Pieces& pieces) {
  const Output out{task.out, task.rows, task.row_bytes(), static_cast<int>(task.piece_count())};
  const int64_t total = out.rows * out.row_bytes;
  int tiny = 0;
  for (int i = 0; i < out.pieces; ++i) {
    tiny +=
        (task.pieces[i + 1].begin - task.pieces[i].begin) * out.rows < tuning::concat_tiny_bytes;
  }
  if (2 * tiny > out.pieces && is_on("concat-tiny")) {
    trace("pieces");
    return launch<piece_kernel<Pieces>>(
        context, {out.pieces + (total >> kPieceShareBits), kPieceThreads}, pieces, out);
  }
  const bool is_wide = out.rows == 1 || out.row_bytes / out.pieces >= kWidePieceBytes;
  if (is_wide ? is_on("concat-wide") : !is_on("concat-narrow")) {
    const int64_t blocks = ceil_div(total + 15, kConcatThreads * kLoadsInFlight * 16);
    return launch<wide_kernel<Pieces>>(context, {blocks, kConcatThreads}, pieces, out);
  }
  uint64_t mixed = reinterpret_cast<uintptr_t>(out.data);
  for (const Piece& piece : task.pieces) {
    mixed |= reinterpret_cast<uintptr_t>(piece.data) | piece.begin;
  }
  with_unit(widest_unit(mixed), [&]<class Raw>(Raw) {
    using Unit = std::conditional_t<sizeof(Raw) == 16, uint4, Raw>;
    constexpr int64_t kVectorBytes = kUnitsPerVector<Unit> * sizeof(Unit);
    // A band is at least a block wide, so that a warp's stores are contiguous.
    const int64_t fewest = kVectorBytes / min<int64_t>(widest_unit(out.row_bytes), kVectorBytes);
    const int64_t band_rows =
        round_up(ceil_div(kConcatThreads * kVectorBytes, out.row_bytes), fewest);
    const int64_t band_bytes = band_rows * out.row_bytes;
    const int64_t skew = reinterpret_cast<uintptr_t>(out.data) % kVectorBytes;
    const int64_t stacks = ceil_div(total + skew, kBandsPerThread * band_bytes);
    const int64_t blocks = ceil_div(stacks * (band_bytes / kVectorBytes), kConcatThreads);
    launch<narrow_kernel<Unit, Pieces>>(context, {blocks, kConcatThreads}, pieces, out, band_rows);
  });
}

InlinePieces inline_pieces(std::span<const Piece> pieces) {
  InlinePieces result{};
  std::copy(pieces.begin(), pieces.end(), result.pieces);
  return result;
}

__global__ void __launch_bounds__(kConcatThreads)
    upload_kernel(const __grid_constant__ InlinePieces from, int count, Piece* to) {
  begin_kernel();
  const int i = blockIdx.x * kConcatThreads + threadIdx.x;
  if (i < count) to[i] = from[i];
}

/// Kernel parameters carry the table: a copy from host memory could not be replayed from a graph.
const Piece* upload(Context& context, std::span<const Piece> pieces) {
  Piece* table = context.take<Piece>(pieces.size());
  for (size_t first = 0; first < pieces.size(); first += kManyPieces) {
    const int count = min<size_t>(kManyPieces, pieces.size() - first);
    launch<upload_kernel>(context, {ceil_div(count, kConcatThreads), kConcatThreads},
                          inline_pieces(pieces.subspan(first, count)), count, table + first);
  }
  return table;
}

}  // namespace

void concat(Context& context, const ConcatTask& task) {
  if (task.piece_count() <= kManyPieces && is_on("concat-many")) {
    run(context, task, inline_pieces(task.pieces));
  } else {
    run(context, task, upload(context, task.pieces));
  }
}

}  // namespace thrust_contrib::cuda
