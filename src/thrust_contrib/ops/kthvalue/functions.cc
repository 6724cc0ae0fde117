// The packed function of the k-th value.
#include "thrust_contrib/ops/sort/functions.h"

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/kthvalue/task.h"

namespace thrust_contrib::ffi {
namespace {

void kthvalue(Call& call) {
  const RankedData data(call);
  const Option<int64_t> k = call.option<int64_t>("k", data.row_shape);
  if (k.data == nullptr && k.number < 1)
    fail(kValueError, "k is ", k.number, ", expected at least 1");
  if (k.data == nullptr && k.number > data.length && !data.offsets) {
    fail(kValueError, "k is ", k.number, ", expected at most the ", data.length,
         " elements in a row of data");
  }
  const RankedOutputs outputs(call);
  outputs.require(data, data.row_shape);

  call.run([&](auto& context) {
    data.with_windows(context, [&](const Rows& in, auto windows) {
      if (in.count == 0) return;
      const SortedRows out{outputs.values ? outputs.values->data : nullptr,
                           outputs.indices ? outputs.indices->data : nullptr, in.type.bytes,
                           outputs.index_type(), 1};
      select_kth(context, {SortTask{in, out, false}.padded(), k}, windows);
    });
  });
}

const Define kFunctions{
    {ours("kthvalue"),
     "data, k, axis, values_out, indices_out[, workspace[, valid_count[, offsets]]]", kthvalue},
};

}  // namespace
}  // namespace thrust_contrib::ffi
