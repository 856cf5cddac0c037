#include "cli/tune/replay.h"

#include <gmock/gmock.h>
#include <zlib.h>

#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "archive/files.h"
#include "tests/tuning/made_up_cache.h"

namespace landrace::tuning {
namespace {

std::string CacheWith(const std::string& old_text, const std::string& new_text) {
  EXPECT_THAT(kMadeUpCache, testing::HasSubstr(old_text));
  return absl::StrReplaceAll(kMadeUpCache, {{old_text, new_text}});
}

// Of each legal configuration, with 0 for a failure.
std::map<Point, double> ObjectivesIn(const absl::StatusOr<RecordedSpace>& recorded) {
  EXPECT_EQ(recorded.status(), absl::OkStatus());
  std::map<Point, double> objectives;
  if (!recorded.ok()) return objectives;
  for (const auto& [point, result] : recorded->results) {
    objectives[point] = result.objective.value_or(0);
  }
  return objectives;
}

const std::map<Point, double> kMadeUpTimes = {{{0, 0}, 2}, {{1, 0}, 0}, {{1, 1}, 0.5}, {{2, 0}, 1}};

TEST(CacheFile, ReadsTheSameInEverySpelling) {
  const std::string header = R"("tune_params_keys": ["block", "layout"],
"tune_params": {"block": [32, 64, 128], "layout": ["row", "NaN, }"]})";
  for (const std::string& text : {
           kMadeUpCache,
           "\xEF\xBB\xBF" + CacheWith("\n", "\r\n"),
           CacheWith("true}\n", "true},\n"),
           CacheWith("true}\n}\n}\n", "true},") + std::string(100, '\0'),
           CacheWith(R"("tune_params_keys": ["block", "layout"],)", ""),
           CacheWith(R"("objective": "time",)", ""),
           CacheWith(R"("objective": "time")", R"("objective": ["time"])"),
           CacheWith(R"("objective": "time")", R"("objective": "a metric that was not stored")"),
           CacheWith(R"("block": 128, "layout": "row", )", ""),
           CacheWith(R"("block": 128,)", R"("block": 128.0,)"),
           CacheWith("[32, 64, 128]", "[32, 64, 32]"),
           CacheWith("[32, 64, 128]", "[3_2, 6.4e1, 128,]"),
           CacheWith("\"time\": 0.5", "\"time\": \"0.5\""),
           "// A \"remark\n" + CacheWith("\"cache\":", "/* {\n */ \"cache\": # one more\n"),
           absl::StrReplaceAll(kMadeUpCache,
                               {{header + ",", ""}, {"}\n}\n}", "}}," + header + "}"}}),
       }) {
    EXPECT_EQ(ObjectivesIn(ParseCache(text, "c.json")), kMadeUpTimes) << text;
  }
}

TEST(CacheFile, TakesEveryKindOfMissingTimeForAFailure) {
  for (const std::string time : {"null", "NaN", "Infinity", "1e20", "1.7976931348623157e308", "0",
                                 "-1", R"(0.1, "__error__": "InvalidConfig")"}) {
    EXPECT_EQ(ObjectivesIn(ParseCache(CacheWith("\"RuntimeFailedConfig\"", time), "c.json")),
              kMadeUpTimes)
        << time;
  }
}

TEST(CacheFile, CutAtAnyByteGivesExactlyItsWholeEntries) {
  std::vector<size_t> entry_ends;
  for (const std::string end : {"-3}", "NaN}", "Infinity}", "true}"}) {
    entry_ends.push_back(kMadeUpCache.find(end) + end.size());
  }
  for (size_t size = 0; size < kMadeUpCache.size() - 1; ++size) {
    const auto whole = std::upper_bound(entry_ends.begin(), entry_ends.end(), size);
    const auto recorded = ParseCache(kMadeUpCache.substr(0, size), "c.json");
    if (whole == entry_ends.begin()) {
      EXPECT_TRUE(absl::IsInvalidArgument(recorded.status())) << size;
      continue;
    }
    const auto last = std::next(kMadeUpTimes.begin(), whole - entry_ends.begin());
    ASSERT_EQ(ObjectivesIn(recorded), (std::map<Point, double>(kMadeUpTimes.begin(), last)))
        << size;
    EXPECT_TRUE(recorded->cut_short);
  }
  EXPECT_FALSE(ParseCache(kMadeUpCache, "c.json")->cut_short);
}

TEST(CacheFile, KeepsValuesOfEveryType) {
  const RecordedSpace recorded =
      ParseCache(R"({"tune_params": {"a": [0.5, 2], "b": [true, false], "c": [[1, 2], null]},
                     "cache": {"k": {"a": 2, "b": false, "c": [1, 2], "time": 1}}})",
                 "c.json")
          .value();
  EXPECT_TRUE(recorded.results.contains({1, 1, 0}));
  EXPECT_THAT(recorded.parameters[0].parameter.values, testing::ElementsAre(0.5, 2));
  EXPECT_THAT(recorded.parameters[1].texts, testing::ElementsAre("true", "false"));
  EXPECT_THAT(recorded.parameters[2].texts, testing::ElementsAre("[1,2]", "null"));
  EXPECT_TRUE(recorded.parameters[0].parameter.ordered);
  EXPECT_FALSE(recorded.parameters[2].parameter.ordered);
}

