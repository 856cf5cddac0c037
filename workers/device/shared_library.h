// Libraries that are opened at run time, so that one binary runs with or without them.
#pragma once

#include <dlfcn.h>

#include <string>

#include "task/status.h"

// These two expand an API's list of functions. They see each name after the API's own macros have
// mapped it to its current version, such as cuMemAlloc_v2.
#define LR_QUOTE(name) #name
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here.
#define LR_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr;
#define LR_BIND_FUNCTION(name) library.Bind(LR_QUOTE(name), api.name);

namespace landrace {

// It is never closed, as drivers leave threads running.
class SharedLibrary {
 public:
  static absl::StatusOr<SharedLibrary> Open(const std::string& name);

  // An older driver may lack a function's _v2; the first version then stands in.
  template <typename Function>
  void Bind(const std::string& name, Function& function) {
    function = reinterpret_cast<Function>(Find(name));
  }

  // NotFound if any Bind failed.
  absl::Status status() const { return status_; }
  std::string path() const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* Find(const std::string& name);

  void* handle_;
  absl::Status status_;
};

}  // namespace landrace
