// The toolkit's descending float32 sorts, as peers. They are given offsets and indices ready made.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

extern "C" int cub_sort(int which, void* scratch, size_t bytes, const float* keys, float* keys_out,
                        const int* indices, int* indices_out, int items, int rows,
                        const int* begins, const int* ends, cudaStream_t stream) {
  if (which == 0) {
    return cub::DeviceRadixSort::SortPairsDescending(scratch, bytes, keys, keys_out, indices,
                                                     indices_out, items, 0, 32, stream);
  }
  if (which == 1) {
    return cub::DeviceSegmentedRadixSort::SortPairsDescending(scratch, bytes, keys, keys_out,
                                                              indices, indices_out, items, rows,
                                                              begins, ends, 0, 32, stream);
  }
  return cub::DeviceSegmentedSort::StableSortPairsDescending(
      scratch, bytes, keys, keys_out, indices, indices_out, items, rows, begins, ends, stream);
}
