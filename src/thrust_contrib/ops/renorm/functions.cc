// The packed function of renorm.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/renorm/task.h"

namespace thrust_contrib::ffi {
namespace {

void cap_norms(Call& call) {
  const Argument x = call.input("x"), out = call.output("out");
  out.require_like(x);
  x.require_float();
  if (x.ndim() < 2)
    fail(kValueError, "x has shape ", describe(x.shape), ", expected at least 2 dimensions");
  const double p = call.real("p"), limit = call.real("maxnorm");
  if (!(p > 0)) fail(kValueError, "p is ", p, ", expected more than 0");
  if (!(limit >= 0)) fail(kValueError, "maxnorm is ", limit, ", expected 0 or more");
  const int axis = call.axis(x);
  const RenormTask task{
      x.data, out.data, x.type, x.extent(0, axis), x.shape[axis], x.extent(axis + 1, x.ndim()),
      p,      limit};
  call.run([&](auto& context) {
    if (x.size() > 0) renorm(context, task);
  });
}

const Define kFunctions{{ours("math.renorm"), "x, p, axis, maxnorm, out[, workspace]", cap_norms}};

}  // namespace
}  // namespace thrust_contrib::ffi
