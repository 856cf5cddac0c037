#include "prompts/device_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "prompts/texts.h"

namespace landrace {

std::string DeviceInPrompt(const proto::Device& device) {
  const bool cuda = device.target() == proto::TARGET_CUDA;
  const int capability = device.compute_capability();
  std::string text = fmt::format("# The device\n\n{}: ", OneLine(device.name(), 100));
  if (cuda) {
    text += fmt::format("compute capability {}.{}, compiled for sm_{}{}.\n", capability / 10,
                        capability % 10, capability, capability == 90 ? "a" : "");
  } else {
    text += fmt::format("a {}, through OpenCL.\n", device.is_cpu() ? "CPU" : "GPU");
  }
  text += fmt::format("- `SM_COUNT` = {} {}\n", device.sm_count(), cuda ? "SMs" : "compute units");
  text += fmt::format("- A {} has up to {} {} and {} of {} memory\n", cuda ? "block" : "work-group",
                      device.max_threads_per_block(), cuda ? "threads" : "work-items",
                      BytesInPrompt(device.max_shared_per_block()), cuda ? "shared" : "local");
  if (cuda && device.max_threads_per_sm() > 0) {
    text += fmt::format("- An SM holds {} threads, 65,536 registers and {} of shared memory\n",
                        device.max_threads_per_sm(), BytesInPrompt(device.shared_per_sm()));
  }
  if (device.max_cluster_size() > 1) {
    text += fmt::format("- A cluster has up to {} blocks\n", device.max_cluster_size());
  }
  if (device.l2_bytes() > 0) {
    text += fmt::format("- Last-level cache: {}\n", BytesInPrompt(device.l2_bytes()));
  }
  const proto::Ceilings& ceilings = device.ceilings();
  if (ceilings.copy_bytes_per_second() > 0) {
    text += fmt::format(
        "- Measured: copies at {:.0f} GB/s (read plus written), reads at {:.0f} GB/s, {:.0f} "
        "GFLOP/s in f32 and {:.0f} in f64{}; an empty launch takes {}\n",
        ceilings.copy_bytes_per_second() / 1e9, ceilings.read_bytes_per_second() / 1e9,
        ceilings.f32_flops_per_second() / 1e9, ceilings.f64_flops_per_second() / 1e9,
        cuda ? " without tensor cores" : "", TimeInPrompt(ceilings.launch_ms()));
  }
  text.pop_back();
  return text;
}

std::vector<std::string> AdviceTextNames(const proto::Device& device, const Task& task) {
  if (device.target() != proto::TARGET_CUDA) return {device.is_cpu() ? "opencl_cpu" : "opencl_gpu"};
  const int capability = device.compute_capability();
  // What a reference computes is not known, but tensor cores need 16-bit or TF32 operands.
  const bool narrow = std::any_of(task.inputs.begin(), task.inputs.end(),
                                  [](const TaskInput& in) { return IsHalfWidth(in.type.dtype); });
  const bool products = std::any_of(task.graph.begin(), task.graph.end(), [&](const Node& node) {
    return node.as<Contract>() != nullptr && (narrow || node.as<Contract>()->allow_tf32);
  });
  const bool tensor_cores = capability >= 80 && (task.has_graph() ? products : narrow);
  std::vector<std::string> names = {"cuda"};
  if (tensor_cores) names.emplace_back("cuda_mma");
  if (capability >= 80) names.emplace_back("cuda_ampere");
  if (capability >= 90) names.emplace_back("cuda_hopper");
  if (tensor_cores && capability == 90) names.emplace_back("cuda_wgmma");
  return names;
}

std::string FenceLanguage(proto::Target target) {
  return target == proto::TARGET_CUDA ? "cuda" : "opencl";
}

std::string BytesInPrompt(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (bytes < 2048) return fmt::format("{} bytes", bytes);
  if (bytes < (1 << 20)) return fmt::format("{:.4g} KiB", size / 1024);
  return fmt::format("{:.1f} MiB", size / (1 << 20));
}

std::string TimeInPrompt(double ms) {
  return ms < 1 ? fmt::format("{:.4g} us", 1e3 * ms) : fmt::format("{:.4g} ms", ms);
}

}  // namespace landrace
