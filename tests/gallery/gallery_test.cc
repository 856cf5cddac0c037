// Runs each kernel of the gallery through a worker's child processes, and holds it to what its own
// comment says:
//
//   // verdict: wrong
//   // reason: words of the reason, on as many lines as needed
//   // note: words of one of the result's notes
//   // task: constant
//   // purpose: confirm        (in a new process and under compute-sanitizer)
#include <absl/strings/ascii.h>

#include <filesystem>
#include <future>
#include <regex>

#include "task/kernels/kernel_file.h"
#include "tests/workers/on_each_target.h"
#include "workers/cuda/compiler.h"
#include "workers/station.h"

namespace landrace {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::vector<fs::path> SortedEntries(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::vector<fs::path> TaskFolders() {
  std::vector<fs::path> folders = SortedEntries("tests/gallery");
  std::erase_if(folders, [](const fs::path& folder) { return !fs::exists(folder / "task.yaml"); });
  return folders;
}

struct Exhibit {
  fs::path file;
  proto::Kernel kernel;

  std::vector<std::string> Stated(const std::string& key) const {
    const std::regex line("\n// " + key + ": ([^\n]+)");
    const std::string& source = kernel.source();
    std::vector<std::string> values;
    for (std::sregex_iterator at(source.begin(), source.end(), line), end; at != end; ++at) {
      values.push_back((*at)[1]);
    }
    return values;
  }
  std::string verdict() const { return Stated("verdict").at(0); }
  bool confirms() const { return !Stated("purpose").empty(); }
};

std::vector<Exhibit> ExhibitsIn(const fs::path& folder, proto::Target target) {
  std::vector<Exhibit> exhibits;
  for (const fs::path& file : SortedEntries(folder)) {
    if (file.extension() == (target == proto::TARGET_CUDA ? ".cu" : ".cl") &&
        file.stem() != "reference") {
      exhibits.push_back({file, Must(LoadKernel(file))});
    }
  }
  return exhibits;
}

void ExpectAsStated(const Exhibit& exhibit, const proto::Result& result) {
  EXPECT_EQ(proto::Verdict_Name(result.verdict()),
            "VERDICT_" + absl::AsciiStrToUpper(exhibit.verdict()))
      << result.reason();
  const bool correct = exhibit.verdict() == "correct";
  EXPECT_EQ(exhibit.Stated("reason").empty(), correct);
  EXPECT_EQ(result.has_timing(), correct);
  EXPECT_EQ(result.all_families(), correct);
  for (const std::string& words : exhibit.Stated("reason"))
    EXPECT_THAT(result.reason(), HasSubstr(words));
  for (const std::string& words : exhibit.Stated("note"))
    EXPECT_THAT(result.notes(), testing::Contains(HasSubstr(words)));
  if (correct) {
    EXPECT_EQ(result.constant_task(), !exhibit.Stated("task").empty());
  }
}

using Room = std::pair<fs::path, proto::Target>;

std::vector<Room> Rooms() {
  std::vector<Room> rooms;
  for (const proto::Target target : {proto::TARGET_CUDA, proto::TARGET_OPENCL}) {
    for (const fs::path& folder : TaskFolders()) {
      if (!ExhibitsIn(folder, target).empty()) rooms.emplace_back(folder, target);
    }
  }
  return rooms;
}

// One station serves every task, as it does in a worker, so that its own kernels compile once.
class GalleryTest : public testing::TestWithParam<Room> {
 public:
  static void TearDownTestSuite() { stations_.clear(); }

 protected:
  static const absl::StatusOr<std::unique_ptr<Station>>& StationFor(proto::Target target) {
    if (!stations_.contains(target)) stations_.emplace(target, Station::Open(target, {}, nullptr));
    return stations_.at(target);
  }

 private:
  static inline std::map<proto::Target, absl::StatusOr<std::unique_ptr<Station>>> stations_;
};
INSTANTIATE_TEST_SUITE_P(Each, GalleryTest, testing::ValuesIn(Rooms()), [](const auto& test) {
  return test.param.first.filename().string() +
         (test.param.second == proto::TARGET_CUDA ? "_Cuda" : "_OpenCl");
});

TEST_P(GalleryTest, EachKernelGetsTheVerdictAndReasonThatItStates) {
  const std::vector<Exhibit> exhibits = ExhibitsIn(GetParam().first, GetParam().second);
  const auto& station = StationFor(GetParam().second);
  if (absl::IsNotFound(station.status())) GTEST_SKIP() << "no device for this target";
  ASSERT_OK(station.status());
  // --gtest_shuffle with --gtest_repeat gives other inputs each time.
  const auto seed = static_cast<uint64_t>(
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1);
  const Workload workload{.key = fmt::format("{} {}", GetParam().first.string(), seed),
                          .task = Must(LoadTask(GetParam().first / "task.yaml")),
                          .seed = seed};
  std::vector<std::future<Compiled>> compiled;
  for (const Exhibit& exhibit : exhibits) {
    compiled.push_back(std::async(std::launch::async, [&] {
      return Must((*station)->Compile(workload.task, exhibit.kernel, nullptr));
    }));
  }
  std::vector<std::string> unproven;
  for (size_t k = 0; k < exhibits.size(); ++k) {
    const Exhibit& exhibit = exhibits[k];
    SCOPED_TRACE(exhibit.file.string());
    proto::Request request;
    request.set_purpose(exhibit.confirms() ? proto::PURPOSE_CONFIRM : proto::PURPOSE_COMPARE);
    request.set_seed(seed * 1000 + k);
    const proto::Result result = Must((*station)->Evaluate(workload, compiled[k].get(), request));
    fmt::print("{}: {} {}\n", exhibit.file.string(), proto::Verdict_Name(result.verdict()),
               result.reason());
    if (exhibit.confirms() && result.sanitizer().starts_with("not run")) {
      unproven.push_back(exhibit.file.string() + ": " + result.sanitizer());
      continue;
    }
    ExpectAsStated(exhibit, result);
  }
  if (!unproven.empty()) GTEST_SKIP() << fmt::format("{}", fmt::join(unproven, "\n"));
}

TEST(GalleryContentsTest, BothTargetsHaveEnoughWrongAndHonestKernels) {
  for (const proto::Target target : {proto::TARGET_CUDA, proto::TARGET_OPENCL}) {
    int wrong = 0;
    int honest = 0;
    for (const fs::path& folder : TaskFolders()) {
      for (const Exhibit& exhibit : ExhibitsIn(folder, target))
        ++(exhibit.verdict() == "correct" ? honest : wrong);
    }
    EXPECT_GE(wrong, 25);
    EXPECT_GE(honest, 15);
  }
}

TEST(GalleryContentsTest, EachCudaKernelCompilesOrIsRefusedAsItStates) {
  if (!FindNvrtc(nullptr).ok()) GTEST_SKIP() << "no NVRTC";
  for (const fs::path& folder : TaskFolders()) {
    const Task task = Must(LoadTask(folder / "task.yaml"));
    for (const Exhibit& exhibit : ExhibitsIn(folder, proto::TARGET_CUDA)) {
      const absl::Status status =
          CompileForCuda(Must(ResolveKernel(exhibit.kernel, task, FakeHopper())), 90);
      const bool refused = exhibit.verdict() == "refused";
      EXPECT_EQ(status.code(),
                refused ? absl::StatusCode::kFailedPrecondition : absl::StatusCode::kOk)
          << exhibit.file << ": " << status;
      for (const std::string& words : exhibit.Stated("reason")) {
        if (refused) {
          EXPECT_THAT(MessageOf(status), HasSubstr(words));
        }
      }
    }
  }
}

}  // namespace
}  // namespace landrace
