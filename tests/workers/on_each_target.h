// What tests need to hold one contract over both targets.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "task/files/task_file.h"
#include "tests/fake_devices.h"
#include "tests/workers/device_testing.h"

#define ASSERT_OK(expression)                  \
  do {                                         \
    const absl::Status checked = (expression); \
    ASSERT_TRUE(checked.ok()) << checked;      \
  } while (false)

#define INSTANTIATE_ON_EACH_TARGET(suite)                                     \
  INSTANTIATE_TEST_SUITE_P(                                                   \
      Each, suite, testing::Values(proto::TARGET_CUDA, proto::TARGET_OPENCL), \
      [](const auto& test) { return test.param == proto::TARGET_CUDA ? "Cuda" : "OpenCl"; })

namespace landrace {

class OnEachTarget : public testing::TestWithParam<proto::Target> {
 protected:
  void SetUp() override {
    if (TestDevice(GetParam()) == nullptr) GTEST_SKIP() << "no device for this target";
  }
  static bool OnCuda() { return GetParam() == proto::TARGET_CUDA; }
};

// An error ends the test.
template <typename Value>
Value Must(absl::StatusOr<Value> value) {
  if (!value.ok()) throw std::runtime_error(value.status().ToString());
  return *std::move(value);
}

inline Task TaskOf(const std::string& inputs, const std::string& compute,
                   const std::string& rest = "outputs: [y]") {
  std::string text = "name: test\ninputs: {" + inputs + "}\ncompute: |\n  ";
  for (char c : compute) text += c == ';' ? "\n " : std::string(1, c);
  return Must(ParseTask(text + "\n" + rest + "\n", "test.yaml"));
}

// The header is the file's first line, and the code starts on its second. KERNEL, GLOBAL, FUNCTION
// and THREAD spell what the targets spell differently.
inline proto::Kernel PortableKernel(proto::Target target, const std::string& header,
                                    std::string code) {
  const bool cuda = target == proto::TARGET_CUDA;
  const std::map<std::string, std::string> words = {
      {"KERNEL", cuda ? "extern \"C\" __global__ void" : "kernel void"},
      {"GLOBAL", cuda ? "" : "global"},
      {"FUNCTION", cuda ? "__device__" : "static"},
      {"THREAD", cuda ? "(int)(blockIdx.x * blockDim.x + threadIdx.x)" : "(int)get_global_id(0)"}};
  for (const auto& [word, spelling] : words) {
    for (size_t at = code.find(word); at != std::string::npos; at = code.find(word, at)) {
      code.replace(at, word.size(), spelling);
    }
  }
  proto::Kernel kernel;
  kernel.set_target(target);
  kernel.set_file_name(cuda ? "test.cu" : "test.cl");
  kernel.set_source(fmt::format("/* landrace {{{}}} */\n{}\n", header, code));
  return kernel;
}

inline std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

}  // namespace landrace
