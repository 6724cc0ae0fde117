// The one function that the library exports to sort_rows.h, which is what programs should use.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// `count` contiguous rows of `length`. The type is a code and a width, as in DLPack.
typedef struct {
  void* data;
  int64_t count, length;
  uint8_t code, bits;
} TVMThrustRows;

typedef struct {
  TVMThrustRows keys, values_out, indices_out;
  int descending;
  int device;  ///< The number of a CUDA device, or -1 for the host.
  void* stream;
  /// Stores each row's window in two arrays on that device, in the order of the stream. Returns
  /// zero, or else the sort is given up.
  int (*store_windows)(const void* state, int64_t* starts, int64_t* counts);
  const void* state;
} TVMThrustSort;

/// Returns null, or what went wrong. That text lasts until the thread's next call.
__attribute__((visibility("default"))) const char* TVMThrustSortRows(const TVMThrustSort* sort);

#ifdef __cplusplus
}
#endif
