#include "workers/cuda/compiler.h"

#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "task/source/host_code.h"
#include "task/source/lexed_source.h"
#include "task/source/substitute_headers.h"
#include "workers/cuda/ptx.h"
#include "workers/device/shared_library.h"

namespace landrace {
namespace {

#define LR_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion)             \
  X(nvrtcGetErrorString)      \
  X(nvrtcCreateProgram)       \
  X(nvrtcDestroyProgram)      \
  X(nvrtcAddNameExpression)   \
  X(nvrtcCompileProgram)      \
  X(nvrtcGetProgramLogSize)   \
  X(nvrtcGetProgramLog)       \
  X(nvrtcGetLoweredName)      \
  X(nvrtcGetPTXSize)          \
  X(nvrtcGetPTX)              \
  X(nvrtcGetCUBINSize)        \
  X(nvrtcGetCUBIN)

struct Nvrtc {
  LR_NVRTC_FUNCTIONS(LR_DECLARE_FUNCTION)
  int major = 0;
  int minor = 0;
  std::string path;
  std::string include;  // Empty if the toolkit's headers were not found.
};

std::vector<std::filesystem::path> ToolkitRoots() {
  std::vector<std::filesystem::path> roots;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') roots.emplace_back(value);
  }
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path == nullptr ? "" : search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::error_code error;
    const auto nvcc = std::filesystem::canonical(folder + "/nvcc", error);
    if (!error) roots.push_back(nvcc.parent_path().parent_path());
  }
  roots.insert(roots.end(), {"/usr/local/cuda", "/opt/cuda", "/usr"});
  return roots;
}

// `folder` is empty for the loader's own search.
absl::StatusOr<Nvrtc> OpenNvrtcIn(const std::filesystem::path& folder) {
  auto opened = SharedLibrary::Open(folder / "libnvrtc.so.13");
  if (!opened.ok()) opened = SharedLibrary::Open(folder / "libnvrtc.so.12");
  LR_ASSIGN_OR_RETURN(SharedLibrary library, opened);
  Nvrtc api;
  LR_NVRTC_FUNCTIONS(LR_BIND_FUNCTION)
  LR_RETURN_IF_ERROR(library.status());
  api.nvrtcVersion(&api.major, &api.minor);
  api.path = library.path();
  // NVRTC asks the loader for this by name, which works off the loader's path only if it is open.
  SharedLibrary::Open(std::filesystem::path(api.path).parent_path() /
                      fmt::format("libnvrtc-builtins.so.{}.{}", api.major, api.minor))
      .IgnoreError();
  return api;
}

absl::StatusOr<Nvrtc> OpenNvrtc() {
  std::vector<std::filesystem::path> roots = ToolkitRoots();
  absl::StatusOr<Nvrtc> api;
  for (size_t i = 0; i < roots.size() && !api.ok(); ++i) {
    api = OpenNvrtcIn(roots[i] / "lib64");
    if (!api.ok()) api = OpenNvrtcIn(roots[i] / "lib");
    // The headers that came with the library go first.
    if (api.ok()) std::swap(roots[0], roots[i]);
  }
  if (!api.ok()) api = OpenNvrtcIn("");
  if (!api.ok()) {
    return absl::NotFoundError(
        "no libnvrtc.so.13 or .12 under CUDA_HOME, beside nvcc, in /usr/local/cuda or on the "
        "loader's path; install the CUDA toolkit, or set CUDA_HOME");
  }
  for (const std::filesystem::path& root : roots) {
    std::error_code error;
    if (api->include.empty() && std::filesystem::exists(root / "include/cuda_fp16.h", error)) {
      api->include = root / "include";
    }
  }
  return api;
}

const absl::StatusOr<Nvrtc>& TheNvrtc() {
  static const auto* const api = new absl::StatusOr<Nvrtc>(OpenNvrtc());
  return *api;
}

std::vector<std::string> NvrtcOptions(const Nvrtc& api, const proto::LaunchPlan& plan,
                                      int compute_capability) {
  std::vector<std::string> options = NvrtcOptionsFor(plan, compute_capability);
  // NVRTC's own cache would start the driver in every process that compiles.
  if (std::pair(api.major, api.minor) >= std::pair(12, 9)) options.emplace_back("-no-cache");
  if (!api.include.empty()) {
    options.push_back("-I" + api.include);
    options.push_back("-I" + api.include + "/cccl");
  }
  return options;
}

template <typename GetSize, typename Get>
std::string ProgramPart(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  if (get_size(program, &size) != NVRTC_SUCCESS) return "";
  std::string part(size, '\0');
  return get(program, part.data()) == NVRTC_SUCCESS ? part : "";
}

