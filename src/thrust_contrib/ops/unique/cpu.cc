#include "thrust_contrib/cpu/for_each.h"
#include "thrust_contrib/ops/unique/task.h"

namespace thrust_contrib::cpu {

void scatter(Context& context, const Scatter& task) {
  for_each(context, task.length, [&](int64_t i) { task.out[task.positions[i]] = task.numbers[i]; });
}

}  // namespace thrust_contrib::cpu
