#include "workers/sandbox/host_paths.h"

#include <fnmatch.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <initializer_list>
#include <set>

#include "workers/sandbox/environment.h"

namespace landrace {
namespace {

namespace fs = std::filesystem;
using NamePatterns = std::initializer_list<const char*>;

HostPaths EntriesMatching(const fs::path& folder, NamePatterns patterns) {
  HostPaths found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    const auto matches = [&](const char* pattern) {
      return fnmatch(pattern, name.c_str(), 0) == 0;
    };
    if (std::any_of(patterns.begin(), patterns.end(), matches)) found.push_back(entry->path());
  }
  return found;
}

fs::path RealPath(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

// Whether reading the folder would give away the user's own files.
bool HoldsUserFiles(const fs::path& folder) {
  const std::string prefix = (RealPath(folder) / "").string();
  std::vector<std::string> places = ListIn("HOME");
  places.emplace_back(".");
  return std::any_of(places.begin(), places.end(), [&](const std::string& place) {
    return (RealPath(place) / "").string().starts_with(prefix);
  });
}

class PathList {
 public:
  void Add(const fs::path& path) {
    std::error_code error;
    if (fs::exists(path, error)) paths_.insert(fs::absolute(path, error));
  }

  void AddMatching(const fs::path& folder, NamePatterns patterns) {
    for (const fs::path& path : EntriesMatching(folder, patterns)) Add(path);
  }

  // A toolkit, a conda environment or the like: only its folders of code.
  void AddPrefix(const fs::path& prefix) {
    if (!prefixes_.insert(RealPath(prefix)).second) return;
    AddMatching(prefix, {"bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "targets",
                         "nvvm", "llvm", "amdgcn", "*-conda-linux-gnu"});
    for (const char* part : {"share/pocl", "share/libdrm", "share/clc", "etc/OpenCL"}) {
      Add(prefix / part);
    }
    // Spack and Nix make a prefix of links to files that lie elsewhere.
    for (const char* link : {"include/cuda_fp16.h", "lib64/libnvrtc.so", "lib/libnvrtc.so"}) {
      const fs::path real = RealPath(prefix / link);
      if (!real.empty()) AddPrefix(real.parent_path().parent_path());
    }
  }

  void AddLibraryFolder(const fs::path& folder) {
    const fs::path real = RealPath(folder);
    if (real.empty()) return;
    if (HoldsUserFiles(real)) return AddMatching(folder, {"*.so", "*.so.*"});
    Add(folder);
    if (real.string().starts_with("/usr/lib")) return;
    // These may be links out of the folder.
    AddMatching(folder, {"libcuda.so*", "libnvrtc*.so*", "libnvidia-*.so*", "libOpenCL.so*"});
    if (real.filename().string().starts_with("lib") && !HoldsUserFiles(real.parent_path())) {
      AddPrefix(real.parent_path());
    }
  }

  // An OpenCL driver, a file that names one, or a folder of such files.
  void AddVendors(const fs::path& path) {
    for (const fs::path& file : EntriesMatching(path, {"*.icd"})) AddVendors(file);
    std::error_code error;
    if (fs::is_directory(path, error)) {
      if (!HoldsUserFiles(path)) Add(path);
    } else if (path.extension() == ".icd") {
      Add(path);
      std::string library;
      std::getline(std::ifstream(path), library);
      if (library.starts_with('/')) AddLibraryFolder(fs::path(library).parent_path());
    } else {
      AddLibraryFolder(path.parent_path());
    }
  }

  HostPaths paths() const { return {paths_.begin(), paths_.end()}; }

 private:
  std::set<fs::path> paths_;
  std::set<fs::path> prefixes_ = {""};
};

void AddSystemPaths(PathList& list) {
  for (const char* prefix : {"/", "/usr", "/usr/local"}) list.AddPrefix(prefix);
  for (const char* path : {"/usr/share", "/sys", "/proc", "/nix/store", "/gnu/store",
                           "/run/opengl-driver", "/run/nvidia/driver/usr"}) {
    list.Add(path);
  }
  list.AddMatching("/etc", {"ld.so.*", "OpenCL", "alternatives", "nvidia", "drirc", "localtime",
                            "*-release", "debian_version", "passwd", "group", "nsswitch.conf"});
  list.AddMatching("/opt", {"rocm*", "amdgpu*", "intel"});
  list.AddLibraryFolder("/usr/local/nvidia/lib64");
}

void AddLoaderPaths(PathList& list) {
  for (const std::string& folder : ListIn("LD_LIBRARY_PATH")) list.AddLibraryFolder(folder);
  HostPaths settings = EntriesMatching("/etc/ld.so.conf.d", {"*.conf"});
  settings.emplace_back("/etc/ld.so.conf");
  for (const fs::path& file : settings) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('/')) list.AddLibraryFolder(line);
    }
  }
  // A build against libraries in an odd place finds the drivers there too.
  std::set<fs::path> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* folders) {
        static_cast<std::set<fs::path>*>(folders)->insert(
            fs::path(library->dlpi_name).parent_path());
        return 0;
      },
      &loaded);
  for (const fs::path& folder : loaded) list.AddLibraryFolder(folder);
}

