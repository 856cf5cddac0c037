// The real program, with a fake worker in place of a device.
#include <csignal>
#include <future>
#include <nlohmann/json.hpp>

#include "knowledge/folder.h"
#include "knowledge/starter.h"
#include "task/files/task_file.h"
#include "tests/cli/program.h"
#include "tests/coordinator/fake_worker.h"
#include "tests/knowledge/made_up_searches.h"

namespace landrace {
namespace {

using Arguments = std::vector<std::string>;

class KnowledgeCommands : public KnowledgeTest {
 protected:
  KnowledgeCommands() {
    for (const char* columns : {"20000", "30000"}) {
      const std::string type = std::string("f32[512, ") + columns + "]";
      EXPECT_TRUE(WriteAtomically(root_ / (std::string(columns) + ".yaml"),
                                  OneLineTaskText(type, "y = softmax(x, -1)"))
                      .ok());
    }
  }

  Ending Landrace(const Arguments& arguments) const { return Program(root_, arguments).Wait(); }
  nlohmann::json Kb(Arguments arguments) const {
    arguments.insert(arguments.begin(), "kb");
    arguments.emplace_back("--json");
    const Ending ending = Landrace(arguments);
    EXPECT_EQ(ending.status, 0) << ending.err;
    return nlohmann::json::parse(ending.out);
  }
  int Attempts() const { return Kb({"stats", "--knowledge", "knowledge"})["attempts"]; }

  static Arguments Remote(Arguments arguments) {
    arguments.insert(arguments.end(),
                     {"--listen", "127.0.0.1:0", "--local-workers", "0", "--json", "--candidates"});
    return arguments;
  }
  Ending Search(const Arguments& arguments) const {
    Program run(root_, Remote(arguments));
    FakeWorker worker(run.AwaitLine("listening on "));
    EXPECT_TRUE(worker.Join().ok());
    worker.Serve();
    Ending ending = run.Wait();
    EXPECT_EQ(ending.status, 0) << ending.err;
    return ending;
  }
  Ending Search(const std::string& out, const std::string& knowledge = "knowledge") const {
    return Search({"run", "20000.yaml", "--out", out, "--evals", "8", "--knowledge", knowledge});
  }

  static bool Recalls(const Ending& ending, int task = 0) {
    return nlohmann::json::parse(ending.out)["tasks"][task]["candidates"][1]["emitter"] == "recall";
  }
};

TEST_F(KnowledgeCommands, ARunLearnsIntoTheDataFolderUnlessToldNotTo) {
  Search("a", "none");
  EXPECT_FALSE(std::filesystem::exists(DefaultKnowledgeFolder().value()));
  const Ending both = Search({"run", "20000.yaml", "30000.yaml", "--out", "b", "--evals", "8"});
  EXPECT_FALSE(Recalls(both, 0));
  EXPECT_TRUE(Recalls(both, 1));
  EXPECT_EQ(Kb({"stats"})["attempts"], 16);
  EXPECT_EQ(Kb({"stats"})["knowledge"],
            std::string(std::getenv("XDG_DATA_HOME")) + "/landrace/knowledge");
  EXPECT_FALSE(Recalls(Search("c", "none")));

  const nlohmann::json insight =
      Kb({"query", "--task", "30000.yaml", "--top", "1"})["insights"].at(0);
  for (const char* field : {"technique", "when", "example"}) EXPECT_NE(insight.at(field), "");
  EXPECT_LT(insight["interval"][0], insight["gain"]);
  EXPECT_GE(insight["attempts"], 1);
  EXPECT_EQ(insight["devices"][0], "fake device");
  EXPECT_EQ(Kb({"query", "banana", "bread"})["insights"], nlohmann::json::array());
}

class WithTheStarterPack : public KnowledgeCommands {
 protected:
  WithTheStarterPack() { unsetenv("LANDRACE_STARTER"); }
  ~WithTheStarterPack() override { setenv("LANDRACE_STARTER", "off", 1); }

