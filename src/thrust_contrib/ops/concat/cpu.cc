// Concat: threads share the output.
#include <cstring>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/ops/concat/task.h"

namespace thrust_contrib::cpu {
namespace {

/// Copies bytes [begin, end) of the flat output, a piece at a time.
void copy_bytes(const ConcatTask& task, int64_t begin, int64_t end) {
  int64_t row = begin / task.row_bytes(), column = begin % task.row_bytes();
  int piece = find_piece(task.pieces, task.piece_count(), column);
  while (begin < end) {
    const Piece &here = task.pieces[piece], &next = task.pieces[piece + 1];
    const int64_t size = min(next.begin - column, end - begin);
    const int64_t offset = row * (next.begin - here.begin) + column - here.begin;
    std::memcpy(task.out + begin, here.data + offset, size);
    begin += size;
    column += size;
    if (++piece == task.piece_count()) ++row, column = piece = 0;
  }
}

/// Copies narrow rows with inline moves of `kUnit` bytes, the last of which may overlap.
template <int kUnit>
void copy_narrow(char* to, int64_t pitch, const char* from, int64_t width, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row, to += pitch, from += width) {
    std::memcpy(to, from, kUnit);
    if (width > kUnit) std::memcpy(to + width - kUnit, from + width - kUnit, kUnit);
  }
}

/// Copies whole rows, an input at a time over as many rows as stay in cache.
void copy_rows(const ConcatTask& task, int64_t begin, int64_t end) {
  const int64_t pitch = task.row_bytes(), step = max<int64_t>((16 << 10) / pitch, 4);
  for (int64_t first = begin; first < end; first += step) {
    const int64_t rows = min(step, end - first);
    for (int64_t piece = 0; piece < task.piece_count(); ++piece) {
      const int64_t width = task.pieces[piece + 1].begin - task.pieces[piece].begin;
      const char* from = task.pieces[piece].data + first * width;
      char* to = task.out + first * pitch + task.pieces[piece].begin;
      static constexpr decltype(&copy_narrow<1>) kByWidth[] = {copy_narrow<1>,  copy_narrow<2>,
                                                               copy_narrow<4>,  copy_narrow<8>,
                                                               copy_narrow<16>, copy_narrow<32>};
      if (width < 64) {
        kByWidth[bit_width(uint64_t(width)) - 1](to, pitch, from, width, rows);
        continue;
      }
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(to + row * pitch, from + row * width, width);
      }
    }
  }
}

}  // namespace

void concat(Context&, const ConcatTask& task) {
  const int64_t total = task.rows * task.row_bytes();
  const int workers = workers_for(total);
  if (task.rows >= workers && task.row_bytes() < 128 * task.piece_count() &&
      is_on("concat-narrow")) {
    parallel_ranges(workers, task.rows,
                    [&](int64_t begin, int64_t end, int) { copy_rows(task, begin, end); });
  } else {
    parallel_for(workers, workers, [&](int64_t part, int) {
      copy_bytes(task, total * part / workers, total * (part + 1) / workers);
    });
  }
}

}  // namespace thrust_contrib::cpu