void AddToolkitPaths(PathList& list) {
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "ROCM_PATH"}) {
    for (const std::string& prefix : ListIn(variable)) list.AddPrefix(prefix);
  }
  for (const std::string& folder : ListIn("PATH")) {
    const fs::path nvcc = RealPath(fs::path(folder) / "nvcc");
    if (nvcc.empty()) continue;
    list.Add(fs::path(folder) / "nvcc");
    list.AddPrefix(nvcc.parent_path().parent_path());
  }
  for (const char* prefix : {"/usr/local/cuda", "/opt/cuda"}) list.AddPrefix(prefix);
  list.AddVendors("/etc/OpenCL/vendors");
  for (const char* variable : {"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"}) {
    for (const std::string& path : ListIn(variable)) list.AddVendors(path);
  }
}

}  // namespace

fs::path RunnerPath() {
  std::error_code error;
  return fs::read_symlink("/proc/self/exe", error).parent_path() / "landrace-runner";
}

HostPaths ReadablePaths() {
  PathList list;
  AddSystemPaths(list);
  AddLoaderPaths(list);
  AddToolkitPaths(list);
  for (const std::string& path : ListIn("LANDRACE_SANDBOX_READ")) list.Add(path);
  return list.paths();
}

HostPaths GpuNodes() {
  return EntriesMatching("/dev", {"nvidia*", "nvmap", "nvhost*", "nvgpu", "dri", "kfd", "dxg",
                                  "accel", "mali*", "kgsl*", "dma_heap"});
}

bool HostHasGpuDriver() {
  std::error_code error;
  return !GpuNodes().empty() || fs::exists("/proc/driver/nvidia", error);
}

std::optional<fs::path> FindCudaTool(const std::string& name) {
  HostPaths folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    for (const std::string& prefix : ListIn(variable)) folders.push_back(fs::path(prefix) / "bin");
  }
  for (const std::string& folder : ListIn("PATH")) folders.emplace_back(folder);
  folders.insert(folders.end(), {"/usr/local/cuda/bin", "/opt/cuda/bin"});
  for (const fs::path& folder : folders) {
    const fs::path tool = RealPath(folder / name);
    std::error_code error;
    if (fs::is_regular_file(tool, error) && access(tool.c_str(), X_OK) == 0) {
      return fs::absolute(folder / name, error);
    }
  }
  return std::nullopt;
}

HostPaths ToolPaths(const fs::path& tool) {
  PathList list;
  list.Add(RunnerPath());
  list.Add(tool);
  // The tool is a script that starts the real one, which lies in one of these.
  const fs::path folder = RealPath(tool).parent_path();
  const fs::path toolkit = folder.parent_path();
  if (!HoldsUserFiles(folder)) list.Add(folder);
  // ncu's script lists the toolkit to find the newest version.
  if (!EntriesMatching(toolkit, {"nsight-compute*"}).empty() && !HoldsUserFiles(toolkit)) {
    list.Add(toolkit);
  }
  for (const fs::path& parent : {toolkit, fs::path("/opt/nvidia"), fs::path("/opt")}) {
    list.AddMatching(parent, {"nsight*", "compute-sanitizer"});
  }
  return list.paths();
}

}  // namespace landrace