  const int64_t packed_ = std::ssize(ReadStarterPack()->lessons.attempts);
};

TEST_F(WithTheStarterPack, TheFirstRunsOfANewBaseImportItOnce) {
  auto other = std::async(std::launch::async, [&] { Search("a"); });
  Search("b");
  other.get();
  EXPECT_EQ(Attempts(), packed_ + 16);
}

TEST_F(WithTheStarterPack, ABaseThatBeganWithoutItGetsItOnlyWhenAsked) {
  Search({"run", "20000.yaml", "--out", "a", "--evals", "8", "--knowledge", "knowledge",
          "--no-starter"});
  Search("b");
  EXPECT_EQ(Attempts(), 16);
  Kb({"export", "own.jsonl", "--knowledge", "knowledge"});
  Kb({"import", "own.jsonl"});
  EXPECT_EQ(Kb({"stats"})["attempts"], 16);
  EXPECT_EQ(Kb({"starter"})["new_attempts"], packed_);
  EXPECT_EQ(Kb({"starter"})["new_attempts"], 0);
}

TEST_F(WithTheStarterPack, ABriefAndAQueryCanDoWithoutIt) {
  const Ending brief = Landrace({"brief", "--task", "20000.yaml", "--no-starter"});
  EXPECT_EQ(brief.status, 0) << brief.err;
  EXPECT_TRUE(Kb({"query", "softmax", "--no-starter"})["insights"].empty());
  EXPECT_EQ(Kb({"stats", "--no-starter"})["attempts"], 0);
  EXPECT_EQ(Kb({"stats"})["attempts"], packed_);
}

TEST_F(WithTheStarterPack, ItSaysWhereItCameFromAndAnswersOnlyForAGpu) {
  EXPECT_THAT(Kb({"starter"})["provenance"].get<std::string>(), testing::HasSubstr("H100"));
  EXPECT_FALSE(Kb({"query", "softmax", "--device", "GPU"})["insights"].empty());
  EXPECT_TRUE(Kb({"query", "softmax", "--device", "cpu"})["insights"].empty());
  const Ending packed =
      Landrace({"kb", "import", std::filesystem::absolute("knowledge/starter.jsonl.gz")});
  EXPECT_EQ(packed.status, 2);
  EXPECT_THAT(packed.err, testing::HasSubstr("is compressed with gzip"));
}

TEST_F(WithTheStarterPack, AFirstQueryIsAnsweredFromItButMakesNoFolderThatWasNamed) {
  EXPECT_TRUE(Kb({"query", "softmax", "--knowledge", "mistyped"})["insights"].empty());
  EXPECT_FALSE(std::filesystem::exists(root_ / "mistyped"));
  const nlohmann::json insight = Kb({"query", "softmax"})["insights"].at(0);
  EXPECT_THAT(insight["devices"][0].get<std::string>(), testing::HasSubstr("H100"));
}

TEST_F(KnowledgeCommands, TwoRunsAtOnceBothLeaveTheirLessons) {
  auto other = std::async(std::launch::async, [&] { Search("a"); });
  Search("b");
  other.get();
  EXPECT_EQ(Attempts(), 16);
}

TEST_F(KnowledgeCommands, AKilledRunsAttemptsAreNeitherLostNorCountedTwice) {
  Program run(root_, Remote({"run", "20000.yaml", "--out", "a", "--evals", "8", "--knowledge",
                             "knowledge"}));
  const std::string address = run.AwaitLine("listening on ");
  FakeWorker worker(address);
  ASSERT_TRUE(worker.Join().ok());
  for (int k = 0; k < 3; ++k) {
    const proto::Lease lease = worker.TakeOne();
    ASSERT_TRUE(worker.Report(lease.id(), FakeResult(lease.request())).ok());
  }
  EXPECT_LE(Attempts(), 3) << "a query works during a run";
  EXPECT_LE(Kb({"stats", "--connect", address})["attempts"], 3);
  run.Signal(SIGKILL);
  run.Wait();
  // As if the next holder of the lock were killed too, between its write and taking the note away.
  std::filesystem::copy(folder_ / "pending", root_ / "notes");
  EXPECT_EQ(Attempts(), 3);
  EXPECT_TRUE(std::filesystem::is_empty(folder_ / "pending"));
  std::filesystem::copy(root_ / "notes", folder_ / "pending");
  EXPECT_EQ(Attempts(), 3);
  Search(Arguments{"resume", "a"});
  EXPECT_EQ(Attempts(), 8);
}

TEST_F(KnowledgeCommands, ARunThatNeverGetsTheLockLeavesItsLessonsToTheNextHolder) {
  auto writer = Records::OpenToWrite(folder_, {}).value();
  EXPECT_THAT(Search("a").err, testing::HasSubstr("another landrace is writing"));
  writer.reset();
  Search("b");
  EXPECT_EQ(Stats().attempts(), 16);
}

TEST_F(KnowledgeCommands, AFinishedRunCanBeHandedToAKnowledgeBaseLater) {
  Search("a", "none");
  EXPECT_THAT(Landrace({"kb", "stats", "--knowledge", "a"}).err,
              testing::HasSubstr("a run's folder"));
  for (int k = 0; k < 2; ++k) {
    EXPECT_EQ(Landrace({"resume", "a", "--knowledge", "knowledge"}).status, 0);
    EXPECT_EQ(Attempts(), 8);
  }
}

TEST_F(KnowledgeCommands, AreAnsweredTheSameOverGrpcAndSeeWhatArrivesLater) {
  Program server(root_, {"kb", "serve", "--listen", "127.0.0.1:0", "--knowledge", "knowledge",
                         "--token-file", "token"});
  const std::string address = server.AwaitLine("listening on ");
  EXPECT_NE(Landrace({"kb", "stats", "--connect", address}).status, 0);
  EXPECT_TRUE(
      Kb({"query", "softmax", "--connect", address, "--token-file", "token"})["insights"].empty());
  MadeUpSearch(LongSoftmax()).Run(20).Teach(root_ / "theirs");
  Kb({"export", "theirs.jsonl", "--knowledge", "theirs"});
  EXPECT_EQ(Kb({"import", "theirs.jsonl", "--knowledge", "knowledge"})["new_attempts"], 20);
  const nlohmann::json remote =
      Kb({"query", "--task", "30000.yaml", "--connect", address, "--token-file", "token"});
  EXPECT_FALSE(remote["insights"].empty());
  EXPECT_EQ(remote, Kb({"query", "--task", "30000.yaml", "--knowledge", "theirs"}));
}

TEST_F(KnowledgeCommands, RefuseANewerFormatAndLeaveItUntouched) {
  Search("a");
  Kb({"export", "all.jsonl", "--knowledge", "knowledge"});
  std::filesystem::remove(folder_ / "workloads.index");
  ASSERT_TRUE(WriteAtomically(folder_ / "FORMAT", "landrace-knowledge 2\n").ok());
  const auto listing = [&] {
    std::map<std::filesystem::path, std::filesystem::file_time_type> times;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_)) {
      times[entry.path()] = entry.last_write_time();
    }
    return times;
  };
  const auto before = listing();
  for (Arguments arguments : {Arguments{"kb", "stats"},
                              {"kb", "query", "softmax"},
                              {"kb", "import", "all.jsonl"},
                              {"kb", "export", "x"},
                              {"run", "20000.yaml"},
                              {"resume", "a"}}) {
    arguments.insert(arguments.end(), {"--knowledge", "knowledge"});
    const Ending ending = Landrace(arguments);
    EXPECT_EQ(ending.status, 2);
    EXPECT_THAT(ending.err, testing::HasSubstr("format 2"));
  }
  EXPECT_TRUE(listing() == before);
}

