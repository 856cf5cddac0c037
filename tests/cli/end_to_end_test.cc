#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "archive/files.h"
#include "tests/cli/program.h"

namespace landrace {
namespace {

namespace fs = std::filesystem;
using ::nlohmann::json;
using ::testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr const char* kScaleTask = R"(name: scale
dims: {n: 4096}
inputs: {x: "f32[n]"}
compute: y = x * 2
outputs: [y]
)";

constexpr const char* kWrongKernel = R"(/* landrace
launch:
  - {kernel: triple, grid: [n / 64], block: [64], args: [x, y]}
*/
__kernel void triple(__global const float* x, __global float* y) {
  y[get_global_id(0)] = 3 * x[get_global_id(0)];
}
)";

class EndToEnd : public testing::Test {
 protected:
  EndToEnd() { Write("scale.yaml", kScaleTask); }

  const fs::path& here() const { return folder_->path(); }
  void Write(const std::string& name, const std::string& text) const {
    EXPECT_TRUE(WriteAtomically(here() / name, text).ok());
  }
  Ending Call(const Words& words) const { return Program(here(), words).Wait(); }

  json CallForJson(Words words, int status = 0) const {
    words.emplace_back("--json");
    const Ending ending = Call(words);
    EXPECT_EQ(ending.status, status) << ending.err << ending.out;
    return json::parse(ending.out);
  }

  json Show() const { return CallForJson({"show", "out", "--candidates"}).at("tasks").at(0); }

  // Of a live run.
  json AwaitEvaluations(int count) const {
    for (int attempt = 0; attempt < 600; ++attempt) {
      json task = Show();
      if (task.at("evaluations") >= count) return task;
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
    }
    throw std::runtime_error("the run makes no progress");
  }

  std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
};

