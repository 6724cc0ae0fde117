// A packed function's parameter list, which gives its usage text, its arity and its positions.
#pragma once

#include <string_view>
#include <vector>

namespace thrust_contrib::ffi {

/// Parses text such as "data, out[, exclusive[, workspace]]". Brackets mark what may be left off
/// the end. One run such as "input_0, ..., input_n" stands for any number of arguments.
class Parameters {
 public:
  static constexpr int kAbsent = 0x7fffffff;

  /// `usage` must outlive this object, as a literal does.
  Parameters(const char* usage);

  const char* usage() const { return usage_; }
  bool accepts(int count) const;

  /// Where `name` is in a call with `count` arguments, or `kAbsent` if the list does not have it.
  int position(std::string_view name, int count) const;
  bool is_required(std::string_view name) const { return find(name) < required_; }

  /// Where the run starts, and how long it is in a call with `count` arguments.
  int run_start() const { return run_start_; }
  int run_length(int count) const { return count - required_; }

 private:
  int find(std::string_view name) const;

  const char* usage_;
  std::vector<std::string_view> names_;  ///< Without the run.
  int required_ = 0;
  int run_start_ = kAbsent;
};

}  // namespace thrust_contrib::ffi
