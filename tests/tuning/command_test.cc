#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "archive/files.h"
#include "tests/cli/program.h"
#include "tests/tuning/made_up_cache.h"

namespace landrace {
namespace {

using ::nlohmann::json;
using ::testing::HasSubstr;
using Words = std::vector<std::string>;

// Right only where FACTOR is 2.
std::string ScaleKernel(const std::string& header) {
  return fmt::format(R"(/* landrace
{}
launch:
  - {{kernel: scale, grid: [n / 64], block: [64], args: [x, y]}}
*/
__kernel void scale(__global const float* x, __global float* y) {{
  y[get_global_id(0)] = FACTOR * x[get_global_id(0)];
}}
)",
                     header);
}

class TuneCommandTest : public testing::Test {
 protected:
  TuneCommandTest() {
    Write("scale.yaml",
          "name: scale\ndims: {n: 4096}\ninputs: {x: \"f32[n]\"}\n"
          "compute: y = x * 2\noutputs: [y]\n");
    Write("cache.json", kMadeUpCache);
  }

  void Write(const std::string& name, const std::string& text) const {
    EXPECT_TRUE(WriteAtomically(folder_->path() / name, text).ok());
  }
  Ending Call(const Words& words) const { return Program(folder_->path(), words).Wait(); }

  json CallForJson(Words words, int status = 0) const {
    words.emplace_back("--json");
    const Ending ending = Call(words);
    EXPECT_EQ(ending.status, status) << ending.err << ending.out;
    return json::parse(ending.out);
  }

  void ExpectRefusal(Words words, const std::string& cause) const {
    words.insert(words.begin(), "tune");
    const Ending ending = Call(words);
    EXPECT_EQ(ending.status, 2) << cause;
    EXPECT_THAT(ending.err, HasSubstr(cause));
    EXPECT_FALSE(std::filesystem::exists(folder_->path() / "runs"));
  }

  std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
};

TEST_F(TuneCommandTest, ReplayReportsTheBestThatItTried) {
  const json all = CallForJson({"tune", "--replay", "cache.json", "--evals", "9", "--seed", "1"});
  EXPECT_EQ(all.at("evaluations"), 4);
  EXPECT_EQ(all.at("failures"), 1);
  EXPECT_EQ(all.at("best").at("params"), json({{"block", 64}, {"layout", "NaN, }"}}));
  EXPECT_EQ(all.at("best").at("ms"), 0.5);
  EXPECT_EQ(all.at("share_of_optimum"), 1);
  const json two = CallForJson({"tune", "--replay", "cache.json", "--evals", "2", "--candidates"});
  EXPECT_EQ(two.at("evaluations"), 2);
  EXPECT_THAT(two.at("candidates").get<std::vector<json>>(), testing::Contains(two.at("best")));
  EXPECT_THAT(Call({"tune", "--replay", "cache.json"}).out,
              HasSubstr("0.5000 ms at block=64 layout=\"NaN, }\""));
}

TEST_F(TuneCommandTest, ReplayFailsWhenAllThatItTriedHadFailed) {
  Write("failed.json", R"({"tune_params": {"a": [1]}, "cache": {"1": {"a": 1, "time": "No"}}})");
  EXPECT_TRUE(CallForJson({"tune", "--replay", "failed.json"}, 1).at("best").is_null());
}

TEST_F(TuneCommandTest, RefusesWhatItCannotTuneAndLeavesNoRun) {
  ExpectRefusal({}, "TASK and KERNEL, or --replay");
  ExpectRefusal({"scale.yaml"}, "TASK and KERNEL, or --replay");
  ExpectRefusal({"scale.yaml", "--replay", "cache.json"}, "not both");
  ExpectRefusal({"--replay", "cache.json", "--budget", "5s"}, "--budget does not go with");
  ExpectRefusal({"--replay", "cache.json", "--evals", "0"}, "--evals takes");
  ExpectRefusal({"--replay", "absent.json"}, "absent.json: No such file");
  ExpectRefusal({"--replay", "scale.yaml"}, "not a usable Kernel Tuner cache");
  Write("fixed.cl", ScaleKernel(""));
  ExpectRefusal({"scale.yaml", "fixed.cl"}, "fixed.cl has no params");
  ExpectRefusal({"scale.yaml", "fixed.cl", "--target", "cuda"}, "is a kernel for opencl");
  Write("never.cl", ScaleKernel("params: {FACTOR: [2, 3]}\nrequire: [FACTOR > 3]"));
  ExpectRefusal({"scale.yaml", "never.cl"}, "found no values of the params");
}

TEST_F(TuneCommandTest, FindsTheOneRightValueThoughTheDefaultIsWrong) {
  Write("mine.cl", ScaleKernel("params: {FACTOR: [3, 2, 5]}\nrequire: [FACTOR < 5]"));
  const json run = CallForJson(
      {"tune", "scale.yaml", "mine.cl", "--knowledge", "none", "--no-early-stop", "--candidates"});
  EXPECT_EQ(run.at("evaluations"), 2);
  EXPECT_EQ(run.at("stop_reason"), "space_used_up");
  EXPECT_EQ(run.at("candidates").at(0).at("params"), json({{"FACTOR", 3}}));
  EXPECT_EQ(run.at("candidates").at(0).at("verdict"), "wrong");
  EXPECT_EQ(run.at("best").at("params"), json({{"FACTOR", 2}}));
  EXPECT_GT(run.at("best").at("ms"), 0);
  EXPECT_THAT(FileContents(run.at("best").at("file").get<std::string>()).value(),
              HasSubstr("FACTOR: [2, 3, 5]"));
}

TEST_F(TuneCommandTest, SpendsNothingOnAnIllegalDefaultAndResumesWithTheRest) {
  Write("mine.cl", ScaleKernel("params: {FACTOR: [5, 2, 3]}\nrequire: [FACTOR < 5]"));
  const Ending first = Call({"tune", "scale.yaml", "mine.cl", "--knowledge", "none", "--evals", "1",
                             "--no-early-stop", "--out", "out"});
  EXPECT_EQ(first.status, 0) << first.err;
  EXPECT_THAT(first.err, HasSubstr("the baseline is FACTOR=2 instead"));
  EXPECT_THAT(first.out, HasSubstr("best params: FACTOR=2 (those of the baseline)"));
  const json task = CallForJson({"resume", "out", "--evals", "5"}).at("tasks").at(0);
  EXPECT_EQ(task.at("evaluations"), 2);
  EXPECT_EQ(task.at("verdicts").at("wrong"), 1);
  EXPECT_EQ(task.at("best").at("id"), 1);
}

}  // namespace
}  // namespace landrace
