// Sorts the keys through the shared sort, then gathers the values.
#include "thrust_contrib/device.h"
#include "thrust_contrib/ops/sort_by_key/task.h"
namespace thrust_contrib::TC_BACK_END {
namespace {

struct WrapNegative {
  Rows keys;
  void* wrapped;

  TC_DEVICE void operator()(int64_t i) const {
    with_number(keys.type, [&](auto zero) {
      using T = decltype(zero);
      if constexpr (!std::is_unsigned_v<T> && !std::is_same_v<T, Bool>) {
        const T key = static_cast<const T*>(keys.data)[i];
        static_cast<T*>(wrapped)[i] = key < zero ? static_cast<T>(key + int64_t{keys.length}) : key;
      }
    });
  }
};

}  // namespace

void sort_by_key(Context& context, const SortByKeyTask& task) {
  Rows keys = task.keys;
  const uint32_t length = keys.length;
  uint32_t* ranking = context.take<uint32_t>(length);
  if (task.wrap_negative_keys && (keys.type.is_float() || keys.type.kind == DType::kSigned)) {
    void* wrapped = context.take(int64_t{length} * keys.type.bytes);
    for_each(context, length, WrapNegative{keys, wrapped});
    keys.data = wrapped;
  }
  sort_rows(context, {keys, {task.keys_out, ranking, keys.type.bytes, kInt32, length}, false},
            whole_rows(length));
  for_each(context, length, [=] TC_DEVICE(int64_t i) {
    with_unsigned(task.value_bytes, [&](auto zero) {
      using T = decltype(zero);
      static_cast<T*>(task.values_out)[i] = static_cast<const T*>(task.values)[ranking[i]];
    });
  });
}

}  // namespace thrust_contrib::TC_BACK_END
