#include "coordinator/baseline.h"

#include <fmt/format.h>

#include "coordinator/best_file.h"
#include "tests/coordinator/campaign_testing.h"

namespace landrace {
namespace {

using ::testing::HasSubstr;

proto::KernelFile MadeUpKernelFile(const std::string& name) {
  proto::KernelFile given;
  given.mutable_file()->set_name(name);
  given.mutable_file()->set_text(
      fmt::format("/* landrace\nparams: {{B: [64, 128]}}\n"
                  "launch: [{{kernel: k, grid: [1], block: [B], args: [x, y]}}]\n*/\n// {}\n",
                  name));
  return given;
}

Task NormWithStarts(const std::vector<std::string>& names) {
  Task task = ParseTask(kNormTask, "t").value();
  for (const std::string& name : names) task.starts.push_back(MadeUpKernelFile(name));
  return task;
}

Task WithReference(Task task, const std::string& name) {
  task.graph.clear();
  task.outputs[0].node = 0;
  task.references.push_back(MadeUpKernelFile(name));
  return task;
}

std::vector<std::string> GivenNames(const Task& task, bool one_kernel = false) {
  proto::Settings settings;
  settings.set_one_kernel(one_kernel);
  const std::vector<GivenKernel> kernels = GivenKernels(task, FakeDevice(), settings).value();
  std::vector<std::string> names;
  names.reserve(kernels.size());
  for (const GivenKernel& given : kernels) names.push_back(given.name);
  return names;
}

TEST(Baseline, IsTheReferenceOrElseTheFirstStartKernelOfTheTarget) {
  const Task task = NormWithStarts({"a.cu", "dir/b.cl"});
  EXPECT_THAT(GivenNames(task), testing::ElementsAre("start kernel b.cl", "plain program"));
  EXPECT_THAT(GivenNames(WithReference(task, "r.cl")),
              testing::ElementsAre("reference r.cl", "start kernel b.cl"));
  EXPECT_EQ(GivenNames(WithReference(task, "r.cl"), /*one_kernel=*/true)[0], "start kernel b.cl");
}

TEST_F(CampaignTest, FailsATaskWhoseReferenceIsForTheOtherTarget) {
  CreateFrom(WithReference(NormWithStarts({}), "r.cu"));
  RunToEnd();
  EXPECT_THAT(task().finish().failure(), HasSubstr("no reference for OpenCL"));
}

TEST_F(CampaignTest, MeasuresEveryStartKernelFirstAndOnceAcrossAResume) {
  settings_.set_evaluations(1);
  CreateFrom(NormWithStarts({"a.cl", "b.cl"}));
  RunToEnd();
  settings_.set_evaluations(6);
  Resume();
  RunToEnd();
  EXPECT_EQ(task().binding().baseline(), "start kernel a.cl");
  for (const proto::Candidate& candidate : task().candidates()) {
    EXPECT_EQ(candidate.emitter(), candidate.id() <= 2 ? "start" : "schedule");
  }
}

TEST_F(CampaignTest, TakesTheNextBaselineWhenAStartKernelFailsAsThat) {
  settings_.set_evaluations(5);
  CreateFrom(NormWithStarts({"a.cl"}));
  const auto worker = Start();
  ASSERT_TRUE(worker->ReportWorkloadError(worker->TakeOne().id(), "it is wrong").ok());
  worker->Serve();
  ASSERT_EQ(campaign_.get(), absl::OkStatus());
  EXPECT_EQ(task().binding().baseline(), "plain program");
  EXPECT_THAT(task().binding().note(), HasSubstr("a.cl is not the baseline: it is wrong"));
  EXPECT_EQ(task().evaluations(), 5);
  EXPECT_EQ(store_->Replay()->tasks()[0].binding().baseline(), "plain program");
}

TEST_F(CampaignTest, OutlastsItsBudgetToMeasureTheBaselineThatReplacesABrokenStartKernel) {
  settings_.set_budget_seconds(1e-6);
  CreateFrom(NormWithStarts({"a.cl"}));
  const auto worker = Start();
  ASSERT_TRUE(worker->ReportWorkloadError(worker->TakeOne().id(), "it is wrong").ok());
  ASSERT_TRUE(worker->Report(worker->TakeOne().id(), MadeUpFailure(proto::VERDICT_WRONG)).ok());
  worker->Serve();
  ASSERT_EQ(campaign_.get(), absl::OkStatus());
  EXPECT_NE(task().finish().winner(), 0);
}

TEST_F(CampaignTest, KeepsTheUsersHeadersBesideTheBestKernel) {
  settings_.set_evaluations(1);
  Task given = NormWithStarts({"a.cl"});
  proto::SourceFile& header = *given.starts[0].add_headers();
  header.set_name("inner/mine.h");
  header.set_text("// a header\n");
  CreateFrom(given);
  RunToEnd();
  EXPECT_EQ(FileContents(folder_->path() / "norm/inner/mine.h"), "// a header\n");
}

TEST_F(CampaignTest, WritesNoHeaderOfAForeignStoreOutsideTheTasksFolder) {
  proto::Task foreign;
  foreign.add_headers()->set_name("../escaped.h");
  store_ = Store::Create(folder_->path(), settings_, {foreign}).value();
  for (const auto& event : {BindingEvent(), ProposalEvent(1), ResultEvent(1, MadeUpResult(1))}) {
    ASSERT_TRUE(store_->Append(event).ok());
  }
  ASSERT_TRUE(KeepBestFile(*store_, task()).ok());
  EXPECT_TRUE(FileContents(store_->BestFile(task())));
  EXPECT_FALSE(FileContents(folder_->path() / "escaped.h"));
}

}  // namespace
}  // namespace landrace
