#include "workers/device/shared_library.h"

#include <fmt/format.h>
#include <link.h>

namespace landrace {

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return absl::NotFoundError(dlerror());
  return SharedLibrary(handle);
}

std::string SharedLibrary::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

void* SharedLibrary::Find(const std::string& name) {
  void* symbol = dlsym(handle_, name.c_str());
  if (symbol == nullptr && name.ends_with("_v2")) {
    symbol = dlsym(handle_, name.substr(0, name.size() - 3).c_str());
  }
  if (symbol == nullptr) {
    status_.Update(absl::NotFoundError(fmt::format("{} is too old: it has no {}", path(), name)));
  }
  return symbol;
}

}  // namespace landrace
