// A concat's checked arguments.
#pragma once

#include <vector>

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/dtype.h"

namespace thrust_contrib {

/// One non-empty input of a concat: it fills bytes [begin, next piece's begin) of each output row.
struct Piece {
  const char* data;
  int64_t begin;
};

struct ConcatTask {
  std::vector<Piece> pieces;  ///< Ends with a marker whose `begin` is the width of a row.
  char* out;
  int64_t rows;

  int64_t row_bytes() const { return pieces.back().begin; }
  int64_t piece_count() const { return static_cast<int64_t>(pieces.size()) - 1; }
};

/// The index of the piece that holds byte `column` of a row.
template <class Pieces>
TC_HOST_DEVICE inline int find_piece(const Pieces& pieces, int count, int64_t column) {
  int found = 0;
  while (count > 1) {
    const int half = count / 2;
    if (pieces[found + half].begin <= column) found += half;
    count -= half;
  }
  return found;
}

TC_ON_EACH_DEVICE(void concat(Context& context, const ConcatTask& task))

}  // namespace thrust_contrib
