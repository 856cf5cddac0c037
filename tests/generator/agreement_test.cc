// The Map and Fold families against the interpreter.
#include "tests/generator/agreement.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "task/kernels/kernel_file.h"
#include "task/task_proto.h"
#include "tests/workers/device_testing.h"

namespace landrace {
namespace {

class Agreement : public testing::TestWithParam<std::tuple<proto::Target, size_t>> {
 protected:
  void SetUp() override {
    device_ = TestDevice(target());
    if (!device_) GTEST_SKIP() << "no " << proto::Target_Name(target()) << " device";
  }
  static proto::Target target() { return std::get<0>(GetParam()); }
  static size_t number() { return std::get<1>(GetParam()); }
  // PoCL compiles some ten times more slowly than NVRTC.
  static int rounds() {
    return Setting("LANDRACE_TEST_ROUNDS", target() == proto::TARGET_CUDA ? 12 : 1);
  }

  const proto::Device* device_ = nullptr;
};

using CaseAgreement = Agreement;
using GraphAgreement = Agreement;
using RunTimeAgreement = Agreement;

TEST_P(CaseAgreement, EveryScheduleComputesWhatTheInterpreterDoes) {
  const Case& example = Cases()[number()];
  const Task task = example.Parse();
  std::mt19937_64 random = RandomFor(example.name);
  std::vector<Generated> programs = {Generate(task, *device_, {}).value()};
  if (rounds() > 1 || number() % 5 == 0) {
    programs.push_back(Generate(task, *device_, PlainGenome(task, *device_)).value());
  }
  for (int i = 0; i < rounds(); ++i) {
    // PoCL also runs the schedules meant for other vendors' GPUs.
    const bool as_gpu = device_->is_cpu() && i % 2 == 0;
    programs.push_back(RandomProgram(task, as_gpu ? FakeOpenClGpu() : *device_, random));
  }
  ExpectAgreement(example, task, target(), programs);
}

TEST_P(GraphAgreement, RandomGraphsComputeWhatTheInterpreterDoes) {
  std::mt19937_64 random = RandomFor(std::to_string(number()));
  for (int i = 0; i < rounds(); ++i) {
    const Case example = RandomCase(random);
    const Task task = example.Parse();
    ExpectAgreement(example, task, target(), {RandomProgram(task, *device_, random)}, 1);
  }
}

TEST_P(RunTimeAgreement, OneProgramServesEverySize) {
  const Case& example = RunTimeCases()[number()];
  const Task task = example.Parse();
  std::mt19937_64 random = RandomFor(example.name);
  std::vector<Generated> programs = {
      Generate(task, device_->is_cpu() ? FakeOpenClGpu() : *device_, {}).value()};
  if (rounds() > 1)
    programs.push_back(Generate(task, *device_, PlainGenome(task, *device_)).value());
  for (int i = 1; i < rounds(); ++i) {
    programs.push_back(
        RandomProgram(task, device_->is_cpu() && i % 2 == 0 ? FakeOpenClGpu() : *device_, random));
  }
  for (const proto::Task& other : task.run_time->other_sizes()) {
    SCOPED_TRACE(other.dims(0).ShortDebugString());
    ExpectAgreement(example, FromProto(other).value(), target(), programs);
  }
}

std::string TargetName(const Agreement::ParamType& param) {
  return std::get<0>(param) == proto::TARGET_CUDA ? "Cuda_" : "OpenCl_";
}

INSTANTIATE_TEST_SUITE_P(Generator, CaseAgreement,
                         testing::Combine(testing::Values(proto::TARGET_CUDA, proto::TARGET_OPENCL),
                                          testing::Range<size_t>(0, Cases().size())),
                         [](const auto& info) {
                           return TargetName(info.param) + Cases()[std::get<1>(info.param)].name;
                         });
INSTANTIATE_TEST_SUITE_P(Generator, RunTimeAgreement,
                         testing::Combine(testing::Values(proto::TARGET_CUDA, proto::TARGET_OPENCL),
                                          testing::Range<size_t>(0, RunTimeCases().size())),
                         [](const auto& info) {
                           return TargetName(info.param) +
                                  RunTimeCases()[std::get<1>(info.param)].name;
                         });
INSTANTIATE_TEST_SUITE_P(Generator, GraphAgreement,
                         testing::Combine(testing::Values(proto::TARGET_CUDA, proto::TARGET_OPENCL),
                                          testing::Range<size_t>(0, 16)),
                         [](const auto& info) {
                           return TargetName(info.param) + std::to_string(std::get<1>(info.param));
                         });

// Random genomes seldom reach these. Each is compiled, and run where there is a Hopper card.
TEST(GeneratedCuda, TheDeepestSchedulesAgreeToo) {
  const proto::Device* card = TestDevice(proto::TARGET_CUDA);
  const bool runs = card && card->max_cluster_size() >= 8;
  const std::vector<std::tuple<std::string, Genome, std::string>> schedules = {
      {"softmax_many_long",
       {{"y.residency", "shared"}, {"y.cluster", "4"}, {"y.turns", "4"}},
       "4 rows in turn"},
      {"softmax_many_long",
       {{"y.residency", "shared"},
        {"y.lanes", "64"},
        {"y.rows", "2"},
        {"y.turns", "2"},
        {"y.statistics", "online"}},
       "2 rows in turn"},
      {"softmax_columns",
       {{"y.residency", "shared"},
        {"y.vector", "1"},
        {"y.cluster", "2"},
        {"y.rows", "8"},
        {"y.lanes", "32"}},
       "cluster of 2"},
      {"softmax_long", {{"y.residency", "registers"}, {"y.cluster", "16"}}, "cluster of"},
      {"cumsum_long",
       {{"y.carry", "chained"}, {"y.lanes", "32"}, {"y.rows", "1"}, {"y.steps", "1"}},
       "chain of"},
      {"transpose_odd", {{"y.form", "tiles"}, {"y.staging", "shared"}}, "turned in shared memory"}};
  for (const auto& [name, genome, phrase] : schedules) {
    const Case& example = CaseNamed(name);
    const Task task = example.Parse();
    const proto::Device device = runs ? *card : FakeCudaDevice(90);
    const Generated generated = Generate(task, device, genome).value();
    EXPECT_NE(generated.summary.find(phrase), std::string::npos) << generated.summary;
    const absl::Status compiled = CompileForCuda(
        ResolveKernel(AsKernel(generated, device.target()), task, device).value(), 90);
    if (absl::IsNotFound(compiled)) GTEST_SKIP() << compiled;
    EXPECT_TRUE(compiled.ok()) << generated.summary << "\n" << compiled;
    if (runs) ExpectAgreement(example, task, proto::TARGET_CUDA, {generated});
  }
  if (!runs) GTEST_SKIP() << "compiled, but there is no device with clusters to run on";
}

TEST(Rewrites, JoinedLinesGiveTheSameColumns) {
  if (TestDevice(proto::TARGET_OPENCL) == nullptr) GTEST_SKIP() << "no OpenCL device";
  const Case& example = CaseNamed("odd_columns");
  const Task task = example.Parse();
  Genome joined;
  const Generated apart = Generate(task, FakeOpenClGpu(), {}).value();
  for (const Gene& gene : apart.genes) {
    if (gene.name.ends_with(".join")) joined[gene.name] = gene.values.back();
  }
  ASSERT_EQ(joined.size(), 2);
  ExpectAgreement(example, task, proto::TARGET_OPENCL,
                  {Generate(task, FakeOpenClGpu(), joined).value()});
}

TEST(Partition, AMapAsTheLastPassGivesTheSameRows) {
  if (TestDevice(proto::TARGET_OPENCL) == nullptr) GTEST_SKIP() << "no OpenCL device";
  proto::Device cramped = FakeOpenClGpu();
  cramped.set_max_shared_per_block(8192);
  for (const char* name : {"batchnorm", "groupnorm", "softmax_in_place"}) {
    const Task task = CaseNamed(name).Parse();
    const Generated mapped = Generate(task, cramped, {{"program.last_pass", "map"}}).value();
    EXPECT_EQ(mapped.genome.at("program.last_pass"), "map") << name;
    ExpectAgreement(CaseNamed(name), task, proto::TARGET_OPENCL, {mapped});
  }
}

TEST(GeneratedCuda, CompilesWithoutADevice) {
  for (const Case& example : Cases()) {
    const Task task = example.Parse();
    std::mt19937_64 random = RandomFor(example.name);
    for (int i = 0; i < Setting("LANDRACE_TEST_ROUNDS", 3); ++i) {
      const proto::Device device = FakeCudaDevice(i == 2 ? 75 : 90);
      const Generated generated =
          i == 0 ? Generate(task, device, {}).value() : RandomProgram(task, device, random);
      const auto plan = ResolveKernel(AsKernel(generated, proto::TARGET_CUDA), task, device);
      ASSERT_TRUE(plan.ok()) << plan.status() << "\n" << generated.source;
      const absl::Status compiled = CompileForCuda(*plan, device.compute_capability());
      if (absl::IsNotFound(compiled)) GTEST_SKIP() << compiled;
      EXPECT_TRUE(compiled.ok()) << example.name << ": " << generated.summary << "\n" << compiled;
    }
  }
}

}  // namespace
}  // namespace landrace
