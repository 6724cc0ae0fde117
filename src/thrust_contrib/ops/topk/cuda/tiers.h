// The top-k tiers. Here k is `task.out.keep`, and all honour valid counts.
#pragma once

#include <optional>

#include "thrust_contrib/cuda/context.h"
#include "thrust_contrib/ops/topk/cuda/tuning.h"
#include "thrust_contrib/ops/topk/task.h"

namespace thrust_contrib::cuda {

/// Short rows and k up to 32: a warp pops the best of its lanes' sorted lists, k times.
void topk_by_tournament(Context& context, const SortTask& task, ValidCount valid_count);

/// The smallest key of each run of 2^`group_bits` elements.
///
/// The k best elements lie in the k groups with the best minima, ties included: any other group
/// has k groups ahead of it, each holding an element that precedes all of its own. So one pass
/// shrinks a row by a fixed factor, whatever its data.
struct GroupMinima {
  Rows keys;  ///< The largest key pads each row's valid groups to a multiple of four.
  int group_bits;
};

GroupMinima find_group_minima(Context& context, const SortTask& task, ValidCount valid_count,
                              int group_bits);

struct SelectPlan {
  int group_bits;     ///< A group has at least four elements, and from one vector to a warp's.
  bool finds_minima;  ///< The block reads its own row, which saves a launch.
  bool is_shared;     ///< Each row has a cluster of blocks.
  uint32_t threads;
  uint32_t group_room;  ///< The most groups taken.
  uint32_t room;        ///< The most elements taken, to be put in order.
  uint32_t mark_bytes;
  uint32_t shared_bytes;
};

/// A block selects the best groups and then the best of their elements, and orders those.
void topk_in_block(Context& context, const SortTask& task, ValidCount valid_count,
                   const SelectPlan& plan);

/// Nothing if that does not fit a block, or if most groups would be taken.
std::optional<SelectPlan> plan_select(const Context& context, const SortTask& task, int group_bits,
                                      bool finds_minima);

struct PrunedPlan {
  uint32_t threads;
  uint32_t room;  ///< The most elements taken, to be sorted.
  uint32_t shared_bytes;
};

/// A large share of a row that fits a block's registers: selects without groups, and then sorts.
void topk_pruned(Context& context, const SortTask& task, ValidCount valid_count, PrunedPlan plan);
std::optional<PrunedPlan> plan_pruned(const Context& context, const SortTask& task);

/// Larger problems: two smaller top-k calls, over the minima and then over the best groups.
void topk_of_groups(Context& context, const SortTask& task, ValidCount valid_count,
                    const GroupMinima& minima);

/// A large k in a huge row: filters by a sampled bound, and sorts what passes.
void topk_by_threshold(Context& context, const SortTask& task, ValidCount valid_count);

}  // namespace thrust_contrib::cuda
