#include "thrust_contrib/ops/sort/cpu/key_sort.h"

#include <algorithm>
#include <functional>

#include "thrust_contrib/cpu/threads.h"
#include "thrust_contrib/ops/sort/cpu/key_network.h"
#include "thrust_contrib/ops/sort/cpu/key_split.h"
#include "thrust_contrib/ops/sort/cpu/tuning.h"

namespace thrust_contrib::cpu {
namespace {

constexpr int kMostPieces = 256;

/// A larger network would not fit the registers, and costs more than another split.
constexpr size_t kMostVectors = 16;

/// Keys that are still to be sorted. Each split moves them to the other of two buffers.
template <class Key>
struct Piece {
  Key *keys, *spare;
  Key* home;  ///< Whichever of those is to hold the result.
  size_t count;
  int64_t splits_left;

  Piece moved(size_t first, size_t end) const {
    return {spare + first, keys + first, home + first, end - first, splits_left - 1};
  }
};

template <class Key>
Key median_of(Key a, Key b, Key c) {
  return max(min(a, b), min(max(a, b), c));
}

/// A median of medians of three, over `kSamples` keys from the `first` on. Steps of the golden
/// ratio spread those evenly, and fall in with no period of the keys.
template <uint32_t kSamples, class Key>
Key pivot_of(const Piece<Key>& piece, uint32_t first = 1) {
  if constexpr (kSamples == 1) {
    return piece.keys[uint64_t{first * 0x9e3779b9u} * piece.count >> 32];
  } else {
    const auto third = [&](uint32_t i) {
      return pivot_of<kSamples / 3>(piece, first + i * kSamples / 3);
    };
    return median_of(third(0), third(1), third(2));
  }
}

// These two are out of line, so that each width of vector does not get a copy.

template <class Key>
[[gnu::noinline]] Key careful_pivot_of(const Piece<Key>& piece) {
  return pivot_of<81>(piece);
}

template <class Key>
[[gnu::noinline]] void sort_by_library(const Piece<Key>& piece) {
  std::sort(piece.keys, piece.keys + piece.count);
  std::memmove(piece.home, piece.keys, piece.count * sizeof(Key));
}

/// Returns the two pieces that are left. Either may be empty.
template <class Key, class Width>
std::array<Piece<Key>, 2> split(const Piece<Key>& piece, Width width) {
  const auto [keys, spare, home, count, splits_left] = piece;
  if (splits_left <= 0) {
    sort_by_library(piece);
    return {};
  }
  const Key pivot = count < kManySamplesMinCount ? pivot_of<9>(piece) : careful_pivot_of(piece);
  size_t lows = split_keys(keys, spare, count, pivot, width);
  if (lows > 0) return {piece.moved(0, lows), piece.moved(lows, count)};
  // The pivot is the least key, so all that equal it are done.
  const bool is_last = pivot == std::numeric_limits<Key>::max();
  lows = is_last ? count : split_keys(keys, spare, count, Key(pivot + 1), width);
  std::fill_n(home, lows, pivot);
  return {Piece<Key>{}, piece.moved(lows, count)};
}

template <class Key>
void finish(Piece<Key> piece) {
  with_widest_vectors([&]<size_t kBytes>(VectorBytes<kBytes> width) {
    // The larger piece waits, so one at most does for each halving.
    Piece<Key> waiting[32];
    for (int depth = 0;;) {
      if (piece.count > kMostVectors * kBytes / sizeof(Key)) {
        const auto pieces = split(piece, width);
        const bool is_first_larger = pieces[0].count > pieces[1].count;
        piece = pieces[is_first_larger], waiting[depth++] = pieces[!is_first_larger];
        continue;
      }
      if (piece.count > 0) {
        sort_by_network<kBytes, 1, 2, 4, 8, 12, kMostVectors>(piece.keys, piece.home, piece.count);
      }
      if (depth == 0) return;
      piece = waiting[--depth];
    }
  });
}

}  // namespace

template <class Key>
void sort_keys(Key* keys, Key* spare, size_t count, int workers) {
  const Piece<Key> whole{keys, spare, keys, count, tuning::cpu_splits_per_bit * bit_width(count)};
  if (workers == 1) return finish(whole);
  // Each round splits all the pieces, until there are enough to share out evenly. They are on the
  // stack, since the output is already written to and no allocation may fail.
  Piece<Key> pieces[kMostPieces] = {whole};
  int size = 1;
  for (; size < min(4 * workers, kMostPieces); size *= 2) {
    parallel_for(workers, size, [&](int64_t i, int) {
      if (pieces[i].count == 0) return;
      const auto halves = with_widest_vectors([&](auto width) { return split(pieces[i], width); });
      pieces[i] = halves[0], pieces[size + i] = halves[1];
    });
  }
  std::ranges::sort(pieces, pieces + size, std::greater{}, &Piece<Key>::count);
  parallel_for(workers, size, [&](int64_t i, int) { finish(pieces[i]); });
}

template void sort_keys(int32_t*, int32_t*, size_t, int);
template void sort_keys(int64_t*, int64_t*, size_t, int);

}  // namespace thrust_contrib::cpu
