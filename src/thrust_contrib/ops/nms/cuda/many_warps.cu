// NMS of a row on the whole GPU: gather the candidates, give each a warp, and list the kept ones.
#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/nms/cuda/rivals.cuh"
#include "thrust_contrib/ops/nms/cuda/tiers.h"
#include "thrust_contrib/sort_rows.h"

namespace thrust_contrib::cuda {
namespace {

constexpr uint32_t kContendThreads = 256, kWarps = kContendThreads / 32, kBlocksPerSm = 4;

/// A row's tickets taken are in the lower half, and its boxes kept in the upper. One atomic then
/// gives a block its next candidates, and says whether enough better ones are kept already.
struct alignas(128) Progress {
  unsigned long long word;
};

/// Blocks take the rows in turn, so that all rows start at once.
struct Share {
  __device__ explicit Share(uint32_t rows)
      : row(blockIdx.x % rows), index(blockIdx.x / rows), blocks(gridDim.x / rows) {}

  int64_t row;
  uint32_t index, blocks;
};

template <class Real>
__global__ void __launch_bounds__(kContendThreads)
    gather_kernel(NmsTask task, Candidates candidates, Ranked<Real> all, Progress* progress,
                  uint64_t* keys) {
  begin_kernel();
  const Share share(task.scores.count);
  const int64_t row = share.row, first = row * task.scores.length;
  if (share.index == 0 && threadIdx.x == 0) progress[row].word = 0;
  const uint32_t count = candidates.count(row);
  for (uint32_t rank = share.index * kContendThreads + threadIdx.x; rank < count;
       rank += share.blocks * kContendThreads) {
    const uint32_t position = candidates.position(row, rank);
    const bool exists = position != Candidates::kNone;
    const Box<Real> box = exists ? task.box<Real>(row, position) : Box<Real>::nothing();
    const int64_t label = exists ? task.label(row, position) : 0;
    all.boxes[first + rank] = box;
    all.states[first + rank] = exists ? position | kUndecided : kDropped;
    if (all.labels) all.labels[first + rank] = label;
    if (keys) keys[first + rank] = spatial_key(box, label);
  }
}

template <class Real>
__global__ void __launch_bounds__(1024)
    tree_kernel(Rows shape, ValidCount counts, Ranked<Real> all, Tree<Real> trees) {
  begin_kernel();
  __shared__ Bounds<Real> nodes[32];
  const Share share(shape.count);
  const Ranked<Real> ranked = all.from(share.row * shape.length);
  const Tree<Real> tree = trees.of_row(share.row, shape.length);
  const uint32_t count = counts(share.row), top = share.index, slot = 1024 * top + threadIdx.x;
  if (1024 * top >= count) return;
  Bounds<Real> bounds = Bounds<Real>::nothing();
  if (slot < count) {
    const uint32_t rank = tree.ranks[slot], group = group_of(ranked.label(rank));
    bounds = {ranked.boxes[rank], group, group};
    tree.boxes[slot] = bounds.box;
  }
  const auto join = [](const Bounds<Real>& a, const Bounds<Real>& b) { return a.joined(b); };
  bounds = warp_reduce(bounds, join);
  if (lane_id() == 0) tree.nodes[32 * top + warp_id()] = nodes[warp_id()] = bounds;
  __syncthreads();
  if (warp_id() > 0) return;
  bounds = warp_reduce(nodes[lane_id()], join);
  if (lane_id() == 0) tree.tops[top] = bounds;
}

/// Candidates are handed out best first. So whatever a warp waits for belongs to a block that is
/// running already, and the best undecided candidate waits for nothing.
template <class Real, bool kHasTree>
__global__ void __launch_bounds__(kContendThreads, kBlocksPerSm)
    contend_kernel(NmsTask task, ValidCount counts, Ranked<Real> all, Tree<Real> trees,
                   Progress* progress) {
  begin_kernel();
  __shared__ uint64_t tickets[2];
  const Share share(task.scores.count);
  const uint32_t count = counts(share.row), quota = task.quota();
  if (share.index * kWarps >= count) return;
  const Ranked<Real> ranked = all.from(share.row * task.scores.length);
  const Real threshold = static_cast<Real>(task.iou_threshold.get());
  unsigned long long* word = &progress[share.row].word;

  for (uint32_t turn = 0;; turn ^= 1) {
    if (threadIdx.x == 0) tickets[turn] = atomicAdd(word, 1);
    __syncthreads();
    const uint32_t first = static_cast<uint32_t>(tickets[turn]) * kWarps, rank = first + warp_id();
    if (first >= count || tickets[turn] >> 32 >= quota) return;
    if (rank >= count) continue;
    const uint32_t state = ranked.states[rank];
    const Contender<Real> contender(ranked, rank, threshold);
    const bool falls =
        kHasTree ? contender.falls_in_tree(trees.of_row(share.row, task.scores.length), count)
                 : contender.falls_in_list();
    __syncwarp();
    if (lane_id() > 0 || state == kDropped) continue;
    ranked.state(rank).store(falls ? kDropped : state - kUndecided, ::cuda::memory_order_relaxed);
    if (!falls) atomicAdd(word, 1ull << 32);
  }
}

/// Any candidates that were left undecided come after enough kept ones.
__global__ void __launch_bounds__(1024)
    list_kernel(NmsTask task, ValidCount counts, const uint32_t* states) {
  constexpr uint32_t kItems = 12;
  begin_kernel();
  const int64_t row = blockIdx.x;
  const uint32_t count = counts(row), quota = task.quota();
  states += row * task.scores.length;
  uint32_t listed = 0;
  for (uint32_t tile = 0; tile < count && listed < quota; tile += kItems * blockDim.x) {
    const uint32_t first = tile + first_slot<kItems>();
    uint32_t own[kItems], in_warp = 0;
    for (uint32_t i = 0; i < kItems; ++i) {
      own[i] = first + 32 * i < count ? states[first + 32 * i] : kDropped;
    }
    for (uint32_t state : own) in_warp += __popc(__ballot_sync(kAllLanes, state < kUndecided));
    const Prefix<uint32_t> prefix = block_prefix(lane_id() == 31 ? in_warp : 0);
    uint32_t before = listed + prefix.before;
    for (uint32_t state : own) {
      const uint32_t votes = __ballot_sync(kAllLanes, state < kUndecided);
      const uint32_t slot = before + __popc(votes & lanes_below());
      if (state < kUndecided && slot < quota) task.indices.set(row * task.max_output + slot, state);
      before += __popc(votes);
    }
    listed = min(listed + prefix.total, quota);
  }
  for (int64_t slot = listed + threadIdx.x; slot < task.padded_slots(); slot += blockDim.x) {
    task.indices.set(row * task.max_output + slot, -1);
  }
  if (threadIdx.x == 0) task.counts.set(row, listed);
}

template <class Real>
void run(Context& context, const NmsTask& task, const Candidates& candidates, bool has_tree) {
  const Rows& scores = task.scores;
  const int64_t rows = scores.count, size = scores.size();
  const Ranked<Real> ranked{context.take<Box<Real>>(size),
                            context.take<int64_t>(task.has_labels() ? size : 0),
                            context.take<uint32_t>(size)};
  Progress* progress = context.take<Progress>(rows);
  uint64_t* keys = context.take<uint64_t>(has_tree ? size : 0);
  const int64_t share = ceil_div(int64_t{context.multiprocessors()} * kBlocksPerSm, rows);
  const auto grid = [&](int64_t per_block) {
    return Grid{rows * min(share, ceil_div<int64_t>(scores.length, per_block)), kContendThreads};
  };
  launch<gather_kernel<Real>>(context, grid(kContendThreads), task, candidates, ranked, progress,
                              keys);

  if (has_tree) {
    const int64_t tops = rows * ceil_div(scores.length, 1024u);
    const Tree<Real> tree{context.take<uint32_t>(size), context.take<Box<Real>>(size),
                          context.take<Bounds<Real>>(32 * tops), context.take<Bounds<Real>>(tops)};
    const Rows by_place = dense_rows(keys, {DType::kUnsigned, 8}, rows, scores.length);
    sort_rows(context, valid_positions_of(by_place, false, tree.ranks), candidates.count);
    launch<tree_kernel<Real>>(context, {tops, 1024}, scores, candidates.count, ranked, tree);
    launch<contend_kernel<Real, true>>(context, grid(kWarps), task, candidates.count, ranked, tree,
                                       progress);
  } else {
    launch<contend_kernel<Real, false>>(context, grid(kWarps), task, candidates.count, ranked,
                                        Tree<Real>{}, progress);
  }
  const uint32_t threads = min(team_threads(scores.length, 4), 1024u);
  launch<list_kernel>(context, {rows, threads}, task, candidates.count, ranked.states);
}

}  // namespace

void suppress_by_warps(Context& context, const NmsTask& task, const Candidates& candidates,
                       bool has_tree) {
  trace(has_tree ? "nms-tree" : "nms-list");
  with_real(task.box_type,
            [&]<class Real>(Real) { run<Real>(context, task, candidates, has_tree); });
}

}  // namespace thrust_contrib::cuda
