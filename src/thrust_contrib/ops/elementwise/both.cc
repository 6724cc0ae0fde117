// Element-wise math, sixteen bytes at a time where alignment allows.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/elementwise/task.h"

namespace thrust_contrib::TC_BACK_END {
namespace {

/// Computes one pack of the output.
template <class T, int kCount>
struct Apply {
  using Packed = Pack<T, kCount>;
  using Real = std::conditional_t<sizeof(T) == 8, double, float>;
  using Unsigned = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using Wide = std::conditional_t<kIsFloat<T>, Real, Unsigned>;

  ElementwiseTask task;
  int64_t first = 0;

  /// `i / run % period`, in 32 bits where that is exact.
  TC_DEVICE int64_t index(int64_t i, int64_t run, int64_t period) const {
    if (task.size >> 32 != 0) return i / run % period;
    return uint32_t(i) / uint32_t(run) % uint32_t(period);
  }

  TC_DEVICE void operator()(int64_t i) const {
    i += first;
    const Wide number = kIsFloat<T> ? Wide(task.number.real) : Wide(task.number.integer);
    Packed result;
    if (task.kind == task.kFill) {
      for (T& element : result.at) element = static_cast<T>(number);
    } else if (const Packed x = static_cast<const Packed*>(task.x)[i]; task.kind == task.kScale) {
      const Wide* factors =
          static_cast<const Wide*>(task.other) + index(i * kCount, task.run, task.period);
      for (int j = 0; j < kCount; ++j) {
        result.at[j] = static_cast<T>(Wide(x.at[j]) * factors[task.run == 1 ? j : 0]);
      }
    } else {
      const int64_t at = task.kind == task.kAxpy ? i : index(i, 1, task.period / kCount);
      const Packed other = static_cast<const Packed*>(task.other)[at];
      for (int j = 0; j < kCount; ++j) {
        result.at[j] = static_cast<T>(number * Wide(x.at[j]) + Wide(other.at[j]));
      }
    }
    static_cast<Packed*>(task.out)[i] = result;
  }
};

template <class T>
void apply(Context& context, const ElementwiseTask& task) {
  constexpr int kCount = 16 / sizeof(T);
  const bool is_periodic = task.kind == task.kAddRowwise || task.kind == task.kScale;
  const uintptr_t addresses = uintptr_t(task.out) | uintptr_t(task.x) | uintptr_t(task.other);
  const bool fits_packs = addresses % 16 == 0 &&
                          (!is_periodic || (task.run > 1 ? task.run : task.period) % kCount == 0);
  const int64_t packs = fits_packs && is_on("elementwise-packs") ? task.size / kCount : 0;
  for_each(context, packs, Apply<T, kCount>{task});
  for_each(context, task.size - packs * kCount, Apply<T, 1>{task, packs * kCount});
}

}  // namespace

void elementwise(Context& context, const ElementwiseTask& task) {
  const auto run = [&]<class T>(T) { apply<T>(context, task); };
  task.type.is_float() ? with_float(task.type, run) : with_unsigned(task.type.bytes, run);
}

}  // namespace thrust_contrib::TC_BACK_END
