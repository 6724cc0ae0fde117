// The packed function of sort by key.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/sort_by_key/task.h"

namespace thrust_contrib::ffi {
namespace {

void stable_sort_by_key(Call& call) {
  const Argument keys = call.input("keys"), values = call.input("values");
  const Argument keys_out = call.output("keys_out"), values_out = call.output("values_out");
  keys.require_ndim(1);
  keys.require_number();
  values.require_number();
  for (const Argument* other : {&values, &keys_out, &values_out}) other->require_shape(keys.shape);
  keys_out.require_type_of(keys);
  values_out.require_type_of(values);
  const SortByKeyTask task{keys.rows(),   values.data,     values.type.bytes,
                           keys_out.data, values_out.data, call.flag("for_scatter")};
  call.run([&](auto& context) { sort_by_key(context, task); });
}

const Define kFunctions{
    {ours("stable_sort_by_key"), "keys, values, keys_out, values_out, for_scatter[, workspace]",
     stable_sort_by_key},
};

}  // namespace
}  // namespace thrust_contrib::ffi
