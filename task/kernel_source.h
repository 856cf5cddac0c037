// The code of a kernel file: finds its header, and declares its dims and params to the compiler.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/kernel.pb.h"
#include "task/sizes.h"
#include "task/task.h"

namespace landrace::front {

class KernelSource {
 public:
  KernelSource(const proto::Kernel& kernel, const Task& task);

  // Whether the name appears outside comments and strings, or a macro might paste it together.
  bool MayDefine(std::string_view name) const;
  bool Redefines(std::string_view name) const { return UsesOf(name).defined; }
  // The names of the functions marked as kernels.
  std::vector<std::string> KernelNames() const;

  // Both kinds of name work in #if, and can be shadowed. `params` can also be pasted by a macro.
  std::string TranslationUnit(bool opencl, const std::string& file_name, const Sizes& constants,
                              const Sizes& params) const;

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

  std::string text_;
  std::string code_;                // The text with comments and literals blanked.
  std::vector<std::string> words_;  // The tokens of `code_`.
};

}  // namespace landrace::front
