// The thresholds of the search on CUDA.
#pragma once

#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// A larger top would leave a multiprocessor too few blocks. The last levels span 64 bytes or more.
inline constexpr int kTopLevels = 12, kRowLevels = 4;

/// A tree repays its building from this many values, and one for every so many elements of the row.
inline constexpr int64_t kTreeFewestValues = 256, kTreeElementsPerValue = 16;

namespace tuning {
/// The tree of a row this long has no middle, and so needs no scratch.
TC_CONSTANT(search_on_chip_length, 1 << (kTopLevels + kRowLevels));
}  // namespace tuning

}  // namespace thrust_contrib::cuda
