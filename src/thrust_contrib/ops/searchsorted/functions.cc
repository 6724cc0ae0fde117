// The packed function of the search in sorted rows.
#include "thrust_contrib/ffi/registry.h"
#include "thrust_contrib/ffi/staging.h"
#include "thrust_contrib/ops/searchsorted/task.h"

namespace thrust_contrib::ffi {
namespace {

void searchsorted(Call& call) {
  const Argument sorted = call.strided_input("sorted"), values = call.strided_input("values");
  sorted.require_number();
  sorted.require_some_axis();
  values.require_type_of(sorted);
  const int axis = sorted.ndim() - 1;
  sorted.row_length(axis);  // Refuses a row that is too long.
  if (axis > 0) {
    values.require_ndim(sorted.ndim());
    std::vector<int64_t> shape(sorted.shape.begin(), sorted.shape.end());
    shape[axis] = values.shape[axis];
    values.require_shape(shape);
  }
  const bool is_right = call.flag("is_right");
  const Argument places = call.output("places_out");
  places.require_int32_or_int64();
  places.require_shape(values.shape);

  call.run([&](auto& context) {
    if (values.size() == 0) return;
    const Rows rows = rows_along(context, sorted, axis);
    search_sorted(context, {rows,
                            contiguous(context, values),
                            values.size() / rows.count,
                            is_right,
                            {places.data, places.type}});
  });
}

const Define kFunctions{
    {ours("searchsorted"), "sorted, values, is_right, places_out[, workspace]", searchsorted},
};

}  // namespace
}  // namespace thrust_contrib::ffi
