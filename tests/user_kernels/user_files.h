// Takes a kernel file that a test has written from its folder to a compiler.
#pragma once

#include <string>

#include "task/kernels/kernel_file.h"
#include "tests/task/scratch_folder.h"
#include "tests/workers/on_each_target.h"
#include "workers/cuda/compiler.h"
#include "workers/device/device.h"
#include "workers/targets/targets.h"

namespace landrace {

class UserFiles : public ScratchFolder {
 public:
  explicit UserFiles(proto::Target target = proto::TARGET_CUDA) : target_(target) {}

  // CUDA needs NVRTC, but no GPU.
  bool CanCompile() const {
    return cuda() ? FindNvrtc(nullptr).ok() : TestDevice(target_) != nullptr;
  }
  bool cuda() const { return target_ == proto::TARGET_CUDA; }

  // The file is src/k.cu or src/k.cl. `code` is as for PortableKernel, and starts on line 2.
  absl::StatusOr<proto::LaunchPlan> Resolve(const std::string& code) const {
    const std::string keys =
        fmt::format("{}launch: {{kernel: '{}', grid: 1, block: 1, args: [y]}}", header, kernel);
    const auto file =
        Write(cuda() ? "src/k.cu" : "src/k.cl", PortableKernel(target_, keys, code).source());
    LR_ASSIGN_OR_RETURN(proto::Kernel loaded, LoadKernel(file));
    loaded.set_file_name(file.filename());
    const std::string text = "inputs: {x: f32[4]}\ncompute: y = x\noutputs: y\n" + task_keys;
    LR_ASSIGN_OR_RETURN(const Task task, LoadTask(Write("task.yaml", text)));
    proto::Device device = FakeHopper();
    device.set_target(target_);
    return ResolveKernel(loaded, task, device);
  }

  absl::StatusOr<proto::Binary> Build(const std::string& code) const {
    LR_ASSIGN_OR_RETURN(const proto::LaunchPlan plan, Resolve(code));
    return Compile(plan, 90);
  }
  std::string Outcome(const std::string& code) const { return Build(code).status().ToString(); }

  std::string kernel = "k";
  std::string header;  // More keys, each followed by a comma.
  std::string task_keys;

 private:
  proto::Target target_;
};

class WithEachCompiler : public testing::TestWithParam<proto::Target> {
 protected:
  void SetUp() override {
    if (!files_.CanCompile()) GTEST_SKIP() << "no compiler for this target";
  }

  UserFiles files_{GetParam()};
};

class WithNvrtc : public testing::Test {
 protected:
  void SetUp() override {
    if (!files_.CanCompile()) GTEST_SKIP() << "no NVRTC";
  }

  UserFiles files_;
};

// Makes a fact that only the compiler can check.
inline constexpr const char* kHoldsMacro =
    "#define HOLDS(name, fact) typedef char name[(fact) ? 1 : -1]\n";

}  // namespace landrace