// The first undefined identifier of the log that was left out as host code, if any.
std::string MissingHostName(const std::string& log, std::string_view unit) {
  const size_t comment = unit.rfind(front::kHostNamesComment);
  if (comment == std::string_view::npos) return "";
  unit.remove_prefix(comment + front::kHostNamesComment.size());
  const std::string names = std::string(unit.substr(0, unit.find('\n'))) + ' ';
  constexpr std::string_view kBefore = "identifier \"";
  for (size_t at = log.find(kBefore); at != std::string::npos; at = log.find(kBefore, at)) {
    at += kBefore.size();
    std::string name = log.substr(at, log.find('"', at) - at);
    if (front::IsAmong(name, names)) return name;
  }
  return "";
}

// For errors whose cause lies in what was done to the file before NVRTC saw it.
std::string CompileAdvice(const std::string& log, std::string_view unit) {
  if (log.find("cannot open source file") != std::string::npos) {
    return "\nA header must be in the kernel's own folder, the CUDA toolkit, or a folder that the "
           "task lists under `include`.";
  }
  if (const std::string name = MissingHostName(log, unit); !name.empty()) {
    return fmt::format(
        "\n`{}` is host code, which is left out. If it is for the device, mark it __global__, "
        "__device__ or constexpr.",
        name);
  }
  if (!log.starts_with("__nv_name_map")) return "";
  return "\n__nv_name_map stands for the `kernel` names in the header. Each must name one "
         "__global__ function, with all its template arguments, as in scale<float, 4>.";
}

absl::Status RunNvrtc(const Nvrtc& api, nvrtcProgram program, const proto::LaunchPlan& plan,
                      int compute_capability) {
  const std::vector<std::string> options = NvrtcOptions(api, plan, compute_capability);
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());
  if (result == NVRTC_SUCCESS) return absl::OkStatus();
  std::string log = ProgramPart(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  log.erase(log.find_last_not_of(std::string_view("\n \0", 3)) + 1);
  if (result == NVRTC_ERROR_COMPILATION) {
    return absl::InvalidArgumentError(log + CompileAdvice(log, plan.translation_unit()));
  }
  return absl::InternalError(fmt::format("{}: {}", api.nvrtcGetErrorString(result), log));
}

}  // namespace

absl::StatusOr<int> FindNvrtc(proto::TargetFacts* facts) {
  LR_RETURN_IF_ERROR(TheNvrtc().status());
  const Nvrtc& api = *TheNvrtc();
  AddFact(facts, "NVRTC", fmt::format("{}.{} ({})", api.major, api.minor, api.path));
  AddFact(facts, "headers", api.include.empty() ? "not found; set CUDA_HOME" : api.include);
  return api.major;
}

absl::StatusOr<proto::Binary> CompileCuda(const proto::LaunchPlan& plan, int compute_capability) {
  LR_RETURN_IF_ERROR(TheNvrtc().status());
  const Nvrtc& api = *TheNvrtc();
  const std::map<std::string, std::string> headers = SubstituteHeaders(plan.translation_unit());
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [name, text] : headers) {
    names.push_back(name.c_str());
    texts.push_back(text.c_str());
  }
  nvrtcProgram program = nullptr;
  const nvrtcResult created =
      api.nvrtcCreateProgram(&program, plan.translation_unit().c_str(), "kernel.cu",
                             static_cast<int>(names.size()), texts.data(), names.data());
  if (created != NVRTC_SUCCESS) return absl::InternalError(api.nvrtcGetErrorString(created));
  const absl::Cleanup destroy = [&] { api.nvrtcDestroyProgram(&program); };

  std::set<std::string> kernels;
  for (const proto::Launch& launch : plan.launches()) {
    if (kernels.insert(launch.kernel()).second) {
      api.nvrtcAddNameExpression(program, launch.kernel().c_str());
    }
  }
  LR_RETURN_IF_ERROR(RunNvrtc(api, program, plan, compute_capability));

  proto::Binary binary;
  binary.set_code(ProgramPart(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN));
  for (const std::string& kernel : kernels) {
    const char* symbol = kernel.c_str();
    api.nvrtcGetLoweredName(program, kernel.c_str(), &symbol);
    (*binary.mutable_entries())[kernel].set_symbol(symbol);
  }
  LR_RETURN_IF_ERROR(
      ReadPtx(ProgramPart(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX), plan, binary));
  return binary;
}

}  // namespace landrace
