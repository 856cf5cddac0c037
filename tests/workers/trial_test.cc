// What a trial does around a kernel's runs, seen from the device.
#include <cstring>
#include <numeric>

#include "tests/workers/forwarding_device.h"
#include "tests/workers/trial_testing.h"

namespace landrace {
namespace {

using testing::Contains;
using testing::HasSubstr;

// Knows every allocation, and calls `hook` in place of each launch of the way that it watches.
class FakeWatchedDevice : public ForwardingDevice {
 public:
  using Arguments = std::vector<LaunchArgument>;
  using ForwardingDevice::ForwardingDevice;

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes) override {
    LR_ASSIGN_OR_RETURN(auto buffer, ForwardingDevice::Allocate(bytes));
    // New memory may hold what an earlier trial left.
    allocations.push_back({buffer.get(), 0, std::min<int64_t>(bytes, 1 << 20)});
    LR_RETURN_IF_ERROR(Fill(allocations.back(), 0));
    return buffer;
  }
  absl::StatusOr<std::unique_ptr<Module>> Load(const proto::Binary& binary) override {
    LR_ASSIGN_OR_RETURN(auto module, ForwardingDevice::Load(binary));
    return std::make_unique<WatchedModule>(*this, std::move(module));
  }

  std::vector<Span> allocations;  // Their first MiB.
  int watched_way = 1;
  std::function<void(const Arguments&, const std::function<void()>& launch)> hook;

 private:
  class WatchedModule : public ForwardingModule {
   public:
    WatchedModule(FakeWatchedDevice& device, std::unique_ptr<Module> real)
        : ForwardingModule(std::move(real)), device_(device) {}
    absl::Status Launch(const proto::Launch& launch, const Arguments& arguments) override {
      if (!device_.hook || launch.kernel() != "k" ||
          std::get<std::string>(arguments.back()) != BytesOf(device_.watched_way)) {
        return ForwardingModule::Launch(launch, arguments);
      }
      absl::Status status;
      device_.hook(arguments, [&] { status = ForwardingModule::Launch(launch, arguments); });
      return status;
    }

   private:
    FakeWatchedDevice& device_;
  };
};

class TrialTest : public InProcessTrial {
 protected:
  void TearDown() override {
    trial_.reset();
    kernels_.reset();
  }
  Device& device() override {
    if (!watched_) watched_.emplace(InProcessTrial::device());
    return *watched_;
  }
  std::string Contents(const LaunchArgument& tensor) {
    return Must(device().Read(std::get<Span>(tensor)));
  }

  // In f64 and in order, the kernel's sums are the oracle's to the last bit.
  void BeginRowSums(const std::vector<double>& file = {}) {
    Task task = TaskOf("x: 'f64[4, 6]'", "y = sum(x, 1)");
    if (!file.empty())
      task.inputs[0].data = std::make_shared<std::string>(Encode({task.inputs[0].type, file}));
    Begin(task, 4, R"(
KERNEL k(GLOBAL const double* x, GLOBAL double* y, int way) {
  double sum = 0;
  for (int i = 0; i < 6; ++i) sum += way == 2 ? 1 : x[THREAD * 6 + i];
  y[THREAD] = sum;
})");
  }

  // Whether each run of way 1 could have found its first result somewhere on the device.
  std::vector<bool> AnswerWasThere(std::optional<int> reference, bool candidate_first) {
    trial_.reset();
    watched_->allocations.clear();
    EXPECT_EQ(Load(reference, candidate_first), absl::OkStatus());
    std::vector<bool> found;
    std::string last_inputs;
    watched_->hook = [&](const auto& arguments, const auto& launch) {
      std::string memory;
      for (const Span& span : watched_->allocations) memory += Must(device().Read(span));
      launch();
      const std::string inputs = Contents(arguments[0]);
      if (std::exchange(last_inputs, inputs) == inputs) return;
      found.push_back(memory.find(Contents(arguments[1]).substr(0, 8)) != std::string::npos);
    };
    EXPECT_EQ(Fault(1), "");
    watched_->hook = nullptr;
    return found;
  }