TEST_F(EndToEnd, RunGivesAWinnerThatShowRepeatsAndCheckAccepts) {
  const json run = CallForJson({"run", "scale.yaml", "--target", "opencl", "--evals", "3", "--set",
                                "n=1000", "--knowledge", "none", "--emitters", "schedule",
                                "--no-early-stop", "--candidates"});
  const std::string folder = run.at("folder");
  EXPECT_TRUE(fs::equivalent(fs::path(folder).parent_path(), here() / "runs"));
  const json& task = run.at("tasks").at(0);
  const json& best = task.at("best");
  EXPECT_EQ(task.at("evaluations"), 3);
  EXPECT_EQ(task.at("verdicts").at("correct"), 3);
  EXPECT_EQ(task.at("candidates").size(), 3);
  EXPECT_EQ(task.at("stop_reason"), "evals");
  EXPECT_EQ(task.at("compulsory_bytes"), 8000);
  EXPECT_EQ(task.at("baseline").at("name"), "plain program");
  EXPECT_EQ(best.at("confirmed"), true);
  EXPECT_DOUBLE_EQ(best.at("speedup").get<double>() * best.at("ms").get<double>(),
                   task.at("baseline").at("ms").get<double>());
  EXPECT_LE(best.at("speedup_low"), best.at("speedup"));
  EXPECT_EQ(best.at("bounds"), "95% interval");
  EXPECT_EQ(best.at("speedup_bounds"), "95% interval");
  EXPECT_GE(best.at("speedup_high"), best.at("speedup"));
  for (const json& candidate : task.at("candidates")) {
    const json& profile = candidate.at("profile");
    EXPECT_NEAR(profile.at("bytes_per_second").get<double>() * candidate.at("ms").get<double>(),
                8e6, 1);
    EXPECT_NE(profile.at("bottleneck"), "");
  }

  EXPECT_EQ(CallForJson({"show", folder, "--candidates"}), run);
  const std::string text = Call({"show", folder}).out;
  for (const char* part : {"best.cl", "plain program", "measured limit", "coordination"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  const json check = CallForJson({"check", "scale.yaml", best.at("file"), "--set", "n=1000"});
  EXPECT_EQ(check.at("verdict"), "correct");
  EXPECT_EQ(check.at("cell"), best.at("cell"));

  fs::remove(best.at("file").get<std::string>());
  EXPECT_EQ(CallForJson({"resume", folder, "--candidates"}), run);
  EXPECT_THAT(CallForJson({"run", "scale.yaml", "--out", folder}, 2).at("error").get<std::string>(),
              HasSubstr("landrace resume"));
  EXPECT_THAT(CallForJson({"export", folder, "--out", "k.cu"}, 2).at("error").get<std::string>(),
              HasSubstr("OpenCL"));
}

TEST_F(EndToEnd, CheckRejectsAWrongKernelAndNamesTheLineOfAMistakenHeader) {
  Write("wrong.cl", kWrongKernel);
  const json check = CallForJson({"check", "scale.yaml", "wrong.cl"}, 1);
  EXPECT_EQ(check.at("verdict"), "wrong");
  EXPECT_TRUE(check.at("ms").is_null());
  std::string mistaken = kWrongKernel;
  Write("mistaken.cl", mistaken.replace(mistaken.find("[x, y]"), 6, "[xx, y]"));
  const Ending ending = Call({"check", "scale.yaml", "mistaken.cl"});
  EXPECT_EQ(ending.status, 2);
  EXPECT_THAT(ending.err, HasSubstr("mistaken.cl:3"));
}

TEST_F(EndToEnd, AWrongStartKernelIsReportedAndThePlainProgramBecomesTheBaseline) {
  Write("wrong.cl", kWrongKernel);
  Write("started.yaml", std::string(kScaleTask) + "start: [wrong.cl]\n");
  const json task =
      CallForJson({"run", "started.yaml", "--evals", "2", "--candidates"}).at("tasks").at(0);
  EXPECT_EQ(task.at("baseline").at("name"), "plain program");
  EXPECT_EQ(task.at("candidates").at(0).at("verdict"), "wrong");
  EXPECT_EQ(task.at("best").at("id"), 2);
  EXPECT_THAT(task.at("notes").at(0).get<std::string>(), HasSubstr("wrong.cl is not the baseline"));
}

TEST_F(EndToEnd, SaysWhenTheBaselineIsWrongOnInputsOtherThanThoseItIsTimedOn) {
  std::string source = kWrongKernel;
  source.replace(source.find("3 * x[get_global_id(0)]"), 23, "2 * fmin(x[get_global_id(0)], 50.f)");
  Write("clamped.cl", source);
  Write("started.yaml", std::string(kScaleTask) + "start: clamped.cl\n");
  const json task = CallForJson({"run", "started.yaml", "--evals", "2"}).at("tasks").at(0);
  EXPECT_EQ(task.at("baseline").at("name"), "start kernel clamped.cl");
  EXPECT_THAT(task.at("notes").dump(), HasSubstr("the baseline itself was rejected"));
  const json check =
      CallForJson({"check", "scale.yaml", task.at("best").at("file"), "--against", "clamped.cl"});
  EXPECT_THAT(check.at("notes").dump(), HasSubstr("the baseline itself was rejected"));
}

TEST_F(EndToEnd, ResumeKeepsEveryResultAfterKillAndAfterInterrupt) {
  Program run(here(), {"run", "scale.yaml", "--target", "opencl", "--evals", "1000", "--out", "out",
                       "--no-early-stop"});
  run.AwaitLine("run folder");
  EXPECT_THAT(Call({"resume", "out"}).err, HasSubstr("still running"));
  const json seen = AwaitEvaluations(2);
  const std::vector<pid_t> workers = run.Children();
  ASSERT_EQ(workers.size(), 1);
  const std::string command = FileContents(fmt::format("/proc/{}/cmdline", workers[0])).value();
  const fs::path socket = &command.at(command.find("unix:") + 5);
  EXPECT_TRUE(fs::is_socket(socket));
  run.Signal(SIGKILL);
  run.Wait();
  for (int i = 0; i < 600 && IsRunning(workers[0]); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  EXPECT_FALSE(IsRunning(workers[0]));
  EXPECT_FALSE(fs::exists(socket.parent_path()));
  const json killed = Show();

  Program resume(here(), {"resume", "out", "--json"});
  resume.AwaitLine("scale: ");
  resume.Signal(SIGINT);
  const Ending interrupted = resume.Wait();
  EXPECT_EQ(interrupted.status, 130);
  const json paused = json::parse(interrupted.out).at("tasks").at(0);
  EXPECT_EQ(paused.at("finished"), false);
  if (paused.at("evaluations") == killed.at("evaluations")) {
    EXPECT_EQ(paused.at("elites"), killed.at("elites"));
  }

  const int total = paused.at("evaluations").get<int>() + 1;
  CallForJson({"resume", "out", "--evals", std::to_string(total)});
  const json finished = Show();
  EXPECT_EQ(finished.at("evaluations"), total);
  std::map<int, json> times;
  for (const json& candidate : finished.at("candidates"))
    times[candidate.at("id")] = candidate.at("ms");
  for (const json& candidate : seen.at("candidates")) {
    EXPECT_EQ(times[candidate.at("id")], candidate.at("ms"));
  }
}

TEST_F(EndToEnd, ARunFromAnEarlierReleaseShowsEveryValueThatItDid) {
  const fs::path stored = "tests/cli/stored_runs/format-1";
  fs::copy(stored / "run", here() / "out", fs::copy_options::recursive);
  const json before = json::parse(FileContents(stored / "show.json").value()).flatten();
  for (const char* command : {"show", "resume"}) {
    const json now = CallForJson({command, "out", "--candidates"}).flatten();
    for (const auto& field : before.items()) {
      EXPECT_EQ(now.value(field.key(), json("absent")), field.value()) << field.key();
    }
  }
}

TEST_F(EndToEnd, ASeparateWorkerServesARunAndEndsWithIt) {
  Program run(here(), {"run", "scale.yaml", "--evals", "1", "--out", "out", "--listen",
                       "127.0.0.1:0", "--local-workers", "0"});
  const Ending worker =
      Call({"worker", "--connect", run.AwaitLine("listening on "), "--target", "opencl"});
  ASSERT_EQ(worker.status, 0) << worker.err;
  const Ending ending = run.Wait();
  EXPECT_EQ(ending.status, 0) << ending.err;
  EXPECT_THAT(ending.out, HasSubstr("no faster than the baseline"));
}

TEST_F(EndToEnd, BadInputGivesStatusTwoWithItsCauseAndCreatesNothing) {
  Write("typo.yaml", "name: t\ninputs: {x: \"f32[8]\"}\ncompute: y = exq(x)\noutputs: [y]\n");
  const std::vector<std::pair<Words, std::string>> cases = {
      {{"run", "scale.yaml", "typo.yaml", "--out", "out"}, "typo.yaml:3"},
      {{"run", "missing.yaml"}, "missing.yaml"},
      {{"run", "--set", "m=4", "scale.yaml"}, "'m'"},
      {{"run", "scale.yaml", "scale.yaml", "--set", "m=4"}, "'m'"},
      {{"run", "scale.yaml", "--evals", "0"}, "--evals"},
      {{"run", "scale.yaml", "--budget", "soon"}, "--budget"},
      {{"run", "scale.yaml", "--target", "metal"}, "--target"},
      {{"run", "scale.yaml", "--axes", "colour"}, "colour"},
      {{"run", "scale.yaml", "--emitters", "schedule,oracle"}, "oracle"},
      {{"run", "scale.yaml", "--listen", "7070"}, "HOST:PORT"},
      {{"run", "scale.yaml", "--out", "scale.yaml"}, "not a folder"},
      {{"run", "scale.yaml", "--no-such-flag"}, "--no-such-flag"},
      {{"run", "scale.yaml", "--evls", "3"}, "did you mean '--evals'"},
      {{"rnu", "scale.yaml"}, "did you mean 'run'"},
      {{"resume", "out"}, "holds no run"},
      {{"show", "."}, "holds no run"},
      {{"check", "scale.yaml"}, "KERNEL"},
      {{"tune", "scale.yaml", "k.cl"}, "k.cl"},
  };
  for (const auto& [words, cause] : cases) {
    EXPECT_THAT(CallForJson(words, 2).at("error").get<std::string>(), HasSubstr(cause));
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(here()), {}), 2);
}

TEST_F(EndToEnd, DoctorFindsOpenClAndVersionIsPrinted) {
  EXPECT_EQ(CallForJson({"doctor"}).at("targets").at(1).at("usable"), true);
  EXPECT_EQ(Call({"--version"}).out, "landrace " LANDRACE_VERSION "\n");
}

TEST_F(EndToEnd, CudaRunGivesAWinnerThatChecksAndExports) {
  const json cuda = json::parse(Call({"doctor", "--json"}).out).at("targets").at(0);
  if (cuda.at("usable") == false) GTEST_SKIP() << "no CUDA device: " << cuda.at("reason");
  Write("norm.yaml",
        "name: norm\ninputs: {x: \"f32[2048, 4096]\"}\n"
        "compute: y = x * rsqrt(mean(x * x, -1) + 1e-6)\noutputs: [y]\n");
  const json run = CallForJson({"run", "scale.yaml", "norm.yaml", "--target", "cuda", "--evals",
                                "30", "--no-early-stop", "--out", "out"});
  const json& norm = run.at("tasks").at(1);
  EXPECT_EQ(norm.at("evaluations"), 30);
  EXPECT_EQ(norm.at("verdicts").at("wrong"), 0);
  EXPECT_GT(norm.at("cells"), 1);
  EXPECT_GT(norm.at("best").at("profile").at("occupancy"), 0);
  EXPECT_LE(norm.at("best").at("profile").at("occupancy"), 1);
  EXPECT_EQ(norm.at("best").at("too_fast"), false);
  EXPECT_EQ(CallForJson({"check", "norm.yaml", "out/norm/best.cu"}).at("verdict"), "correct");
  CallForJson({"export", "out", "--out", "norm.cu"}, 2);
  CallForJson({"export", "out", "--format", "cuda", "--task", "norm", "--out", "norm.cu"});
  EXPECT_THAT(FileContents(here() / "norm.cu").value(), HasSubstr("cudaStream_t"));
}

}  // namespace
}  // namespace landrace
