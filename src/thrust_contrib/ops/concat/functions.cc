// The packed functions of concat.
#include <algorithm>
#include <utility>

#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/concat/task.h"

namespace thrust_contrib::ffi {
namespace {

void join(Call& call, bool takes_strides) {
  const std::span<const AnyView> values = call.repeated();
  if (values.empty()) fail(kValueError, "inputs is empty, expected at least one tensor");
  const Argument out = call.output("out");
  const int axis = call.axis(out);
  const int64_t step = out.extent(axis + 1, out.ndim()) * out.type.bytes;

  ConcatTask task{{}, out.data, out.extent(0, axis)};
  task.pieces.reserve(values.size() + 1);
  std::vector<Tensor> inputs;
  inputs.reserve(values.size());
  std::vector<int64_t> shape(out.shape.begin(), out.shape.end());
  int64_t total = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const Argument input = call.strided_input(values[i], {"input", static_cast<int64_t>(i)});
    input.require_type_of(out);
    input.require_ndim(out.ndim());
    shape[axis] = input.shape[axis];
    input.require_shape(shape);
    if (!takes_strides) input.require_contiguous();
    if (input.size() > 0 && total < out.shape[axis]) {
      task.pieces.push_back({input.data, total * step});
      inputs.push_back(input);
    }
    total = min(total + shape[axis], int64_t{1} << 62);
  }
  shape[axis] = total;
  out.require_shape(shape);
  task.pieces.push_back({nullptr, total * step});

  call.run([&](auto& context) {
    if (out.size() == 0) return;
    if (std::ranges::all_of(inputs, &Tensor::is_contiguous)) return concat(context, task);
    std::vector<StridedCopy> copies;
    copies.reserve(inputs.size());
    for (const Tensor& input : inputs) {
      std::vector<StridedCopy::Axis> walk;
      for (int i = 0; i < out.ndim(); ++i)
        walk.push_back({input.shape[i], input.stride(i), out.stride(i)});
      copies.emplace_back(input.data, out.data + task.pieces[copies.size()].begin, out.type.bytes,
                          std::move(walk));
    }
    copy_all(context, copies);
  });
}

const Define kFunctions{
    {ours("concat"), "input_0, ..., input_n, out, axis", [](Call& call) { join(call, false); }},
    {ours("concat_axis"), "input_0, ..., input_n, axis, out", [](Call& call) { join(call, true); }},
};

}  // namespace
}  // namespace thrust_contrib::ffi
