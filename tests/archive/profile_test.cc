#include "archive/profile.h"

#include <gmock/gmock.h>

#include "task/bottleneck_names.h"
#include "task/files/task_file.h"
#include "tests/archive/made_up_runs.h"
#include "tests/fake_devices.h"

namespace landrace {
namespace {

// 1 GB of traffic, which takes the made-up device 1 ms.
constexpr const char* kStream = "inputs: {x: \"f32[125000000]\"}\ncompute: y = x * x + 1\n";

class ProfileTest : public testing::Test {
 protected:
  ProfileTest() {
    device_.mutable_ceilings()->set_launch_ms(0.002);
    device_.mutable_ceilings()->set_f64_flops_per_second(1e11);
    device_.set_peak_bytes_per_second(1.1e12);
    result_.mutable_features()->set_passes(1);
    result_.mutable_profile()->set_occupancy(1);
    result_.mutable_profile()->set_waves(20);
  }

  proto::Result At(double ms, const std::string& task = kStream) const {
    proto::Result result = result_;
    *result.mutable_timing() = MadeUpTiming(ms);
    Profiler(ParseTask("name: t\noutputs: [y]\n" + task, "t").value(), device_).Complete(result);
    return result;
  }
  std::string BoundAt(double ms, const std::string& task = kStream) const {
    return BottleneckName(At(ms, task).profile().bottleneck());
  }
  proto::Counters& counters() { return *result_.mutable_profile()->mutable_counters(); }

  proto::Device device_ = FakeDevice();
  proto::Result result_ = MadeUpResult(1);
};

TEST_F(ProfileTest, RatesAreTheTasksWorkOverTheTime) {
  const proto::Profile profile = At(2).profile();
  EXPECT_DOUBLE_EQ(profile.bytes_per_second(), 5e11);
  EXPECT_DOUBLE_EQ(profile.bandwidth_share(), 0.5);
  EXPECT_DOUBLE_EQ(profile.flops_per_second(), 1.25e11);
  EXPECT_DOUBLE_EQ(profile.compute_share(), 0.0125);
}

TEST_F(ProfileTest, NamesTheCeilingThatAKernelIsNear) {
  EXPECT_EQ(BoundAt(1.1), "bandwidth");
  EXPECT_EQ(BoundAt(0.003, "inputs: {x: \"f32[64]\"}\ncompute: y = -x"), "launch");
  EXPECT_EQ(BoundAt(0.25, "inputs: {a: \"f32[1024, 1024]\"}\ncompute: y = a @ a"), "compute");
  EXPECT_EQ(BoundAt(25, "inputs: {a: \"f32[1024, 1024]\"}\ncompute: y = a @ a"), "latency");
  EXPECT_EQ(BoundAt(25, "inputs: {a: \"f64[1024, 1024]\"}\ncompute: y = a @ a"), "compute");
}

TEST_F(ProfileTest, TensorCoresAreNotHeldToTheCeilingOfFma) {
  const std::string product = "inputs: {a: 'f32[5000, 5000]'}\ncompute: y = a @ a\n";
  EXPECT_DOUBLE_EQ(At(50, product).profile().compute_share(), 0.5);
  result_.mutable_features()->set_tensor_cores(true);
  const proto::Profile profile = At(5, product).profile();
  EXPECT_FALSE(profile.has_compute_share());
  EXPECT_EQ(profile.bottleneck(), proto::BOTTLENECK_COMPUTE);
  EXPECT_THAT(profile.evidence(), testing::HasSubstr("5.0 times the measured FLOP/s of FMA"));
}

TEST_F(ProfileTest, WithoutCountersBlamesWhatTheCodeAndThePlanShow) {
  EXPECT_EQ(BoundAt(3), "latency");
  result_.mutable_profile()->set_waves(0.1);
  EXPECT_EQ(BoundAt(3), "occupancy");
  result_.mutable_features()->set_spill_bytes(512);
  EXPECT_EQ(BoundAt(3), "spills");
  result_.mutable_features()->set_passes(3);
  EXPECT_EQ(BoundAt(3), "bandwidth");
  EXPECT_THAT(At(3).profile().evidence(), testing::HasSubstr("3.0 times"));
}

TEST_F(ProfileTest, CountersNameTheWasteBeforeTheUnitThatItKeepsBusy) {
  counters().set_sm_share(0.9);
  EXPECT_EQ(BoundAt(3), "compute");
  counters().set_dram_bytes(3e9);
  EXPECT_EQ(BoundAt(3), "bandwidth");
  counters().set_active_lane_share(0.2);
  EXPECT_EQ(BoundAt(3), "divergence");
  counters().set_coalesced_share(0.125);
  EXPECT_EQ(BoundAt(3), "uncoalesced");
  counters().set_bank_conflict_share(0.9);
  EXPECT_EQ(BoundAt(3), "bank_conflicts");
  counters().set_local_share(0.5);
  EXPECT_EQ(BoundAt(3), "spills");
  EXPECT_EQ(BoundAt(1.1), "bandwidth");
}

TEST_F(ProfileTest, RaisesTheAlarmOnlyBeyondThePeakAndWhatTheCacheCanHold) {
  EXPECT_FALSE(At(0.89).too_fast());
  EXPECT_TRUE(At(0.87).too_fast());
  const std::string small = "inputs: {x: \"f32[1000000]\"}\ncompute: y = -x\n";
  EXPECT_TRUE(At(0.003, small).too_fast());
  EXPECT_FALSE(At(0.003, small + "cache: warm").too_fast());
}

TEST_F(ProfileTest, AKernelThatIsNotCorrectGetsNoBottleneck) {
  result_.set_verdict(proto::VERDICT_WRONG);
  EXPECT_EQ(BoundAt(0.1), "");
  EXPECT_FALSE(At(0.1).too_fast());
}

}  // namespace
}  // namespace landrace