TEST_F(KnowledgeCommands, OpenQueryExtendAndImportWhatTheFirstReleaseWrote) {
  const std::filesystem::path released = std::filesystem::absolute("tests/knowledge/released");
  const std::string task = released / "cross_entropy.yaml";
  const std::string file = released / "knowledge.jsonl";
  std::filesystem::copy(released / "knowledge", folder_, std::filesystem::copy_options::recursive);
  EXPECT_EQ(Attempts(), 18);
  EXPECT_EQ(Stats().insights(), 25);
  const nlohmann::json pitfalls =
      Kb({"query", "softmax", "--pitfalls", "--knowledge", "knowledge"});
  EXPECT_LT(pitfalls["insights"].at(0)["example_speedup"], 1);
  Search("a");
  EXPECT_EQ(Attempts(), 18 + 8);
  EXPECT_EQ(Stats().searches(), 3);
  EXPECT_EQ(Kb({"import", file, "--knowledge", "knowledge"})["new_attempts"], 0);
  EXPECT_EQ(Stats().searches(), 3);
  EXPECT_EQ(Kb({"import", file, "--knowledge", "fresh"})["new_attempts"], 18);
  // Its cross entropy was filed under the final mean, as one row of 48.
  for (const char* folder : {"knowledge", "fresh"}) {
    const nlohmann::json found =
        Kb({"query", "cross entropy", "--task", task, "--knowledge", folder});
    EXPECT_THAT(found["insights"].at(0)["when"], testing::HasSubstr("1,024 to 4,095"));
    proto::Device cpu = FakeDevice();
    cpu.set_is_cpu(true);
    EXPECT_THAT(ReadAdvice(root_ / folder, LoadTask(task).value(), cpu)->recipes,
                testing::Contains(testing::Field(&RecalledRecipe::same_workload, true)));
  }
}

