#include "thrust_contrib/ops/sort/cpu/key_sort.h"

#include <algorithm>
#include <functional>
#include <span>

#include "thrust_contrib/cpu/threads.h"
#include "thrust_contrib/ops/sort/cpu/key_network.h"
#include "thrust_contrib/ops/sort/cpu/key_split.h"
#include "thrust_contrib/ops/sort/cpu/tuning.h"

namespace thrust_contrib::cpu {
namespace {

constexpr int kMostPieces = 256;

/// A larger network would not fit the registers, and costs more than another split.
constexpr size_t kMostVectors = 16;

/// Keys that are still to be sorted. A split moves them to the other of two buffers, or leaves
/// them in place if they are too many for the cache.
template <class Key>
struct Piece {
  Key *keys, *spare;
  Key* home;  ///< Whichever of those is to hold the result.
  size_t count;
  int64_t splits_left;

  Piece in_place(size_t first, size_t end) const {
    return {keys + first, nullptr, home + first, end - first, splits_left - 1};
  }

  Piece moved(size_t first, size_t end) const {
    return {spare + first, keys + first, home + first, end - first, splits_left - 1};
  }
};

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
template <bool kInPlace, class Key, class Width>
std::array<Piece<Key>, 2> split(const Piece<Key>& piece, Width width) {
  if (piece.splits_left <= 0) {
    sort_by_library(piece);
    return {};
  }
  const size_t count = piece.count;
  const auto split_at = [&](Key pivot) {
    if constexpr (kInPlace) return split_keys_in_place(piece.keys, count, pivot, width);
    return split_keys(piece.keys, piece.spare, count, pivot, width);
  };
  const auto part = [&](size_t first, size_t end) {
    return kInPlace ? piece.in_place(first, end) : piece.moved(first, end);
  };
  const Key pivot = count < kManySamplesMinCount ? pivot_of<9>(piece) : careful_pivot_of(piece);
  size_t lows = split_at(pivot);
  if (lows > 0) return {part(0, lows), part(lows, count)};
  // The pivot is the least key, so all that equal it are done.
  lows = pivot == std::numeric_limits<Key>::max() ? count : split_at(pivot + 1);
  std::fill_n(piece.home, lows, pivot);
  return {Piece<Key>{}, part(lows, count)};
}

template <class Key>
[[gnu::noinline]] std::array<Piece<Key>, 2> split_in_place(const Piece<Key>& piece) {
  return with_widest_vectors([&](auto width) { return split<true>(piece, width); });
}

template <class Key>
void finish(Piece<Key> piece) {
  with_widest_vectors([&]<size_t kBytes>(VectorBytes<kBytes> width) {
    // The larger piece waits, so one at most does for each halving.
    Piece<Key> waiting[32];
    for (int depth = 0;;) {
      if (piece.count > kMostVectors * kBytes / sizeof(Key)) {
        const auto pieces = split<false>(piece, width);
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

/// Splits in place until the pieces fit `spare`, which they all reuse and so find in the cache.
template <class Key>
void sort_piece(Piece<Key> piece, std::span<Key> spare) {
  while (piece.count > spare.size()) {
    const auto pieces = split_in_place(piece);
    const bool is_first_larger = pieces[0].count > pieces[1].count;
    sort_piece(pieces[is_first_larger], spare);
    piece = pieces[!is_first_larger];
  }
  piece.spare = spare.data();
  finish(piece);
}

}  // namespace

template <class Key>
void sort_keys(Key* keys, Key* spare, size_t count, int workers) {
  const Piece<Key> whole{keys, spare, keys, count, tuning::cpu_splits_per_bit * bit_width(count)};
  const size_t most_moved = kMovedKeysMaxBytes / sizeof(Key);
  // Going through `sort_piece` would cost a row of 16 more than its sort does.
  if (workers == 1 && count <= most_moved) return finish(whole);
  if (workers == 1) return sort_piece(whole, {spare, most_moved});
  // Each round splits all the pieces, until there are enough to share out evenly. They are on the
  // stack, since the output is already written to and no allocation may fail.
  Piece<Key> pieces[kMostPieces] = {whole};
  int size = 1;
  for (; size < min(4 * workers, kMostPieces); size *= 2) {
    parallel_for(workers, size, [&](int64_t i, int) {
      if (pieces[i].count == 0) return;
      const auto halves = split_in_place(pieces[i]);
      pieces[i] = halves[0], pieces[size + i] = halves[1];
    });
  }
  std::ranges::sort(pieces, pieces + size, std::greater{}, &Piece<Key>::count);
  const size_t room = min(most_moved, count / workers);
  parallel_for(workers, size, [&](int64_t i, int worker) {
    sort_piece(pieces[i], {spare + worker * room, room});
  });
}

template void sort_keys(int32_t*, int32_t*, size_t, int);
template void sort_keys(int64_t*, int64_t*, size_t, int);

}  // namespace thrust_contrib::cpu
