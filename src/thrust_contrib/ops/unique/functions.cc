// The packed function of `unique`.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/ops/unique/task.h"

namespace thrust_contrib::ffi {
namespace {

void find_unique(Call& call) {
  const Argument data = call.strided_input("data"), values = call.output("values_out");
  data.require_number();
  const int64_t length = data.flat_length();
  values.require_shape({length});
  values.require_type_of(data);
  const auto integers = [&](const char* name, Shape shape) {
    const Argument out = call.output(name);
    out.require_one_for_each(shape);
    out.require_type(out.type == kInt64, "int64");
    return reinterpret_cast<int64_t*>(out.data);
  };
  UniqueTask task{{},
                  values.data,
                  integers("indices_out", values.shape),
                  integers("inverse_out", data.shape),
                  integers("counts_out", values.shape),
                  integers("count_out", {})};
  call.run([&](auto& context) {
    task.in = dense_rows(contiguous(context, data), data.type, 1, length);
    unique(context, task);
  });
}

const Define kFunctions{
    {ours("unique"),
     "data, values_out, indices_out, inverse_out, counts_out, count_out[, workspace]",
     find_unique}};

}  // namespace
}  // namespace thrust_contrib::ffi
