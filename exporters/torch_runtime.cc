#include "exporters/torch_runtime.h"

#include <map>

#include "fmt/format.h"
#include "fmt/ranges.h"
#include "task/device_code.h"
#include "task/source_text.h"

namespace landrace {
namespace {

enum class NeededBy { kAll, kCuda, kOpenCl, kFunction, kModule };

// Each comes after those that it imports.
// clang-format off
constexpr std::pair<NeededBy, std::string_view> kRuntimeModules[] = {
    {NeededBy::kAll,
#include "runtime/plan.py.inc"
    },
    {NeededBy::kCuda,
#include "runtime/nvrtc.py.inc"
    },
    {NeededBy::kCuda,
#include "runtime/cuda.py.inc"
    },
    {NeededBy::kOpenCl,
#include "runtime/opencl.py.inc"
    },
    {NeededBy::kAll,
#include "runtime/calls.py.inc"
    },
    {NeededBy::kAll,
#include "runtime/operators.py.inc"
    },
    {NeededBy::kFunction,
#include "runtime/function.py.inc"
    },
    {NeededBy::kModule,
#include "runtime/originals.py.inc"
    },
    {NeededBy::kModule,
#include "runtime/trees.py.inc"
    },
    {NeededBy::kModule,
#include "runtime/assumptions.py.inc"
    },
    {NeededBy::kModule,
#include "runtime/traces.py.inc"
    },
    {NeededBy::kModule,
#include "runtime/module.py.inc"
    },
};
// clang-format on

constexpr std::string_view kPythonBuiltIns =
    "all any bool bytes dict enumerate filter float getattr hasattr int isinstance iter len list "
    "map max min next object range sorted staticmethod str sum tuple type zip AttributeError "
    "OSError RuntimeError ValueError";

class RuntimeJoiner {
 public:
  // A module is a docstring of one line, its imports, and then its code.
  void Add(std::string_view text) {
    text.remove_prefix(text.find(R"(""")"));
    const size_t title_end = text.find('\n');
    std::string code;
    bool in_own_import = false;
    for (const std::string_view line : front::SplitAt(text.substr(title_end), '\n')) {
      if (in_own_import || line.starts_with("from landrace.")) {
        in_own_import = in_own_import ? line != ")" : line.ends_with('(');
      } else if (line.starts_with("import ") || line.starts_with("from ")) {
        AddImport(line);
      } else {
        AddDefinition(line);
        code += fmt::format("{}\n", line);
      }
    }
    code.erase(code.find_last_not_of('\n') + 1).erase(0, code.find_first_not_of('\n'));
    runtime_.code += fmt::format("# --- {}\n\n{}\n\n\n", text.substr(3, title_end - 6), code);
  }

  TorchRuntime Finish() {
    for (const auto& [module, names] : imports_) {
      if (names.empty()) runtime_.imports += fmt::format("import {}\n", module);
    }
    for (const auto& [module, names] : imports_) {
      if (!names.empty())
        runtime_.imports += fmt::format("from {} import {}\n", module, fmt::join(names, ", "));
    }
    for (const std::string_view name : front::SplitAt(kPythonBuiltIns, ' '))
      runtime_.names.emplace(name);
    return runtime_;
  }

 private:
  void AddImport(std::string_view line) {
    const std::vector<std::string_view> words = front::SplitAt(line, ' ');
    std::set<std::string_view>& names = imports_[words[1]];
    if (words.size() == 2) runtime_.names.emplace(words[1]);
    for (size_t k = 3; k < words.size(); ++k) {
      names.insert(device_code::LeadingWord(words[k]));
      runtime_.names.emplace(device_code::LeadingWord(words[k]));
    }
  }

  void AddDefinition(std::string_view line) {
    if (line.starts_with("def ") || line.starts_with("class "))
      line.remove_prefix(line.find(' ') + 1);
    runtime_.names.emplace(device_code::LeadingWord(line));
  }

  TorchRuntime runtime_;
  std::map<std::string_view, std::set<std::string_view>> imports_;
};

}  // namespace

TorchRuntime TorchRuntimeFor(const std::set<proto::Target>& targets, bool is_module) {
  std::set<NeededBy> needs = {NeededBy::kAll, is_module ? NeededBy::kModule : NeededBy::kFunction};
  for (const proto::Target target : targets) {
    needs.insert(target == proto::TARGET_CUDA ? NeededBy::kCuda : NeededBy::kOpenCl);
  }
  RuntimeJoiner joiner;
  for (const auto& [need, text] : kRuntimeModules) {
    if (needs.contains(need)) joiner.Add(text);
  }
  return joiner.Finish();
}

}  // namespace landrace
