// A quicksort of bare keys, for when no positions are wanted.
#pragma once

#include <cstddef>

namespace thrust_contrib::cpu {

/// For int32_t and int64_t. `spare` has room for as many keys.
template <class Key>
void sort_keys(Key* keys, Key* spare, size_t count, int workers);

}  // namespace thrust_contrib::cpu
