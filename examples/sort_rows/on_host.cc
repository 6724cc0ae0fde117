// Sorts a sliding window of each row, and then takes the best two under a causal mask.
#include <tvm_thrust/sort_rows.h>

#include <iostream>
#include <vector>

using tvm_thrust::Rows;

template <class T>
void print(const char* name, const std::vector<T>& elements) {
  std::cout << name << ":";
  for (const T& element : elements) std::cout << " " << element;
  std::cout << "\n";
}

int main() {
  const std::vector<float> keys = {5, 3, 9, 1, /**/ 8, 7, 2, 6};
  const Rows rows{keys.data(), 2, 4};

  std::vector<float> values(8);
  std::vector<int> indices(8);
  tvm_thrust::sort_rows(thrust::host, rows, {values.data(), 2, 4}, Rows{indices.data(), 2, 4},
                        [](int64_t row) { return tvm_thrust::Window{row, 3}; });
  print("values", values);    // values: 3 5 9 1 8 2 6 7
  print("indices", indices);  // indices: 1 0 2 3 0 2 3 1

  std::vector<int> best(4);
  const auto causal = [](int64_t row) { return row + 1; };
  tvm_thrust::sort_rows(thrust::host, rows, {}, Rows{best.data(), 2, 2}, causal,
                        tvm_thrust::Order::kDescending);
  print("best", best);  // best: 0 -1 0 1

  try {
    tvm_thrust::sort_rows(thrust::host, rows, {}, Rows{best.data(), 1, 4}, causal);
  } catch (const std::runtime_error&) {
    print("untouched", best);  // untouched: 0 -1 0 1
  }
}
