// Sizes that are too large for 64 bits, or for a device.

#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "task/device_fit.h"
#include "task/roofline.h"
#include "task/task_proto.h"
#include "tests/task/small_tasks.h"

namespace landrace {
namespace {

using ::testing::HasSubstr;

std::string LimitMet(const std::string& inputs, const std::string& compute) {
  return std::string(ParseTask(TaskText(inputs, compute), "t.yaml").status().message());
}

TEST(TaskLimits, SumsAndAddressesThatWouldOverflowAreRefused) {
  std::string many = "y = x.expand(1 << 50, 2)";
  for (int k = 0; k < 200; ++k) many += "; y = exp(y)";
  EXPECT_THAT(LimitMet("x: f32[2]", many), HasSubstr(":4: exp(): the operations have over 2^58"));
  EXPECT_THAT(LimitMet("x: f32[1, 1, 2, 1 << 35], w: f32[1, 1, 1, 1]",
                       "y = conv2d(x, w, stride=1 << 30, padding=1 << 30)"),
              HasSubstr(":4: conv2d(): this reaches over 2^60"));
  EXPECT_THAT(LimitMet("x: f32[2]", "y = x * -~0x7fffffffffffffff"), HasSubstr("overflows 64"));
  EXPECT_THAT(LimitMet("x: f32[9007199254740993e0]", "y = x"), HasSubstr("is too large"));
  EXPECT_THROW(Index::Variable(0, 4) * (int64_t{1} << 40) * (int64_t{1} << 40), std::runtime_error);
}

TEST(TaskLimits, WorkThatAddsNoNodeIsBounded) {
  std::string copies = "a = unbind(x)";
  for (int k = 0; k < 3000; ++k) copies += "; y = a[0]";
  EXPECT_THAT(LimitMet("x: f32[1000]", copies), HasSubstr("the computation is too long"));
}

TEST(TaskLimits, ViewsOfHugeSizesLoadOrAreBadInput) {
  const std::vector<std::string> steps = {"y.repeat_interleave({0}, {2})",
                                          "y.repeat({0}, {1})",
                                          "pad(y, [{0}, {1}])",
                                          "pad(y, [0, 0, {0}, {1}])",
                                          "y[{0} - 1::{1}]",
                                          "y[:, {0} - 1:{0} + 1]",
                                          "y[::{0}, ::{1}]",
                                          "y.T",
                                          "y.roll({0}, {2})",
                                          "y.reshape(-1, {0})",
                                          "y.reshape(1, -1)",
                                          "y.unfold({2}, {0}, {1}).sum(2, False)",
                                          "tril(y, {0}) * 2"};
  std::mt19937 random(1);
  const auto size = [&] {
    const int64_t power = int64_t{1} << random() % 45;
    return random() % 4 == 0 ? power + 1 : power;
  };
  int loaded = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string compute = "y = x";
    for (size_t count = 1 + random() % 5; count > 0; --count) {
      const std::string& step = steps[random() % steps.size()];
      const std::array<int64_t, 2> sizes = {size(), size() % 1000 + 1};
      compute += "; y = " + fmt::format(fmt::runtime(step), sizes[0], sizes[1], random() % 2);
    }
    const absl::StatusOr<Task> task =
        ParseTask(TaskText("x: f32[4, 1 << 20]", compute + "; y = y.sum(None)"), "t.yaml");
    if (!task.ok()) {
      ASSERT_TRUE(absl::IsInvalidArgument(task.status())) << compute << task.status();
      continue;
    }
    ++loaded;
    ASSERT_EQ(FromProto(ToProto(*task)).status(), absl::OkStatus()) << compute;
    const int64_t read = CompulsoryCost(*task).read_bytes;
    ASSERT_TRUE(read >= 0 && read <= task->inputs[0].type.bytes()) << compute;
  }
  EXPECT_GT(loaded, 300);
}

TEST(TaskLimits, AProtoIsHeldToTheSameBounds) {
  const proto::Task sound = ToProto(
      MustParse("dims: {n: {range: [1, 9]}}\ninputs: {x: {type: f32[n, 2], strides: [4, 1]}}\n"
                "compute: y = -x\noutputs: y"));
  ASSERT_EQ(FromProto(sound).status(), absl::OkStatus());
  using T = proto::Task&;
  const std::pair<std::function<void(T)>, const char*> cases[] = {
      {[](T t) { t.mutable_inputs(0)->mutable_layout()->set_strides(0, INT64_MAX); }, "strides"},
      {[](T t) { t.mutable_inputs(0)->mutable_layout()->set_strides(1, -1); }, "strides"},
      {[](T t) { t.mutable_inputs(0)->set_run_time_axis(2); }, "names no axis"},
      {[](T t) { t.mutable_outputs(0)->set_run_time_axis(-1); }, "names no axis"},
      {[](T t) { t.clear_run_time(); }, "no run-time dim"},
      {[](T t) { t.mutable_run_time()->set_high(INT64_MAX); }, "range"},
      {[](T t) {
         for (int k = 0; k < 1000; ++k) *t.add_inputs() = t.inputs(0);
       },
       "more than 1000"}};
  for (const auto& [damage, cause] : cases) {
    proto::Task task = sound;
    damage(task);
    EXPECT_THAT(std::string(FromProto(task).status().message()), HasSubstr(cause));
  }
}

TEST(TaskLimits, ATaskTooLargeForTheDeviceSaysWhatItNeedsAndWhatThereIs) {
  proto::Device device;
  device.set_name("Card");
  device.set_memory_bytes(8'000'000'000);
  device.set_max_allocation_bytes(2'000'000'000);
  const auto message = [&](const std::string& n) {
    const Task task =
        MustParse("dims: {n: " + n + "}\ninputs: {x: f32[n]}\ncompute: y = -x\noutputs: y");
    return std::string(CheckFitsDevice(task, device).message());
  };
  EXPECT_EQ(message("5e8"), "");
  EXPECT_EQ(message("{range: [1, 5e8], tune_at: 4}"), "");
  EXPECT_THAT(message("6e8"), HasSubstr("2.40 GB for 'x', and Card has 2.00 GB for one tensor"));
  EXPECT_THAT(message("2e9"), HasSubstr("needs 16.00 GB for its tensors, and Card has 8.00 GB"));
  EXPECT_THAT(message("{range: [1, 2e9], tune_at: 4}"),
              HasSubstr("with n = 2000000000, where its winner is checked, it needs 16.00 GB"));
}

}  // namespace
}  // namespace landrace
