// The packed functions of concat.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/concat/task.h"

namespace thrust_contrib::ffi {
namespace {

void join(Call& call, bool takes_strides) {
  const std::span<const TVMFFIAny> values = call.repeated();
  if (values.empty()) fail(kValueError, "inputs is empty, expected at least one tensor");
  const Argument out = call.output("out");
  const int axis = call.axis(out);
  const int64_t step = out.extent(axis + 1, out.ndim()) * out.type.bytes;

  ConcatTask task{{}, out.data, out.extent(0, axis)};
  task.pieces.reserve(values.size() + 1);
  std::vector<std::pair<size_t, Tensor>> strided;
  std::vector<int64_t> shape(out.shape.begin(), out.shape.end());
  int64_t total = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const Argument input = call.strided_input(values[i], {"input", static_cast<int64_t>(i)});
    input.require_type_of(out);
    input.require_ndim(out.ndim());
    shape[axis] = input.shape[axis];
    input.require_shape(shape);
    if (!takes_strides) input.require_contiguous();
    if (!input.is_contiguous()) strided.emplace_back(task.pieces.size(), input);
    if (input.size() > 0 && total < out.shape[axis])
      task.pieces.push_back({input.data, total * step});
    total = min(total + shape[axis], int64_t{1} << 62);
  }
  shape[axis] = total;
  out.require_shape(shape);
  task.pieces.push_back({nullptr, total * step});

  call.run([&](auto& context) {
    if (out.size() == 0) return;
    for (const auto& [piece, input] : strided) {
      char* packed = context.take(input.bytes());
      copy(context, axis_to_rows(input, input.ndim() - 1, packed));
      task.pieces[piece].data = packed;
    }
    concat(context, task);
  });
}

const Define kFunctions{
    {ours("concat"), "input_0, ..., input_n, out, axis", [](Call& call) { join(call, false); }},
    {ours("concat_axis"), "input_0, ..., input_n, axis, out", [](Call& call) { join(call, true); }},
};

}  // namespace
}  // namespace thrust_contrib::ffi
