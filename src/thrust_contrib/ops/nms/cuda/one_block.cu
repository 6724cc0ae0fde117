// One block per row walks the candidates. It tests them against the kept boxes only, so there is no
// N x N mask.
#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/nms/cuda/tiers.h"

namespace thrust_contrib::cuda {
namespace {

constexpr uint32_t kWalkThreads = 1024;

/// The kept boxes of each row; `NmsTask::capacity` apiece.
template <class Real>
struct KeptBoxes {
  Box<Real>* boxes;
  int64_t* labels;
};

template <class Real>
struct Shared {
  Box<Real> boxes[kWalkThreads];
  int64_t labels[kWalkThreads];
  uint32_t suppressors[32];
};

template <class Real>
__global__ void __launch_bounds__(kWalkThreads)
    suppress_kernel(NmsTask task, Candidates ranked, KeptBoxes<Real> kept) {
  begin_kernel();
  Shared<Real>& shared = *reinterpret_cast<Shared<Real>*>(shared_memory());
  const int64_t row = blockIdx.x;
  const uint32_t candidates = ranked.count(row);
  const Real threshold = static_cast<Real>(task.iou_threshold.get());
  const uint32_t quota = task.quota();
  kept.boxes += row * task.capacity();
  if (task.has_labels()) kept.labels += row * task.capacity();

  Box<Real> box{}, core{};
  int64_t label = 0;
  // Whether this thread's box falls to one of the 32 from `first` that `mask` names. The cheap
  // test runs over all of them without a branch; few get as far as the division.
  const auto falls_to = [&](uint32_t first, uint32_t mask) {
    uint32_t near = 0;
#pragma unroll
    for (uint32_t j = 0; j < 32; ++j) {
      if (shared.boxes[first + j].meets(core)) near |= 1u << j;
    }
    for (near &= mask; near != 0; near &= near - 1) {
      const uint32_t other = first + __ffs(near) - 1;
      if (shared.labels[other] == label && shared.boxes[other].iou(box) > threshold) return true;
    }
    return false;
  };
  const auto low_bits = [](uint32_t count) { return count >= 32 ? kAllLanes : (1u << count) - 1; };
  shared.boxes[threadIdx.x] = box;

  uint32_t count = 0;
  for (uint32_t batch = 0; batch < candidates && count < quota; batch += kWalkThreads) {
    uint32_t position = Candidates::kNone;
    if (batch + threadIdx.x < candidates) position = ranked.position(row, batch + threadIdx.x);
    bool alive = position != Candidates::kNone;
    if (alive) {
      box = task.box<Real>(row, position);
      core = box.core(threshold);
      label = task.label(row, position);
    }

    // Against the boxes that earlier batches kept.
    for (uint32_t first = 0; first < count && __syncthreads_or(alive); first += kWalkThreads) {
      const uint32_t size = min(+kWalkThreads, count - first);
      if (threadIdx.x < size) {
        shared.boxes[threadIdx.x] = kept.boxes[first + threadIdx.x];
        shared.labels[threadIdx.x] = task.has_labels() ? kept.labels[first + threadIdx.x] : 0;
      }
      __syncthreads();
      for (uint32_t j = 0; alive && j < size; j += 32) alive = !falls_to(j, low_bits(size - j));
    }

    // Within the batch: the 32 best survivors settle among themselves, then thin out the rest.
    while (count < quota) {
      const Prefix<uint32_t> survivors = block_prefix(uint32_t{alive});
      if (survivors.total == 0) break;
      const uint32_t size = min(survivors.total, 32u), rank = survivors.before;
      if (alive && rank < 32) {
        shared.boxes[rank] = box;
        shared.labels[rank] = label;
      }
      __syncthreads();
      const bool falls = lane_id() < warp_id() && warp_id() < size &&
                         shared.labels[lane_id()] == shared.labels[warp_id()] &&
                         shared.boxes[lane_id()].suppresses(shared.boxes[warp_id()], threshold);
      const uint32_t votes = __ballot_sync(kAllLanes, falls);
      if (lane_id() == 0) shared.suppressors[warp_id()] = votes;
      __syncthreads();
      // Each step settles at least one more box, and nearly always all of them.
      const uint32_t suppressors = shared.suppressors[lane_id()];
      uint32_t winners = low_bits(size), previous;
      do {
        previous = winners;
        winners = __ballot_sync(kAllLanes, lane_id() < size && (suppressors & winners) == 0);
      } while (winners != previous);

      if (alive && rank < 32) {
        const uint32_t slot = count + __popc(winners & low_bits(rank));
        if ((winners >> rank & 1) && slot < quota) {
          kept.boxes[slot] = box;
          if (task.has_labels()) kept.labels[slot] = label;
          task.indices.set(row * task.max_output + slot, position);
        }
        alive = false;
      }
      if (alive) alive = !falls_to(0, winners);
      count = min(count + __popc(winners), quota);
    }
  }

  for (int64_t slot = count + threadIdx.x; slot < task.padded_slots(); slot += kWalkThreads) {
    task.indices.set(row * task.max_output + slot, -1);
  }
  if (threadIdx.x == 0) task.counts.set(row, count);
}

}  // namespace

void suppress_in_one_block(Context& context, const NmsTask& task, const Candidates& candidates) {
  trace("nms-one-block");
  const Rows& scores = task.scores;
  with_real(task.box_type, [&]<class Real>(Real) {
    const int64_t slots = scores.count * task.capacity();
    const KeptBoxes<Real> kept{context.take<Box<Real>>(slots),
                               context.take<int64_t>(task.has_labels() ? slots : 0)};
    launch<suppress_kernel<Real>>(context, {scores.count, kWalkThreads, sizeof(Shared<Real>)}, task,
                                  candidates, kept);
  });
}

}  // namespace thrust_contrib::cuda
