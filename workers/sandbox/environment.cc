#include "workers/sandbox/environment.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace landrace {
namespace {

// Each holds a list of folders.
constexpr std::array kFolderVariables = {"PATH",      "LD_LIBRARY_PATH", "CUDA_HOME",
                                         "CUDA_PATH", "CONDA_PREFIX",    "ROCM_PATH"};
// Each holds a list of paths, or of names for the loader to look up.
constexpr std::array kVendorVariables = {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES",
                                         "OPENCL_VENDOR_PATH"};
constexpr std::array kDriverPrefixes = {"CUDA_",
                                        "NV_COMPUTE_",
                                        "OCL_",
                                        "OPENCL_",
                                        "POCL_",
                                        "CL_CONFIG_",
                                        "GPU_",
                                        "AMD_",
                                        "HSA_",
                                        "ROCR_",
                                        "HIP_",
                                        "ROC_",
                                        "ZE_",
                                        "NEO_",
                                        "IGC_",
                                        "MESA_",
                                        "DRI_",
                                        "RUSTICL_",
                                        "OverrideDefaultFP64",
                                        "HWLOC_"};
constexpr std::array kSecretWords = {"KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH"};

template <typename Words, typename Test>
bool AnyWord(const Words& words, const Test& test) {
  return std::any_of(words.begin(), words.end(), test);
}

bool IsDriverSetting(const std::string& name) {
  if (AnyWord(kFolderVariables, [&](const char* known) { return name == known; })) return true;
  return AnyWord(kDriverPrefixes, [&](const char* prefix) { return name.starts_with(prefix); }) &&
         !AnyWord(kSecretWords,
                  [&](const char* word) { return name.find(word) != std::string::npos; });
}

std::string AbsoluteList(const char* variable) {
  std::string list;
  for (const std::string& part : ListIn(variable)) {
    std::error_code error;
    list += list.empty() ? "" : ":";
    list += std::filesystem::exists(part, error) ? std::filesystem::absolute(part, error).string()
                                                 : part;
  }
  return list;
}

}  // namespace

std::vector<std::string> ListIn(const char* variable, char separator) {
  const char* value = std::getenv(variable);
  std::istringstream text(value == nullptr ? "" : value);
  std::vector<std::string> parts;
  for (std::string part; std::getline(text, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

Environment WholeEnvironment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  const auto make_absolute = [&](const char* name) {
    if (environment.contains(name)) environment[name] = AbsoluteList(name);
  };
  std::for_each(kFolderVariables.begin(), kFolderVariables.end(), make_absolute);
  std::for_each(kVendorVariables.begin(), kVendorVariables.end(), make_absolute);
  return environment;
}

Environment WithoutSecrets(const Environment& environment) {
  const std::vector<std::string> named = ListIn("LANDRACE_SANDBOX_ENV", ',');
  Environment kept;
  for (const auto& entry : environment) {
    if (IsDriverSetting(entry.first) || std::count(named.begin(), named.end(), entry.first) > 0) {
      kept.insert(entry);
    }
  }
  return kept;
}

}  // namespace landrace
