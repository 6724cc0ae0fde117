// Loads a BLAS library on first use, so that none is needed to build, import or sort.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>

namespace thrust_contrib {

class LoadedLibrary {
 public:
  /// Opens the file that `variable` names if that is set, or else the first of `names` that opens.
  /// A name with a slash is looked for among the Python packages. Throws `advice` if there is
  /// none, and otherwise the reason why it did not open.
  LoadedLibrary(const char* variable, std::initializer_list<const char*> names, const char* advice,
                const std::function<void(const std::string& path)>& before_opening = {});

  template <class Function>
  void bind(Function*& function, std::initializer_list<const char*> names) const {
    function = reinterpret_cast<Function*>(find(names));
  }

 private:
  void* find(std::initializer_list<const char*> names) const;

  void* handle_ = nullptr;
  const char* advice_;
};

}  // namespace thrust_contrib