  std::optional<FakeWatchedDevice> watched_;
};
INSTANTIATE_ON_EACH_TARGET(TrialTest);

TEST_P(TrialTest, NoExpectedValueIsOnTheDeviceUntilTheKernelHasRun) {
  BeginRowSums();
  for (const std::optional<int> reference : {std::optional<int>(), std::optional(0)}) {
    // A search keeps the resident inputs' values, which shows that they can be found.
    const std::vector<bool> in_search = AnswerWasThere(reference, false);
    ASSERT_GE(in_search.size(), 10);
    EXPECT_TRUE(in_search[0]);
    EXPECT_EQ(std::count(in_search.begin(), in_search.end(), true), 1);
    EXPECT_THAT(AnswerWasThere(reference, true), testing::Each(false));
  }
  // The inputs that the truth was tried on are then the kernel's own.
  BeginRowSums(
      {3.1, 1.7, 4.3, 1.9, 5.3, 9.7, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4, 6, 2, 6, 4});
  EXPECT_THAT(AnswerWasThere(std::nullopt, true), testing::Each(false));
  EXPECT_THAT(AnswerWasThere(0, true), testing::Each(false));
}

TEST_P(TrialTest, AResultThatChangesBetweenRunsIsCaught) {
  BeginRowSums();
  ASSERT_OK(Load());
  int runs = 0;
  watched_->hook = [&](const auto& arguments, const auto& launch) {
    launch();
    Span third = std::get<Span>(arguments[1]);
    third.offset += 16;
    third.bytes = 8;
    if (++runs == 4) {
      ASSERT_OK(device().Fill(third, 0));
    }
  };
  EXPECT_THAT(Fault(1),
              HasSubstr("wrong when run again on the same inputs, as with a race: y[2, 0] is 0"));
}

TEST_P(TrialTest, SamplesFollowTheSeedAndAreCheckedOnTheirOwnInputs) {
  BeginRowSums();
  ASSERT_OK(Load());
  const Contender contender = Loaded(1);
  Span x;
  watched_->hook = [&](const auto& arguments, const auto& launch) {
    x = std::get<Span>(arguments[0]);
    launch();
  };
  std::vector<std::string> inputs;
  for (const uint64_t seed : {kSeed, kSeed + 1, kSeed}) {
    trial_->Reseed(seed);
    ASSERT_OK(trial_->Sample(contender).status());
    ASSERT_OK(trial_->CheckSampled(contender));
    inputs.push_back(Contents(x));
  }
  EXPECT_NE(inputs[0], inputs[1]);
  EXPECT_EQ(inputs[0], inputs[2]);
}

TEST_P(TrialTest, FloatsFromAFileAreTimedAsTheyAreButVariedInChecks) {
  BeginRowSums(std::vector<double>(24, 1));
  ASSERT_OK(Load());
  EXPECT_EQ(Fault(0), "");
  EXPECT_THAT(notes_, Contains(HasSubstr("every tensor input comes from a file")));
  std::vector<std::string> ignored;
  EXPECT_TRUE(Must(trial_->CheckResident(Loaded(2), ignored)));
  EXPECT_THAT(Fault(2), HasSubstr("family \"files varied\""));
}

TEST_P(TrialTest, ASortedFileStaysSorted) {
  std::vector<double> edges(24);
  std::iota(edges.begin(), edges.end(), 1000);
  BeginRowSums(edges);
  ASSERT_OK(Load());
  std::set<double> firsts;
  watched_->hook = [&](const auto& arguments, const auto& launch) {
    const std::vector<double> x = Decode(task_.inputs[0].type, Contents(arguments[0])).reals;
    EXPECT_TRUE(std::is_sorted(x.begin(), x.end()));
    firsts.insert(x[0]);
    launch();
  };
  EXPECT_EQ(Fault(1), "");
  EXPECT_EQ(firsts.size(), 3);
}

TEST_P(TrialTest, ATaskIsConstantOnlyIfEveryElementIs) {
  const std::string code = R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  int best = 0;
  for (int i = 0; i < 64; ++i) best = x[i] > x[best] ? i : best;
  y[THREAD] = way == 0 ? 1 : THREAD == best;
})";
  Begin(TaskOf("x: 'f32[64]'", "y = sum(softmax(x, 0), 0) + zeros_like(x)"), 64, code);
  ASSERT_OK(Load());
  EXPECT_EQ(Fault(0), "");
  EXPECT_TRUE(trial_->constant());
  // Its norm is 1 on every family.
  ASSERT_OK(Load(1));
  EXPECT_EQ(Fault(1), "");
  EXPECT_FALSE(trial_->constant());
}

TEST_P(TrialTest, ABiasThatRoundingAConstantOrASquareExplainsIsNoFault) {
  Begin(TaskOf("x: 'bf16[40000]'", "y = x * 0.7; z = x / 7; s = x * x * 3", "outputs: [y, z, s]"),
        8, std::string(kBf16Functions) + R"(
KERNEL k(GLOBAL const unsigned short* x, GLOBAL unsigned short* y, GLOBAL unsigned short* z,
         GLOBAL unsigned short* s, int way) {
  for (int i = THREAD * 5000; i < THREAD * 5000 + 5000; ++i) {
    const float v = widen(x[i]);
    y[i] = narrow(v * (way == 1 ? 0.703f : widen(narrow(0.7f))));
    z[i] = narrow(v * widen(narrow(1 / 7.f)));
    s[i] = narrow(widen(narrow(v * v)) * (way == 2 ? 2.997f : 3));
  }
})");
  ASSERT_OK(Load());
  EXPECT_EQ(Fault(0), "");
  EXPECT_THAT(Fault(1), HasSubstr("`y` is biased"));
  EXPECT_THAT(Fault(2), HasSubstr("`s` is biased"));
}

}  // namespace
}  // namespace landrace
