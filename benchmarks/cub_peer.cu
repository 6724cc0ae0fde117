// The toolkit's sorts, as peers. They are given offsets and indices ready made.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

/// Descending.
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

/// Ascending, for float32 or int32 keys. Null `scratch` asks for its size.
extern "C" int cub_sort_segments(bool is_float, void* scratch, size_t* bytes, const void* keys,
                                 void* keys_out, const int* indices, int* indices_out, int items,
                                 int segments, const int* offsets, cudaStream_t stream) {
  const auto sort = [&](auto* to) {
    return cub::DeviceSegmentedSort::StableSortPairs(
        scratch, *bytes, static_cast<const std::decay_t<decltype(*to)>*>(keys), to, indices,
        indices_out, items, segments, offsets, offsets + 1, stream);
  };
  return is_float ? sort(static_cast<float*>(keys_out)) : sort(static_cast<int*>(keys_out));
}
