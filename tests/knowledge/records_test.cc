#include <fmt/format.h>

#include <future>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "knowledge/exchange.h"
#include "knowledge/repair.h"
#include "tests/knowledge/made_up_searches.h"

namespace landrace {
namespace {

// Attempts, and all that is derived from them.
std::map<std::string, std::string> ShelvesOf(const std::filesystem::path& folder) {
  std::map<std::string, std::string> all;
  const auto records = Records::OpenToRead(folder).value();
  for (const Shelf shelf : {Shelf::kAttempts, Shelf::kInsights, Shelf::kMembers}) {
    EXPECT_TRUE(records
                    ->Scan(RecordKey(shelf),
                           [&](std::string_view key, std::string_view value) {
                             all.emplace(key, value);
                             return absl::OkStatus();
                           })
                    .ok());
  }
  return all;
}

class KnowledgeRecords : public KnowledgeTest {
 protected:
  std::string Exported(const std::filesystem::path& folder) const {
    EXPECT_TRUE(ExportKnowledge(*Records::OpenToRead(folder).value(), root_ / "out").ok());
    return FileContents(root_ / "out").value_or("");
  }
  absl::StatusOr<Learned> Import(const std::string& text,
                                 const std::filesystem::path& folder) const {
    LR_RETURN_IF_ERROR(WriteAtomically(root_ / "in.jsonl", text));
    LR_ASSIGN_OR_RETURN(const Lessons lessons, ReadKnowledgeFile(root_ / "in.jsonl"));
    return Learn(*Records::OpenToWrite(folder, {}).value(), lessons);
  }
};

TEST_F(KnowledgeRecords, HoldEveryAttemptWithItsParentsStateAndItsEffect) {
  MadeUpSearch search(LongSoftmax());
  search.Run(25, [](const proto::Proposal& proposal) {
    return proposal.id() % 5 == 0 ? MadeUpFailure(proto::VERDICT_WRONG)
                                  : MadeUpSoftmaxTime(proposal);
  });
  search.Teach(folder_);
  EXPECT_EQ(Stats().attempts(), 25);
  EXPECT_EQ(Stats().failures(), 5);
  EXPECT_EQ(Stats().devices().at(FakeHopper().name()), 25);
  const std::vector<proto::Attempt> attempts = LessonsOf(search.Log("run")).value().attempts;
  const auto hint = std::find_if(attempts.begin(), attempts.end(), [](const proto::Attempt& one) {
    return one.technique().words().starts_with("mark stores as streaming") && one.has_speedup();
  });
  ASSERT_NE(hint, attempts.end());
  EXPECT_NEAR(hint->speedup(), 1.1, 1e-9);
  EXPECT_NE(hint->bottleneck(), proto::BOTTLENECK_UNSPECIFIED);
  EXPECT_EQ(hint->workload().operation(), "softmax");
  EXPECT_THAT(hint->after(), testing::HasSubstr("streaming stores"));
}

TEST_F(KnowledgeRecords, CreditAGeneAloneOnlyWhereNoOtherMovedWithIt) {
  MadeUpSearch search(LongSoftmax());
  int mixed = 0;
  const Lessons lessons = LessonsOf(search.Run(60).Log("run")).value();
  for (const proto::Attempt& attempt : lessons.attempts) {
    const std::string& key = attempt.technique().key();
    mixed += key.ends_with("+") ? 1 : 0;
    if (key.ends_with("+") || attempt.technique().subject() == "style" || key.empty()) continue;
    const proto::Proposal& child = search.proposals[attempt.origin().candidate() - 1];
    const auto& before = search.proposals[child.parent() != 0 ? child.parent() - 1 : 1].genome();
    const auto differs = [&](const auto& gene) {
      return before.contains(gene.first) && before.at(gene.first) != gene.second;
    };
    EXPECT_EQ(std::count_if(child.genome().begin(), child.genome().end(), differs), 1) << key;
  }
  EXPECT_GT(mixed, 0);
}

TEST_F(KnowledgeRecords, AreNeverLostToAManifestThatIsCutShort) {
  MadeUpSearch search(LongSoftmax());
  for (const char* run : {"a", "b", "c"}) search.Run(3).Teach(folder_, run);
  const std::string name = FileContents(folder_ / "db/CURRENT").value_or("");
  const std::filesystem::path manifest = folder_ / "db" / name.substr(0, name.size() - 1);
  const std::string whole = FileContents(manifest).value_or("");
  int refused = 0;
  for (size_t cut = 1; cut < whole.size(); cut += 37) {
    ASSERT_TRUE(WriteAtomically(manifest, whole.substr(0, whole.size() - cut)).ok());
    if (const auto records = Records::OpenToRead(folder_); records.ok()) {
      EXPECT_EQ((*records)->Stats()->attempts(), 9) << cut;
    } else if (++refused == 1) {
      EXPECT_TRUE(absl::IsDataLoss(Records::OpenToWrite(folder_, {}).status()));
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_EQ(RepairKnowledge(folder_).value().saved.attempts, 9);
  EXPECT_EQ(Stats().searches(), 3);
}

TEST_F(KnowledgeRecords, AreTheSameWhetherASearchIsTakenInOnceOrPieceByPiece) {
  MadeUpSearch search(LongSoftmax());
  search.Run(10).Teach(folder_);
  search.Run(30).Teach(folder_);
  search.Teach(folder_);
  for (const int64_t wrong : {search.Best().id(), int64_t{2}}) {
    search.run.Apply(ResultEvent(wrong, MadeUpFailure(proto::VERDICT_WRONG), true));
    search.Teach(folder_);
  }
  search.Teach(root_ / "once");
  EXPECT_TRUE(ShelvesOf(folder_) == ShelvesOf(root_ / "once"));
  EXPECT_EQ(Stats().attempts(), 30);
  EXPECT_EQ(Stats().searches(), 1);
  EXPECT_EQ(Stats().insights(), Records::OpenToRead(root_ / "once").value()->Stats()->insights());
}

TEST_F(KnowledgeRecords, AreTheSameWhenASearchIsCutOffBetweenSlicesAndTakenUpAgain) {
  MadeUpSearch search(LongSoftmax());
  search.Run(30).Teach(root_ / "once");
  int slices = 0;
  const auto take_two = [&](const Lessons& lessons) {
    if (++slices > 2) return absl::CancelledError("");
    return Learn(*Records::OpenToWrite(folder_, {}).value(), lessons).status();
  };
  EXPECT_TRUE(absl::IsCancelled(HandOverLessons(
      search.Log("run"), {[](const proto::Attempt&) { return true; }, take_two, 7})));
  EXPECT_EQ(Stats().attempts(), 14);
  EXPECT_EQ(Stats().searches(), 0);
  search.Teach(folder_);
  EXPECT_TRUE(ShelvesOf(folder_) == ShelvesOf(root_ / "once"));
  EXPECT_EQ(Stats().searches(), 1);
}

TEST_F(KnowledgeRecords, FailTheirCheckWhenTheNewestTableOrTheManifestIsLost) {
  MadeUpSearch search(LongSoftmax());
  for (const char* run : {"a", "b"}) search.Run(3).Teach(folder_, run);
  const auto check = [&] {
    const auto records = Records::OpenToRead(folder_);
    return records.ok() ? (*records)->CheckedStats().status() : records.status();
  };
  EXPECT_EQ(check(), absl::OkStatus());
  std::filesystem::path newest;
  std::filesystem::path manifest;
  for (const auto& entry : std::filesystem::directory_iterator(folder_ / "db")) {
    if (entry.path().extension() == ".sst") newest = std::max(newest, entry.path());
    if (entry.path().filename().string().starts_with("MANIFEST")) manifest = entry.path();
  }
  std::filesystem::resize_file(newest, 100);
  EXPECT_TRUE(absl::IsDataLoss(check()));
  for (const std::filesystem::path& lost : {newest, manifest}) {
    std::filesystem::remove(lost);
    EXPECT_TRUE(absl::IsDataLoss(check())) << lost;
  }
  EXPECT_EQ(RepairKnowledge(folder_).value().saved.attempts, 3);
}

TEST_F(KnowledgeRecords, GoToStandardOutputAfterWhatIsThereAlready) {
  MadeUpSearch(LongSoftmax()).Run(2).Teach(folder_);
  testing::internal::CaptureStdout();
  fmt::print("earlier\n");
  std::fflush(stdout);
  EXPECT_TRUE(ExportKnowledge(*Records::OpenToRead(folder_).value(), "-").ok());
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "earlier\n" + Exported(folder_));
}

TEST_F(KnowledgeRecords, CountWhatCopiesOfARunShareOnceAndWhatEachAddedApart) {
  for (const double seconds : {0.2, 0.3}) {
    MadeUpSearch copy(LongSoftmax());
    copy.Run(5).Run(8, [&](const proto::Proposal& proposal) {
      proto::Result result = MadeUpSoftmaxTime(proposal);
      result.set_device_seconds(seconds);
      return result;
    });
    copy.Teach(folder_);
  }
  EXPECT_EQ(Stats().attempts(), 5 + 3 + 3);
}

TEST_F(KnowledgeRecords, TakeManyWritersAtOnceWhileReadersNeverSeeThemShrink) {
  MadeUpSearch search(LongSoftmax());
  search.Run(6).Teach(folder_, "first");
  std::vector<std::future<void>> writers;
  for (int k = 0; k < 12; ++k) {
    writers.push_back(
        std::async(std::launch::async, [&, k] { search.Teach(folder_, std::to_string(k)); }));
  }
  int64_t seen = 0;
  for (const std::future<void>& writer : writers) {
    while (writer.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) {
      const int64_t now = Stats().attempts();
      EXPECT_GE(now, std::exchange(seen, now));
      EXPECT_EQ(now % 6, 0);
    }
  }
  EXPECT_EQ(Stats().attempts(), 13 * 6);
}

TEST_F(KnowledgeRecords, RebuildAnIndexThatIsMissingStaleOrDamaged) {
  const std::filesystem::path file = folder_ / "workloads.index";
  MadeUpSearch(OneLineTask("f32[4096, 4096]", "y = x.T")).Run(3).Teach(folder_, "other");
  Ask("");
  const std::string stale = FileContents(file).value_or("");
  MadeUpSearch(LongSoftmax()).Run(10).Teach(folder_);
  const size_t recipes = ReadAdvice(folder_, LongSoftmax(), FakeHopper()).value().recipes.size();
  ASSERT_GT(recipes, 0);
  const std::string whole = FileContents(file).value_or("");
  std::string flipped = whole;
  flipped[flipped.size() - 2] ^= 0x40;
  for (const std::string& bad :
       {stale, flipped, whole.substr(0, whole.size() / 2), std::string()}) {
    ASSERT_TRUE(WriteAtomically(file, bad).ok());
    if (bad.empty()) std::filesystem::remove(file);
    EXPECT_EQ(ReadAdvice(folder_, LongSoftmax(), FakeHopper()).value().recipes.size(), recipes);
    EXPECT_TRUE(FileContents(file) == whole);
  }
}

TEST_F(KnowledgeRecords, ThatAreDamagedGiveAnErrorAndAreNotStartedAfresh) {
  MadeUpSearch(LongSoftmax()).Run(3).Teach(folder_);
  std::filesystem::rename(folder_ / "db/CURRENT", root_ / "CURRENT");
  EXPECT_FALSE(Records::OpenToRead(folder_).ok());
  EXPECT_FALSE(Records::OpenToWrite(folder_, {}).ok());
  std::filesystem::rename(root_ / "CURRENT", folder_ / "db/CURRENT");
  EXPECT_EQ(Stats().attempts(), 3);
}

TEST_F(KnowledgeRecords, MergeFromTwoTeamsInAnyOrderAndAnyNumberOfTimes) {
  proto::Device theirs = FakeHopper();
  theirs.set_name("their card");
  const std::filesystem::path other = root_ / "other";
  MadeUpSearch(LongSoftmax()).Run(20).Teach(folder_, "ours");
  MadeUpSearch(LongSoftmax(40000), {}, theirs).Run(15).Teach(other, "theirs");
  const std::string our_file = Exported(folder_);
  const std::string their_file = Exported(other);
  EXPECT_EQ(Import(their_file, folder_).value().attempts, 15);
  EXPECT_EQ(Import(our_file + "\r\n" + their_file + our_file, other).value().attempts, 20);
  EXPECT_TRUE(ShelvesOf(folder_) == ShelvesOf(other));
  const std::string merged = Exported(folder_);
  EXPECT_TRUE(merged == Exported(other));
  const Learned again = Import(merged, folder_).value();
  EXPECT_EQ(again.attempts + again.searches, 0);
  EXPECT_TRUE(merged == Exported(folder_));
  EXPECT_EQ(Ask("fusion").insights().at(0).devices_size(), 2);
  EXPECT_FALSE(ReadAdvice(other, LongSoftmax(), FakeHopper()).value().recipes.empty());
}

TEST_F(KnowledgeRecords, KeepAFailureWhenAnOlderFileStillCallsTheKernelCorrect) {
  MadeUpSearch search(LongSoftmax());
  search.Run(10).Teach(folder_);
  const std::string older = Exported(folder_);
  search.run.Apply(ResultEvent(search.Best().id(), MadeUpFailure(proto::VERDICT_WRONG), true));
  search.Teach(folder_);
  EXPECT_EQ(Import(older, folder_).value().attempts, 0);
  EXPECT_EQ(Stats().failures(), 1);
}

TEST_F(KnowledgeRecords, ReadAFileTheSameInEverySpelling) {
  const std::string plain =
      R"({"format":1,"attempt":{"id":"7","origin":{"run":"größe // #"},"workload":{"family":"scan",)"
      R"("dtype":"f32","rows":"4096","row_length":"1000"},"device":{"name":"card","target":)"
      R"("TARGET_CUDA"},"technique":{"words":"w"},"verdict":"VERDICT_CORRECT"}})";
  const auto read = [&](const std::string& text) {
    EXPECT_TRUE(WriteAtomically(root_ / "in.jsonl", text).ok());
    const Lessons lessons = ReadKnowledgeFile(root_ / "in.jsonl").value();
    EXPECT_EQ(lessons.attempts.size(), 1);
    return lessons.attempts.at(0).DebugString();
  };
  const std::string expected = read(plain);
  for (const std::string& text : {
           "\xef\xbb\xbf# Ours.\r\n\t" + plain + "  // Kept.\r\n",
           "/* Ours. */\r" + plain + "\r",
           absl::StrReplaceAll(plain, {{"f32", "FP32"}, {"4096", "4_096"}, {"1000", "1e3"}}),
           absl::StrReplaceAll(plain, {{"\"4096\"", "4_096"}, {"\"1000\"", "1e3,"}}),
           absl::StrReplaceAll(plain, {{"f32", "float32"}, {"row_length", "rowLength"}}),
       }) {
    EXPECT_EQ(read(text), expected) << text;
  }
  std::filesystem::resize_file(root_ / "in.jsonl", uint64_t{5} << 30);
  EXPECT_THAT(ReadKnowledgeFile(root_ / "in.jsonl").status().ToString(),
              testing::HasSubstr("over 4 GiB"));
  EXPECT_THAT(ReadKnowledgeFile("/dev/zero").status().ToString(),
              testing::HasSubstr("line 1 cannot be imported: it is over 16 MiB"));
}

TEST_F(KnowledgeRecords, ImportEveryTypeThatATaskCanHave) {
  MadeUpSearch(LongSoftmax()).Run(2).Teach(root_ / "source");
  const std::string exported = Exported(root_ / "source");
  for (int dtype = proto::DType_MIN + 1; dtype <= proto::DType_MAX; ++dtype) {
    const std::string name(DTypeName(static_cast<DType>(dtype)));
    const std::string text = absl::StrReplaceAll(exported, {{"\"f32\"", '"' + name + '"'}});
    ASSERT_TRUE(WriteAtomically(root_ / "in.jsonl", text).ok());
    EXPECT_EQ(ReadKnowledgeFile(root_ / "in.jsonl").value().attempts.at(0).workload().dtype(),
              name);
  }
}

TEST_F(KnowledgeRecords, RefuseAFileWithADamagedLineByItsNumber) {
  MadeUpSearch(LongSoftmax()).Run(2).Teach(root_ / "source");
  const std::vector<std::string> lines = absl::StrSplit(Exported(root_ / "source"), '\n');
  const std::string& good = lines[1].find("speedup") != std::string::npos ? lines[1] : lines[2];
  const auto with = [&](const std::string& old, const std::string& replacement) {
    return absl::StrReplaceAll(good, {{old, replacement}});
  };
  const std::vector<std::pair<std::string, std::string>> damaged = {
      {good.substr(0, good.size() - 9), "whole JSON"},
      {good + good, "whole JSON"},
      {"[1]", "whole JSON"},
      {R"({"format":1 "edit":{}})", R"(by the end of '."format":1 "edit"')"},
      {with("fuse", "\xff"), "whole JSON"},
      {"{}", "no format"},
      {R"({"format":1})", "neither"},
      {R"({"format":1,"attempt":{}})", "no verdict"},
      {with(R"("format":1)", R"("format":2,"new":1)"), "format 2"},
      {with(R"("speedup":)", R"("speedup":-)"), "out of range"},
      {with(R"("speedup":)", R"("speed":)"), "speed"},
      {with(R"("speedup":)", R"("speedup":2,"speedup":)"), "the key 'speedup' is repeated"},
      {with(R"("rows":)", R"("rowLength":5,"rows":)"), "the key 'row_length' is repeated"},
      {R"({"format":1,"attempt":{"speedup":[1,2]}})", "'speedup' takes a single value"},
      {R"({"format":1,"attempt":{"id":1.3090381184932139e19}})", "has lost digits"},
      {good + '\0' + good, "not UTF-8"},
      {std::string(100000, '['), "nested too deeply"},
      {with(R"("f32")", R"("f33")"), "unknown type 'f33'"},
      {with(R"("f32")", "32"), "unknown type '32'"},
      {absl::StrReplaceAll(lines[0], {{R"("f32")", R"("f8")"}}), "unknown type 'f8'"},
      {with("VERDICT_CORRECT", "VERDICT_WRONG"), "no speedup"},
      {with(R"("rows":")", R"("rows":"-)"), "out of range"},
      {with(FakeHopper().name(), " "), "no device name"},
      {absl::StrReplaceAll(lines[0], {{FakeHopper().name(), ""}}), "no device name"},
      {R"({"format":1,"prompt":{"id":"1","sections":{"rules":"x"}}})", "unknown"},
      {R"({"format":1,"edit":{"id":"1","insight":"2","action":"ACTION_RETIRE"}})", "who made it"},
      {absl::StrReplaceAll(lines[0], {{R"("element_bytes":4)", R"("element_bytes":0)"}}),
       "out of range"}};
  for (const auto& [line, cause] : damaged) {
    const absl::Status status =
        Import(fmt::format("{0}\n\n{1}\n{0}\n", good, line), folder_).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << line;
    EXPECT_THAT(std::string(status.message()), testing::ContainsRegex("in.jsonl:3: .*" + cause));
  }
  EXPECT_EQ(Stats().attempts(), 0);
  EXPECT_TRUE(absl::IsInvalidArgument(ReadKnowledgeFile(root_ / "missing").status()));
  EXPECT_TRUE(absl::IsInvalidArgument(ReadKnowledgeFile(root_).status()));
}

}  // namespace
}  // namespace landrace
