// The packed function of transpose, which is a strided copy.
#include <algorithm>

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {
namespace {

void transpose(Call& call) {
  const Argument x = call.strided_input("x"), out = call.output("out");
  std::vector<int> order;
  std::vector<int64_t> shape;
  for (const AnyView& axis : call.repeated()) {
    order.push_back(call.axis(axis, x));
    shape.push_back(x.shape[order.back()]);
  }
  const auto is_repeated = [&](int axis) { return std::ranges::count(order, axis) > 1; };
  if (std::ssize(order) != x.ndim() || std::ranges::any_of(order, is_repeated)) {
    fail(kValueError, "axes is ", describe(std::vector<int64_t>(order.begin(), order.end())),
         ", expected each of the ", x.ndim(), " axes once");
  }
  out.require_type_of(x);
  out.require_shape(shape);
  call.run([&](auto& context) {
    if (x.size() > 0) copy(context, permuted(x, order, out.data));
  });
}

const Define kFunctions{{ours("math.transpose"), "x, axis_0, ..., axis_n, out", transpose}};

}  // namespace
}  // namespace thrust_contrib::ffi