TEST_F(KnowledgeCommands, FindADamagedTableAndSaveWhatIsLeft) {
  MadeUpSearch(LongSoftmax()).Run(40).Teach(folder_);
  for (const auto& entry : std::filesystem::directory_iterator(folder_ / "db")) {
    if (entry.path().extension() != ".sst") continue;
    std::string bytes = FileContents(entry.path()).value_or("");
    bytes[100] ^= 1;
    ASSERT_TRUE(WriteAtomically(entry.path(), bytes).ok());
  }
  const Ending stats = Landrace({"kb", "stats", "--knowledge", "knowledge"});
  EXPECT_EQ(stats.status, 1);
  EXPECT_THAT(stats.err, testing::HasSubstr("kb repair"));
  const int saved = Kb({"repair", "--knowledge", "knowledge"})["attempts"];
  EXPECT_THAT(saved, testing::AllOf(testing::Gt(20), testing::Lt(40)));
  EXPECT_EQ(Attempts(), saved);
}

TEST_F(KnowledgeCommands, ListRevertAndRestoreAModelsEdits) {
  MadeUpSearch(LongSoftmax()).Run(5).Teach(DefaultKnowledgeFolder().value());
  const auto first = [&] { return Kb({"query", "fusion"})["insights"].at(0); };
  const nlohmann::json before = first();
  const nlohmann::json edit = {
      {"id", "171"},
      {"action", "ACTION_REWORD"},
      {"text", "fuse it all into one kernel"},
      {"insight", std::to_string(std::stoull(std::string(before["id"]), nullptr, 16))},
      {"reason", "clearer"},
      {"model", "openai:fake"},
      {"run", "r"},
      {"call", "7"}};
  ASSERT_TRUE(
      WriteAtomically(root_ / "edit.jsonl", nlohmann::json({{"format", 1}, {"edit", edit}}).dump())
          .ok());
  EXPECT_EQ(Kb({"import", "edit.jsonl"})["new_edits"], 1);
  EXPECT_THAT(Landrace({"kb", "query", "fusion"}).out,
              testing::ContainsRegex("fuse it all.*by openai:fake, in call 7 of run r"));
  EXPECT_EQ(first()["gain"], before["gain"]);
  Kb({"revert", Kb({"edits"})["edits"].at(0)["id"]});
  EXPECT_EQ(Kb({"import", "edit.jsonl"})["new_edits"], 0);
  EXPECT_EQ(first(), before);
  EXPECT_EQ(Kb({"revert", "--run", "r", "--restore"})["edits"].at(0)["reverted"], false);
  EXPECT_EQ(first()["technique"], edit["text"]);
}

TEST_F(KnowledgeCommands, ADefaultFolderThatCannotBeMadeOnlyWarns) {
  ASSERT_TRUE(WriteAtomically(DefaultKnowledgeFolder()->parent_path(), "in the way").ok());
  EXPECT_THAT(Search({"run", "20000.yaml", "--out", "a", "--evals", "2"}).err,
              testing::HasSubstr("going on without"));
}

TEST_F(KnowledgeCommands, NameWhatIsWrongWithTheirInput) {
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{"run", "20000.yaml", "--knowledge", "20000.yaml"}, "not a folder"},
      {{"run", "20000.yaml", "--knowledge", "20000.yaml/below"}, "cannot use"},
      {{"kb"}, "give a command"},
      {{"kb", "quer"}, "did you mean 'query'"},
      {{"kb", "stats", "--knowledge", "none"}, "takes a folder"},
      {{"kb", "stats", "--knowledge", "."}, "holds other things"},
      {{"kb", "revert"}, "give the ids"},
      {{"kb", "revert", "abc"}, "names no edit"},
      {{"kb", "repair"}, "no records"},
      {{"kb", "query", "--bottleneck", "latncy"}, "did you mean 'latency'"},
      {{"kb", "query", "--dtype", "f33"}, "unknown type"},
      {{"kb", "query", "--top", "0"}, "--top"},
      {{"kb", "query", "--task", "missing.yaml"}, "missing.yaml"},
      {{"kb", "query", "--embedder", "bert"}, "openai:MODEL"},
      {{"kb", "import", "20000.yaml"}, "20000.yaml:1:"}};
  for (const auto& [arguments, cause] : cases) {
    const Ending ending = Landrace(arguments);
    EXPECT_EQ(ending.status, 2) << cause;
    EXPECT_THAT(ending.err, testing::HasSubstr(cause));
  }
  EXPECT_FALSE(std::filesystem::exists(DefaultKnowledgeFolder().value()));
}

}  // namespace
}  // namespace landrace
