#include "thrust_contrib/ops/gemm/loader.h"

#include <dlfcn.h>
#include <tvm/ffi/function.h>

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "thrust_contrib/core/error.h"

namespace thrust_contrib {
namespace {

std::mutex folders_mutex;
std::vector<std::string> added_folders;

void add_package_folder(const std::string& folder) {
  const std::lock_guard lock(folders_mutex);
  added_folders.push_back(folder);
}

/// Those that Python named, and those that hold this library and tvm-ffi, for hosts without Python.
std::vector<std::string> package_folders() {
  const std::lock_guard lock(folders_mutex);
  std::vector<std::string> folders = added_folders;
  for (const void* symbol : {(const void*)&package_folders, (const void*)&TVMFFIFunctionCall}) {
    Dl_info info;
    if (dladdr(symbol, &info) == 0) continue;
    const std::string path = info.dli_fname;
    folders.push_back(path.substr(0, path.rfind('/')) + "/../..");
  }
  return folders;
}

}  // namespace

LoadedLibrary::LoadedLibrary(const char* variable, std::initializer_list<const char*> names,
                             const char* advice,
                             const std::function<void(const std::string&)>& before_opening)
    : advice_(advice) {
  std::string error, reason;  // The latest, and the first that is more than a missing file.
  const auto open = [&](const std::string& path) {
    if (before_opening) before_opening(path);
    if ((handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL))) return true;
    error = dlerror();
    const bool is_missing =
        error.starts_with(path + ": ") && error.ends_with(std::strerror(ENOENT));
    if (!is_missing && reason.empty()) reason = path + " is there, but did not load: " + error;
    return false;
  };
  if (const char* path = std::getenv(variable); path && *path) {
    if (!open(path))
      fail(kRuntimeError, variable, ": ", reason.empty() ? error + ". " + advice : reason);
    return;
  }
  for (const char* name : names) {
    if (std::strchr(name, '/') == nullptr && open(name)) return;
    for (const std::string& folder : package_folders()) {
      if (std::strchr(name, '/') != nullptr && open(folder + "/" + name)) return;
    }
  }
  if (!reason.empty()) fail(kRuntimeError, reason, ". Set ", variable, " to use another");
  fail(kRuntimeError, advice, ", or set ", variable, " to its path");
}

void* LoadedLibrary::find(std::initializer_list<const char*> names) const {
  for (const char* name : names) {
    if (void* symbol = dlsym(handle_, name)) return symbol;
  }
  fail(kRuntimeError, "the library has no ", *names.begin(), ". ", advice_);
}

}  // namespace thrust_contrib

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_package_folder, thrust_contrib::add_package_folder)
