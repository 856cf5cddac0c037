#include "task/compiler_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "absl/strings/ascii.h"
#include "task/graph_rules.h"
#include "task/mistake.h"

namespace landrace::front {
namespace {

struct AllowedFlag {
  std::string_view name;    // With one dash or two.
  std::string_view values;  // Each between spaces; empty if it takes none, and "N" for a number.
  proto::Target target;     // Unspecified for one that is accepted and changes nothing.
};

constexpr proto::Target kForCuda = proto::TARGET_CUDA;
constexpr proto::Target kForOpenCl = proto::TARGET_OPENCL;
constexpr proto::Target kForNeither = proto::TARGET_UNSPECIFIED;

constexpr AllowedFlag kAllowedFlags[] = {
    {"--use_fast_math", "", kForCuda},
    {"--ftz", " true false ", kForCuda},
    {"--prec-div", " true false ", kForCuda},
    {"--prec-sqrt", " true false ", kForCuda},
    {"--fmad", " true false ", kForCuda},
    {"--maxrregcount", "N", kForCuda},
    {"--std", " c++11 c++14 c++17 c++20 ", kForCuda},
    {"--restrict", "", kForCuda},
    {"--extra-device-vectorization", "", kForCuda},
    {"--ptxas-options", " -O0 -O1 -O2 -O3 -dlcm=ca -dlcm=cg -dlcm=cs -dscm=wb -dscm=wt -v ",
     kForCuda},
    {"-cl-mad-enable", "", kForOpenCl},
    {"-cl-fast-relaxed-math", "", kForOpenCl},
    {"-cl-no-signed-zeros", "", kForOpenCl},
    {"-cl-unsafe-math-optimizations", "", kForOpenCl},
    {"-cl-finite-math-only", "", kForOpenCl},
    {"-cl-denorms-are-zero", "", kForOpenCl},
    {"-cl-single-precision-constant", "", kForOpenCl},
    {"-cl-fp32-correctly-rounded-divide-sqrt", "", kForOpenCl},
    {"-cl-opt-disable", "", kForOpenCl},
    {"-cl-std", " CL1.2 CL2.0 CL3.0 ", kForOpenCl},
    // Common in nvcc's command lines. Device code is always optimised, and host code is left out.
    {"-O0", "", kForNeither},
    {"-O1", "", kForNeither},
    {"-O2", "", kForNeither},
    {"-O3", "", kForNeither},
    {"-w", "", kForNeither},
    {"-lineinfo", "", kForNeither},
    {"--expt-relaxed-constexpr", "", kForNeither},
    {"--expt-extended-lambda", "", kForNeither},
    {"--extended-lambda", "", kForNeither}};

std::string_view WithoutDashes(std::string_view flag) {
  return flag.substr(flag.starts_with("--") ? 2 : flag.starts_with('-') ? 1 : 0);
}

const AllowedFlag* FindFlag(std::string_view option) {
  const std::string_view name = option.substr(0, option.find('='));
  for (const AllowedFlag& flag : kAllowedFlags) {
    const std::string_view wanted = name == "-Xptxas" ? "ptxas-options" : WithoutDashes(name);
    if (name.starts_with('-') && WithoutDashes(flag.name) == wanted) return &flag;
  }
  return nullptr;
}

std::string FlagValue(const std::string& option) {
  const size_t equals = option.find('=');
  return equals == std::string::npos ? "" : option.substr(equals + 1);
}

bool IsMacroFlag(std::string_view option) {
  return option.starts_with("-D") || option.starts_with("-U");
}

void CheckMacroFlag(const std::string& option) {
  const std::string name = option.substr(2, option.find('=') - 2);
  const std::string value = FlagValue(option);
  const bool plain = std::all_of(value.begin(), value.end(), [](char c) {
    return absl::ascii_isalnum(c) ||
           std::string_view("_+-*/%.,:()<>=!&|^~?").find(c) != std::string_view::npos;
  });
  const auto has = [&](const char* part) { return value.find(part) != std::string::npos; };
  if (!rules::IsIdentifier(name) || !plain || has("//") || has("/*") || has("%:") || has("??") ||
      (option[1] == 'U' && option.size() > name.size() + 2)) {
    Fail("{} must be -DNAME, -UNAME or -DNAME=VALUE, with a number, a type or an expression",
         Quoted(option));
  }
}

[[noreturn]] void FailOnFlag(const std::string& option) {
  const std::string_view name = WithoutDashes(option);
  if (name.starts_with('I') || name.starts_with("include") || name.starts_with("isystem")) {
    Fail("the option {} is not allowed; list folders of headers under 'include'", Quoted(option));
  }
  if (name.starts_with("arch") || name.starts_with("gencode") || name.starts_with("gpu-")) {
    Fail("the option {} is not allowed; kernels are compiled for each worker's own device",
         Quoted(option));
  }
  std::vector<std::string> names = {"-D", "-U"};
  for (const AllowedFlag& flag : kAllowedFlags) names.emplace_back(flag.name);
  Fail("{}. Only the options in docs/task-files.md are allowed", Unknown("option", option, names));
}

}  // namespace

void CheckCompilerOption(const std::string& option) {
  if (IsMacroFlag(option)) return CheckMacroFlag(option);
  const AllowedFlag* flag = FindFlag(option);
  if (flag == nullptr) FailOnFlag(option);
  const std::string value = FlagValue(option);
  if (flag->values.empty()) {
    if (option.find('=') != std::string::npos) Fail("{} takes no value", flag->name);
  } else if (flag->values == "N") {
    const bool digits = !value.empty() && value.size() <= 3 &&
                        value.find_first_not_of("0123456789") == std::string::npos;
    if (!digits || std::stoi(value) < 16 || std::stoi(value) > 255) {
      Fail("{} takes a number from 16 to 255, not {}", flag->name, Quoted(value));
    }
  } else if (value.find(' ') != std::string::npos ||
             flag->values.find(' ' + value + ' ') == std::string_view::npos) {
    Fail("{} takes one of{}but was given {}", flag->name, flag->values, Quoted(value));
  }
}

std::vector<std::string> ReadCompilerOptions(const Yaml& section) {
  std::vector<std::pair<std::string, int>> words;
  for (const Yaml* item : section.AsList()) {
    std::istringstream stream(item->AsText());
    for (std::string word; stream >> word;) words.emplace_back(word, item->line);
  }
  std::vector<std::string> options;
  for (size_t i = 0; i < words.size(); ++i) {
    std::string option = words[i].first;
    const AllowedFlag* flag = FindFlag(option);
    if (i + 1 < words.size() && (option == "-D" || option == "-U")) {
      option += words[++i].first;
    } else if (i + 1 < words.size() && flag != nullptr && !flag->values.empty() &&
               option.find('=') == std::string::npos) {
      option += '=' + words[++i].first;
    }
    AtLine(words[i].second, [&] { CheckCompilerOption(option); });
    options.push_back(option);
  }
  return options;
}

std::vector<std::string> CompilerFlags(const std::vector<std::string>& options,
                                       proto::Target target) {
  std::vector<std::string> flags;
  for (const std::string& option : options) {
    CheckCompilerOption(option);
    // NVRTC defines `assert` before it reads any directive.
    if (option == "-DNDEBUG" && target == kForCuda) flags.push_back(option);
    const AllowedFlag* flag = FindFlag(option);
    if (flag == nullptr || flag->target != target) continue;
    // A compiler refuses a flag that is given twice; the last one holds.
    if (flag->name != "--ptxas-options") {
      std::erase_if(flags, [&](const std::string& earlier) { return FindFlag(earlier) == flag; });
    }
    const std::string value = FlagValue(option);
    // C++17 is the default, and the oldest that the toolkit's headers accept.
    if ((flag->name == "--std" && value != "c++20") || value == "-v") continue;
    flags.push_back(fmt::format("{}{}{}", flag->name, value.empty() ? "" : "=", value));
  }
  return flags;
}

std::string MacroDirectives(const std::vector<std::string>& options) {
  std::string directives;
  for (const std::string& option : options) {
    if (!IsMacroFlag(option)) continue;
    CheckMacroFlag(option);
    const size_t equals = option.find('=');
    const std::string name = option.substr(2, equals - 2);
    directives += fmt::format("#undef {}\n", name);
    if (option[1] == 'U') continue;
    directives +=
        fmt::format("#define {} {}\n", name, equals == std::string::npos ? "1" : FlagValue(option));
  }
  return directives;
}

}  // namespace landrace::front
