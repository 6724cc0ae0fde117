#include "thrust_contrib/ffi/parameters.h"

#include <algorithm>

namespace thrust_contrib::ffi {

Parameters::Parameters(const char* usage) : usage_(usage) {
  constexpr std::string_view kSeparators = ", []";
  const std::string_view text = usage;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find_first_of(kSeparators, begin), text.size());
    const std::string_view name = text.substr(begin, end - begin);
    if (name == "...") {
      run_start_ = static_cast<int>(names_.size());
    } else if (!name.ends_with("_0") && !name.ends_with("_n")) {
      names_.push_back(name);
      required_ += begin < text.find('[');
    }
    begin = text.find_first_not_of(kSeparators, end);
  }
}

bool Parameters::accepts(int count) const {
  return count >= required_ && (run_start_ != kAbsent || count <= std::ssize(names_));
}

int Parameters::find(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  return found == names_.end() ? kAbsent : static_cast<int>(found - names_.begin());
}

int Parameters::position(std::string_view name, int count) const {
  const int index = find(name);
  return index != kAbsent && index >= run_start_ ? index + run_length(count) : index;
}

}  // namespace thrust_contrib::ffi