TEST(CacheFile, SaysWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no `cache`"},
      {"[1, 2]", "no `cache`"},
      {"name: a task\n", "line 1 is not valid JSON"},
      {R"({"results": []})", "no `cache`"},
      {R"({"cache": {"1": {"time": 1}}})", "no parameters"},
      {R"({"tune_params": {"a": [1]}, "cache": {}})", "no whole entry"},
      {R"({"tune_params": {"a": [1]}, "cache": {"1": 5}})", "'1' is not an object"},
      {R"({"tune_params": {"a": [1]}, "cache": {"1,2": {}}})", "no value for 'a'"},
      {R"({"tune_params_keys": [1], "cache": {}})", "must list names"},
      {std::string(100000, '['), "nested too deeply"},
      {CacheWith("\"128,row\"", "\"32,row\""),
       "line 11: the key '32,row' is repeated; it is also on line 8"},
      {CacheWith("\"GB/s\": 8", R"("GB/s": 8, "G\u0042\/s": 9)"), "line 11: the key 'GB/s' is"},
      {CacheWith("\"block\": 128", "\"block\": 32"), "line 11: the entry '128,row' has the values"},
      {CacheWith("\"layout\"]", "\"block\"]"), "repeats 'block'"},
      {CacheWith("\"time\": 0.5", "\"time\": 1e999"), "line 10: a number is out of range"},
      {CacheWith("\"128,row\"", "/* \"128,row\""), "line 11: this comment is never closed"},
      {std::string("\xff\xfe{\0}\0", 6), "save it as UTF-8"},
      {"{\"a\": [" + absl::StrJoin(std::vector<std::string>(10001, "{}"), ","), "over 10000 keys"},
      {CacheWith("\"time\": 0.5", "\"time\" 0.5"), "line 10 is not valid JSON"}};
  for (const auto& [text, cause] : cases) {
    const absl::Status status = ParseCache(text, "c.json").status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << text;
    EXPECT_THAT(std::string(status.message()),
                testing::AllOf(testing::StartsWith("c.json: "), testing::HasSubstr(cause)));
  }
}

TEST(CacheFile, IsUnpackedByItsContentAndNotByItsName) {
  const auto folder = PrivateFolder::Create().value();
  const std::filesystem::path packed = folder->path() / "packed.json";
  gzFile stream = gzopen(packed.c_str(), "wb");
  gzputs(stream, kMadeUpCache.c_str());
  gzclose(stream);
  EXPECT_EQ(ObjectivesIn(LoadCache(packed)), kMadeUpTimes);

  const std::filesystem::path other = folder->path() / "other.json.gz";
  const auto load = [&](const std::string& bytes) {
    EXPECT_TRUE(WriteAtomically(other, bytes).ok());
    return LoadCache(other);
  };
  EXPECT_EQ(ObjectivesIn(load(kMadeUpCache)), kMadeUpTimes);
  std::string bytes = FileContents(packed).value();
  EXPECT_EQ(ObjectivesIn(load(bytes.substr(0, bytes.size() - 20))).size(), 3);
  bytes[bytes.size() - 6] ^= 1;
  EXPECT_THAT(std::string(load(bytes).status().message()), testing::HasSubstr("damaged"));
  EXPECT_TRUE(absl::IsInvalidArgument(LoadCache(folder->path()).status()));
  std::filesystem::resize_file(other, uint64_t{3} << 30);
  EXPECT_THAT(LoadCache(other).status().ToString(), testing::HasSubstr("more than 2 GiB"));
}

TEST(ReplaySearch, SeeksTheFilesObjectiveInItsOwnDirection) {
  const std::map<std::string, Point> optima = {
      {"time", {1, 1}}, {"GB/s", {2, 0}}, {"loss", {0, 0}}};
  for (const auto& [objective, optimum] : optima) {
    const std::string text = CacheWith(": \"time\",", ": \"" + objective + "\",");
    const Replay replay = ReplaySearch(ParseCache(text, "c.json").value(), 100, 1);
    EXPECT_EQ(replay.tried.size(), 4);
    EXPECT_EQ(replay.best, optimum);
    EXPECT_EQ(replay.optimum, optimum);
    EXPECT_EQ(replay.share.has_value(), objective != "loss");
  }
}

TEST(ReplaySearch, IsNotSwayedByResultsThatItHasNotPaidFor) {
  RecordedSpace recorded{.objective = "time"};
  recorded.parameters.assign(3, {.parameter = {{1, 2, 3, 4, 5, 6, 7, 8}}});
  for (int i = 0; i < 512; i += 1 + i % 2) {
    recorded.results[{i / 64, i / 8 % 8, i % 8}].objective = 1 + (i * 37 % 101);
  }
  const Replay first = ReplaySearch(recorded, 60, 5);
  const std::set<Point> paid(first.tried.begin(), first.tried.end());
  ASSERT_EQ(paid.size(), 60);
  for (auto& [point, result] : recorded.results) {
    if (!paid.contains(point)) result.objective = point[0] < 4 ? std::optional(0.01) : std::nullopt;
  }
  const Replay second = ReplaySearch(recorded, 60, 5);
  EXPECT_EQ(second.tried, first.tried);
  EXPECT_DOUBLE_EQ(second.share.value(),
                   0.01 / recorded.results[first.best.value()].objective.value());
}

}  // namespace
}  // namespace landrace::tuning
