// The packed function of `nonzero`.
#include <algorithm>

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/ops/nonzero/task.h"

namespace thrust_contrib::ffi {
namespace {

void find_nonzero(Call& call) {
  const Argument data = call.strided_input("data");
  const Argument indices = call.output("indices_out"), count = call.output("count_out");
  data.require_number();
  const uint32_t length = data.flat_length();
  if (data.ndim() > NonzeroTask::kMaxAxes) {
    fail(kValueError, "data has ", data.ndim(), " dimensions, expected at most ",
         NonzeroTask::kMaxAxes);
  }
  indices.require_ndim(2);
  indices.require_shape({indices.shape[0], data.ndim()});
  count.require_one_for_each({});
  for (const Argument* out : {&indices, &count}) out->require_type(out->type == kInt64, "int64");
  NonzeroTask task{{},
                   data.ndim(),
                   {},
                   reinterpret_cast<int64_t*>(indices.data),
                   indices.shape[0],
                   reinterpret_cast<int64_t*>(count.data)};
  std::copy(data.shape.begin(), data.shape.end(), task.extents);
  call.run([&](auto& context) {
    task.in = dense_rows(contiguous(context, data), data.type, 1, length);
    nonzero(context, task);
  });
}

const Define kFunctions{
    {ours("nonzero"), "data, indices_out, count_out[, workspace]", find_nonzero}};

}  // namespace
}  // namespace thrust_contrib::ffi
