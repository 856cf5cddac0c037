// Generated programs against the interpreter. LANDRACE_TEST_ROUNDS sets how many random genomes
// each case gets, and LANDRACE_TEST_SEED which ones.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <thread>

#include "task/interpreter.h"
#include "task/kernel_file.h"
#include "task/task_proto.h"
#include "tests/generator/cases.h"
#include "tests/workers/device_testing.h"

namespace landrace {
namespace {

int Setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

std::mt19937_64 RandomFor(const std::string& name) {
  return std::mt19937_64(std::hash<std::string>()(name) + Setting("LANDRACE_TEST_SEED", 0));
}

std::vector<double> DrawReals(int64_t count, Inputs kind, std::mt19937_64& random) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::normal_distribution<double> normal(kind == Inputs::kOffset ? 1000 : 0, 1);
  std::vector<double> reals(count);
  for (double& real : reals)
    real = kind == Inputs::kNonFinite ? std::round(normal(random)) : normal(random);
  if (kind == Inputs::kMasked) {
    // The first rows are masked whole, and so are stretches of others.
    std::fill_n(reals.begin(), count * 2 / 5, -kInfinity);
    for (int64_t i = 0; i < count; i += 1 + static_cast<int64_t>(random() % 5))
      reals[i] = -kInfinity;
  }
  for (int i = 0; i < 30 && kind == Inputs::kNonFinite; ++i) {
    reals[random() % count] = std::array{kInfinity, -kInfinity, std::nan("")}[i % 3];
  }
  return reals;
}

std::vector<HostTensor> DrawInputs(const Task& task, Inputs kind, std::mt19937_64& random) {
  std::vector<HostTensor> tensors;
  for (const TaskInput& input : task.inputs) {
    HostTensor tensor{input.type};
    if (IsFloat(input.type.dtype)) {
      tensor.reals = input.value ? std::vector{std::get<double>(*input.value)}
                                 : DrawReals(input.type.elements(), kind, random);
      for (double& real : tensor.reals) real = RoundTo(input.type.dtype, real);
    } else {
      std::uniform_int_distribution<int64_t> uniform(
          input.range ? std::get<int64_t>(input.range->first) : 0,
          input.range ? std::get<int64_t>(input.range->second) : 1);
      for (int64_t i = 0; i < input.type.elements(); ++i) {
        tensor.integers.push_back(input.special && i % 4 == 1 ? std::get<int64_t>(*input.special)
                                                              : uniform(random));
      }
    }
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

// Empty if every element is within `bound` of its own size plus the tensor's typical size.
std::string Disagreement(const HostTensor& expected, const HostTensor& actual, double bound,
                         double floor) {
  if (expected.integers != actual.integers) {
    const auto [want, got] =
        std::mismatch(expected.integers.begin(), expected.integers.end(), actual.integers.begin());
    return fmt::format("element {} is {}, not {}", want - expected.integers.begin(), *got, *want);
  }
  double squares = 0;
  for (double real : expected.reals) squares += std::isfinite(real) ? real * real : 0;
  const double typical =
      floor + std::sqrt(squares / static_cast<double>(std::max<size_t>(1, expected.reals.size())));
  for (size_t i = 0; i < expected.reals.size(); ++i) {
    const double want = expected.reals[i];
    const double got = actual.reals[i];
    const bool agrees = std::isfinite(want)
                            ? std::abs(got - want) <= bound * (std::abs(want) + typical)
                            : got == want || (std::isnan(want) && std::isnan(got));
    if (!agrees) return fmt::format("element {} is {}, not {}", i, got, want);
  }
  return "";
}

double BoundFor(DType dtype) {
  switch (dtype) {
    case DType::kF64:
      return 1e-12;
    case DType::kF16:
      return 6e-4;
    case DType::kBF16:
      return 4.1e-3;
    default:
      return 3e-5;
  }
}

proto::Kernel AsKernel(const Generated& generated, proto::Target target) {
  proto::Kernel kernel;
  kernel.set_target(target);
  kernel.set_source(generated.source);
  return kernel;
}

// `floor` is added to the scale of errors, for graphs whose results may cancel to nothing.
void ExpectAgreement(const Case& example, const Task& task, proto::Target target,
                     const std::vector<Generated>& programs, double floor = 0) {
  std::mt19937_64 random = RandomFor(example.name);
  const std::vector<HostTensor> inputs = DrawInputs(task, example.values, random);
  const std::vector<HostTensor> expected = Interpret(task, inputs);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < programs.size(); i = next++) {
      const auto actual = RunKernel(task, AsKernel(programs[i], target), inputs);
      std::string fault = actual.ok() ? "" : actual.status().ToString();
      for (size_t k = 0; fault.empty() && k < expected.size(); ++k) {
        fault =
            Disagreement(expected[k], (*actual)[k], BoundFor(task.outputs[k].type.dtype), floor);
        if (!fault.empty()) fault.insert(0, task.outputs[k].name + ": ");
      }
      EXPECT_EQ(fault, "") << example.Text() << programs[i].summary << "\n"
                           << (Setting("LANDRACE_TEST_SOURCE", 0) ? programs[i].source : "");
    }
  };
  std::vector<std::jthread> threads(target == proto::TARGET_CUDA ? 4 : 1);
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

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
