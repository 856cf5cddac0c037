// The code of a kernel file, with its headers and without its host code. It declares the dims and
// params to the compiler.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/kernel.pb.h"
#include "task/sizes.h"
#include "task/source/own_definitions.h"
#include "task/task.h"

namespace landrace::front {

class KernelSource {
 public:
  // `header` is the kernel's. Throws a Mistake.
  KernelSource(const proto::Kernel& kernel, const Yaml& header, const Task& task);

  // Whether the name appears outside comments and strings, or a macro might paste it together.
  bool MayDefine(std::string_view name) const;
  bool Redefines(std::string_view name) const { return UsesOf(name).defined; }
  // "a::b::" if the name is declared in that namespace and no other; or else empty.
  std::string NamespaceOf(const std::string& name) const;
  // The names of the functions marked as kernels.
  std::vector<std::string> KernelNames() const;

  // Both kinds of name work in #if, and can be shadowed. `params` can also be pasted by a macro.
  std::string TranslationUnit(const Sizes& constants, const Sizes& params) const;

  // The task's options that apply to it. The generator's kernels take none.
  const std::vector<std::string>& options() const { return options_; }

 private:
  // How the code uses a name.
  struct Uses {
    bool as_value = false;
    bool as_type = false;   // Or as a keyword.
    bool declared = false;  // As an integer variable, argument or template parameter.
    bool defined = false;   // As a macro, other than as a default under #ifndef.
  };

  // Text to put around a preprocessor directive.
  struct Guard {
    std::string before;
    std::string after;
  };

  Uses UsesOf(std::string_view name) const;
  std::string WithGuards(const Guard& includes, const Guard& conditions) const;

  bool opencl_;
  std::vector<std::string> options_;
  OwnDefinitions own_;
  std::string code_;                // The text with comments and literals blanked.
  std::vector<std::string> words_;  // The tokens of `code_`.
};

}  // namespace landrace::front
