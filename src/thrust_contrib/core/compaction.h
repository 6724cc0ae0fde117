// Compaction: moving the elements of each row that pass a test to its front, in their order.
#pragma once

#include "thrust_contrib/core/valid_count.h"

namespace thrust_contrib {

/// Each back end has `compact(context, task, source)`, in its `compact` header. A source has:
///
///     using Element = ...;                      what is loaded for the test
///     void read(row, f)                         calls f(at), where at(position) is an Element
///     auto passes(row)                          a function from (element, position) to bool
///     void keep(row, slot, position, element)   stores one that passed
///
/// `read` takes a callback so that a switch on a run-time type stays outside the loops. A source
/// may also have:
///
///     void number(row, position, kept)          for every valid element, with the kept up to it
///     void finish(row, kept, part, parts)       once for each part, to share out what is left
///     static constexpr bool kMayStart           true if it reads windows that have starts
struct Compaction {
  int64_t rows;
  uint32_t length;
  ValidCount valid_count;  ///< Elements past it are not read.
  uint32_t* counts;        ///< Receives how many each row kept.
  uint32_t at_least = 0;   ///< A row where fewer pass keeps all its valid elements.
};

}  // namespace thrust_contrib
