// The packed function of `cast`.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ops/cast/task.h"

namespace thrust_contrib::ffi {
namespace {

void convert_elements(Call& call) {
  const Argument data = call.input("data"), out = call.output("out");
  data.require_number();
  out.require_number();
  out.require_shape(data.shape);
  call.run([&](auto& context) { cast(context, data, out); });
}

const Define kFunctions{{ours("cast"), "data, out", convert_elements}};

}  // namespace
}  // namespace thrust_contrib::ffi
