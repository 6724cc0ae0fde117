#include "thrust_contrib/cpu/context.h"

#include <sys/mman.h>

#include <cstdlib>

#include "thrust_contrib/core/error.h"

namespace thrust_contrib::cpu {

Context::~Context() {
  for (void* memory : allocated_) std::free(memory);
}

void* Context::allocate(size_t bytes) {
  // Faulting in small pages would cost as much as the sort that uses them, but a huge page
  // that is barely touched costs more than a whole top-k.
  constexpr size_t kHugePage = 2 << 20;
  const bool is_large = min(bytes, used_bytes_) >= 2 * kHugePage;
  void* memory =
      is_large ? std::aligned_alloc(kHugePage, round_up(bytes, kHugePage)) : std::malloc(bytes);
  if (memory == nullptr) fail(kMemoryError, "could not allocate ", bytes, " bytes of scratch");
#ifdef MADV_HUGEPAGE
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace thrust_contrib::cpu
