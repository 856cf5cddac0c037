#include "tests/generator/agreement.h"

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
#include "tests/workers/device_testing.h"

namespace landrace {
namespace {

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

}  // namespace

int Setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

std::mt19937_64 RandomFor(const std::string& name) {
  return std::mt19937_64(std::hash<std::string>()(name) + Setting("LANDRACE_TEST_SEED", 0));
}

proto::Kernel AsKernel(const Generated& generated, proto::Target target) {
  proto::Kernel kernel;
  kernel.set_target(target);
  kernel.set_source(generated.source);
  return kernel;
}

void ExpectAgreement(const Case& example, const Task& task, proto::Target target,
                     const std::vector<Generated>& programs, double floor) {
  std::mt19937_64 random = RandomFor(example.name);
  const std::vector<HostTensor> inputs = DrawInputs(task, example.values, random);
  const std::vector<HostTensor> expected = Interpret(task, inputs);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < programs.size(); i = next++) {
      const auto actual = RunKernel(task, AsKernel(programs[i], target), inputs);
      std::string fault = actual.ok() ? "" : actual.status().ToString();
      // Such terms have 16 bits, and are held to the bound that the oracle sets for f32.
      const bool split = programs[i].summary.find("split_bf16") != std::string::npos;
      const double least_bound = std::max(example.bound, split ? 1e-4 : 0);
      for (size_t k = 0; fault.empty() && k < expected.size(); ++k) {
        fault = Disagreement(expected[k], (*actual)[k],
                             std::max(least_bound, BoundFor(task.outputs[k].type.dtype)), floor);
        if (!fault.empty()) fault.insert(0, task.outputs[k].name + ": ");
      }
      EXPECT_EQ(fault, "") << example.Text() << programs[i].summary << "\n"
                           << (Setting("LANDRACE_TEST_SOURCE", 0) ? programs[i].source : "");
    }
  };
  std::vector<std::jthread> threads(target == proto::TARGET_CUDA ? 4 : 1);
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

}  // namespace landrace
