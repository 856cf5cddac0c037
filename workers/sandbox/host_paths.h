// Where this host keeps what drivers, compilers and NVIDIA's tools need.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace landrace {

using HostPaths = std::vector<std::filesystem::path>;

std::filesystem::path RunnerPath();  // Beside this process's executable.

// Programs, libraries, headers and drivers' settings, and the paths in LANDRACE_SANDBOX_READ.
// Nothing else holds the home folder or the working folder. All of them exist.
HostPaths ReadablePaths();

// The device nodes of this host's GPUs.
HostPaths GpuNodes();
// Whether a GPU's driver is loaded, even if it has made no device nodes yet.
bool HostHasGpuDriver();

// "ncu" or "compute-sanitizer", from CUDA_HOME, CUDA_PATH, PATH or the usual toolkits.
std::optional<std::filesystem::path> FindCudaTool(const std::string& name);
// What such a tool, and the runner that it starts, read besides ReadablePaths.
HostPaths ToolPaths(const std::filesystem::path& tool);

}  // namespace landrace
