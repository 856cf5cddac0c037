#include "workers/peers/peers.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "exporters/torch.h"
#include "task/source_text.h"
#include "workers/python/embedded_python.h"
#include "workers/sandbox/environment.h"

namespace landrace {
namespace {

// torch.compile takes a minute or more for a large module on a cold cache.
constexpr std::chrono::minutes kPeersDeadline(10);

// What Python, PyTorch and its compilers read.
constexpr std::array kPeerVariables = {"HOME",         "USER",        "LOGNAME",       "LANG",
                                       "TMPDIR",       "CC",          "CXX",           "CPATH",
                                       "LIBRARY_PATH", "VIRTUAL_ENV", "XDG_CACHE_HOME"};
constexpr std::array kPeerPrefixes = {"PYTHON", "PYENV",   "PYTORCH_", "TORCH", "TRITON_", "CUBLAS",
                                      "CUDNN_", "NVIDIA_", "OMP_",     "MKL_",  "LC_"};

Environment PeerEnvironment() {
  const Environment whole = WholeEnvironment();
  Environment kept = WithoutSecrets(whole);
  for (const auto& variable : whole) {
    const std::string& name = variable.first;
    const bool known =
        std::find(kPeerVariables.begin(), kPeerVariables.end(), name) != kPeerVariables.end() ||
        std::any_of(kPeerPrefixes.begin(), kPeerPrefixes.end(),
                    [&](const char* prefix) { return name.starts_with(prefix); });
    if (known) kept.insert(variable);
  }
  // One module has few kernels, and a pool of compilers takes longer to start than it saves.
  kept.emplace("TORCHINDUCTOR_COMPILE_THREADS", "1");
  return kept;
}

proto::Result NotCompared(const std::string& reason) {
  proto::Result result;
  result.set_reason(front::AsUtf8(reason));
  return result;
}

absl::Status WritePeerFiles(const std::filesystem::path& folder, const ExportedTask& winner) {
  LR_ASSIGN_OR_RETURN(const std::string exported, ExportTorch({winner}));
  const proto::Module& module = *winner.task.module;
  for (const auto& [name, text] :
       {std::pair{"exported.py", &exported}, std::pair{"manifest.json", &module.manifest()},
        std::pair{"program", &module.program()}}) {
    if ((std::ofstream(folder / name, std::ios::binary) << *text).flush()) continue;
    return absl::UnavailableError("cannot write to " + folder.string());
  }
  return absl::OkStatus();
}

// Python writes the result anew after each step, so what it had done survives a later failure.
proto::Result ReadPeerResult(const std::filesystem::path& folder, const absl::Status& ending) {
  std::ostringstream text;
  text << std::ifstream(folder / "result.json").rdbuf();
  proto::Result result;
  const std::string failure = front::AsUtf8(std::string(ending.message()));
  if (!google::protobuf::util::JsonStringToMessage(text.str(), &result).ok()) {
    return NotCompared(ending.ok() ? "Python left no result" : failure);
  }
  if (ending.ok() || result.verdict() != proto::VERDICT_CORRECT) return result;
  if (result.peers().empty()) {
    result.set_reason(failure);
  } else {
    result.add_notes("torch.compile was not timed: " + failure);
  }
  return result;
}

}  // namespace

absl::StatusOr<proto::Result> MeetPeers(const Task& task, const proto::LaunchPlan& plan,
                                        const proto::Device& device, uint64_t seed,
                                        const ShouldStop& stop) {
  const char* setting = std::getenv("LANDRACE_PEERS");
  const std::string wanted = setting == nullptr || *setting == '\0' ? "all" : setting;
  if (wanted != "all" && wanted != "eager") {
    return NotCompared(fmt::format("the worker has LANDRACE_PEERS={}", wanted));
  }
  if (!task.module) return NotCompared("the task has no PyTorch module");
  const absl::StatusOr<EmbeddedPython> python = EmbeddedPython::Unpack();
  absl::Status status = python.status();
  if (status.ok()) status = WritePeerFiles(python->folder(), {task, plan, device, ""});
  if (!status.ok()) return NotCompared(std::string(status.message()));

  const bool cuda = device.target() == proto::TARGET_CUDA;
  const int64_t size = task.run_time ? task.dims.at(task.run_time->name()) : 0;
  PythonCall call{.module = "landrace.peers",
                  .arguments = {python->folder(), fmt::format("--seed={}", seed),
                                fmt::format("--size={}", size),
                                // A GPU behind OpenCL has no PyTorch to be timed against.
                                "--peers=" + (cuda || device.is_cpu() ? wanted : "none"),
                                "--card=" + (cuda ? device.card() : "")},
                  .environment = PeerEnvironment(),
                  .limit = kPeersDeadline,
                  .cancelled = stop};
  call.inherits_environment = false;
  status = python->Run(call);
  if (absl::IsCancelled(status)) return status;
  return ReadPeerResult(python->folder(), status);
}

}  // namespace landrace
