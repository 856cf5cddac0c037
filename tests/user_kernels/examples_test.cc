// A reference is its task's truth, so nothing else checks that the examples' are right.

#include "task/user_kernels.h"
#include "tests/user_kernels/user_files.h"

namespace landrace {
namespace {

std::vector<HostTensor> ExampleInputs(const Task& task) {
  std::vector<HostTensor> inputs;
  for (const TaskInput& input : task.inputs) {
    HostTensor& tensor = inputs.emplace_back(input.data ? Decode(input.type, *input.data)
                                                        : HostTensor{.type = input.type});
    for (int64_t i = 0; !input.data && i < input.type.elements(); ++i) {
      tensor.reals.push_back(static_cast<double>((i * 37 + 3) % 64 - 30) / 16);
    }
  }
  return inputs;
}

class Examples : public WithEachCompiler {
 protected:
  // The inputs are small multiples of 1/16, so every order of summing is exact.
  void ExpectOutput(const Task& task, const DimOverrides& tuned,
                    const std::vector<double>& expected) const {
    proto::Kernel kernel = ReferenceFor(task, GetParam()).value();
    for (const DimOverrides& params : {DimOverrides(), tuned}) {
      kernel.mutable_params()->insert(params.begin(), params.end());
      if (TestDevice(GetParam()) == nullptr) {
        ASSERT_OK(CompileForCuda(Must(ResolveKernel(kernel, task, FakeHopper())), 90));
      } else {
        EXPECT_EQ(Must(RunKernel(task, kernel, ExampleInputs(task)))[0].reals, expected);
      }
    }
    if (TestDevice(GetParam()) == nullptr) GTEST_SKIP() << "compiled, but there is no GPU";
  }
};
INSTANTIATE_ON_EACH_TARGET(Examples);

TEST_P(Examples, SparseProductIsRight) {
  const Task task = Must(LoadTask("configs/examples/spmv.yaml"));
  const std::vector<HostTensor> in = ExampleInputs(task);
  std::vector<double> y(task.dims.at("rows"));
  for (size_t row = 0; row < y.size(); ++row) {
    for (int64_t k = in[0].integers[row]; k < in[0].integers[row + 1]; ++k) {
      y[row] += in[2].reals[k] * in[3].reals[in[1].integers[k]];
    }
  }
  ExpectOutput(task,
               files_.cuda() ? DimOverrides{{"BLOCK", 512}, {"LANES", 4}, {"UNROLL", 2}}
                             : DimOverrides{{"GROUP", 16}, {"LANES", 1}, {"PASSES", 4}},
               y);
}

TEST_P(Examples, StencilIsRight) {
  const Task task =
      Must(LoadTask("configs/examples/stencil.yaml", {{"nx", 21}, {"ny", 5}, {"nz", 11}}));
  const std::vector<HostTensor> in = ExampleInputs(task);
  const std::vector<double>& u = in[0].reals;
  std::vector<double> next = u;
  for (int at = 0; at < std::ssize(u); ++at) {
    if (at % 21 % 20 == 0 || at / 21 % 5 % 4 == 0 || at / 105 % 10 == 0) continue;
    for (int step : {1, 21, 105}) {
      next[at] += in[1].reals[0] * (u[at - step] + u[at + step] - 2 * u[at]);
    }
  }
  ExpectOutput(task, {{files_.cuda() ? "BLOCK_X" : "GROUP_X", 32}, {"DEPTH", 4}}, next);
}

}  // namespace
}  // namespace landrace
