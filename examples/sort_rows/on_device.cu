// The same as on_host.cc, on a stream of the GPU. The second call is replayed from a graph.
#include <thrust/device_vector.h>
#include <tvm_thrust/sort_rows.h>

#include <iostream>
#include <vector>

using tvm_thrust::Rows;

template <class T>
void print(const char* name, const thrust::device_vector<T>& elements) {
  std::cout << name << ":";
  for (const T element : elements) std::cout << " " << element;
  std::cout << "\n";
}

int main() {
  const thrust::device_vector<float> keys = std::vector<float>{5, 3, 9, 1, /**/ 8, 7, 2, 6};
  const Rows rows{keys.data().get(), 2, 4};
  cudaStream_t stream;
  cudaStreamCreate(&stream);

  thrust::device_vector<float> values(8);
  thrust::device_vector<int> indices(8);
  tvm_thrust::sort_rows(thrust::cuda::par.on(stream), rows, {values.data().get(), 2, 4},
                        Rows{indices.data().get(), 2, 4},
                        [] __device__(int64_t row) { return tvm_thrust::Window{row, 3}; });
  print("values", values);    // values: 3 5 9 1 8 2 6 7
  print("indices", indices);  // indices: 1 0 2 3 0 2 3 1

  thrust::device_vector<int> best(4);
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  tvm_thrust::sort_rows(
      thrust::cuda::par.on(stream), rows, {}, Rows{best.data().get(), 2, 2},
      [] __device__(int64_t row) { return row + 1; }, tvm_thrust::Order::kDescending);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&replay, graph);
  cudaGraphLaunch(replay, stream);
  cudaStreamSynchronize(stream);
  print("best", best);  // best: 0 -1 0 1
}
