#include "coordinator/server.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <thread>

#include "coordinator/admission.h"
#include "coordinator/local_workers.h"
#include "tests/coordinator/campaign_testing.h"
#include "workers/fleet/coordinator_link.h"
#include "workers/fleet/dial.h"

namespace landrace {
namespace {

std::string TextOf(const absl::Status& status) { return std::string(status.message()); }

TEST(Server, ListensBeyondLoopbackOnlyWithAToken) {
  for (const char* host : {"127.0.0.1", "127.9.0.1", "localhost", "[::1]"}) {
    EXPECT_TRUE(IsLoopback(host)) << host;
  }
  for (const char* host : {"0.0.0.0", "[::]", "127.0.0.1.invalid", "128.0.0.1"}) {
    EXPECT_FALSE(IsLoopback(host)) << host;
  }
  for (const char* address : {":1", "127.0.0.1", "127.0.0.1:65536", "127.0.0.1:-1"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ParseHostAndPort(address).status())) << address;
  }
  Coordinator coordinator;
  // No machine has this address, so nothing would listen even without the check.
  EXPECT_THAT(TextOf(Server::Start({"192.0.2.1:0"}, coordinator).status()),
              testing::HasSubstr("needs a token"));
}

TEST(Server, DoesNotShareItsPortAndKeepsItsSocketPrivate) {
  Coordinator first;
  Coordinator second;
  const auto on_port = Server::Start({"127.0.0.1:0"}, first).value();
  EXPECT_FALSE(Server::Start({on_port->address()}, second).ok());

  auto server = Server::Start({}, second).value();
  const auto folder = std::filesystem::path(server->address().substr(5)).parent_path();
  EXPECT_EQ(std::filesystem::status(folder).permissions(), std::filesystem::perms::owner_all);
  server.reset();
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST(Server, SendsAWorkloadLargerThanAnyMessageInChunks) {
  Coordinator coordinator;
  const auto server = Server::Start({}, coordinator).value();
  proto::Workload workload;
  std::string& data = *workload.mutable_task()->add_inputs()->mutable_data();
  data.resize(kLargestMessageBytes + 12345);
  for (size_t k = 0; k < data.size(); k += 4099) data[k] = static_cast<char>(k);
  auto shelved = coordinator.shelf().Put(workload);
  const std::string key = shelved->key;
  CoordinatorLink link({server->address()}, 60);
  EXPECT_TRUE(link.FetchWorkload(key)->task().inputs(0).data() == data);
  shelved.reset();
  EXPECT_TRUE(absl::IsNotFound(link.FetchWorkload(key).status()));
}

TEST(TokenFile, HoldsOneLineAndAnyCertificatesAndIsNeverQuoted) {
  const auto folder = PrivateFolder::Create().value();
  const std::filesystem::path file = folder->path() / "token";
  const auto read = [&](const std::string& text) {
    EXPECT_TRUE(WriteAtomically(file, text).ok());
    return ReadTokenFile(file);
  };
  for (const char* text : {"sesame", "sesame\n", "\xef\xbb\xbf sesame \r\n\r\n"}) {
    EXPECT_EQ(read(text).value(), Credentials{"sesame"});
  }
  EXPECT_EQ(read("sesame\n-----BEGIN X\n").value(), (Credentials{"sesame", "-----BEGIN X\n"}));
  for (const char* text : {"", "\n", "sesame\nseed", "sesam\xc3\xa9", "-----BEGIN sesame"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(read(text).status())) << text;
    EXPECT_THAT(TextOf(read(text).status()), testing::Not(testing::HasSubstr("sesam")));
  }
  EXPECT_FALSE(WriteTokenFile(file, {"another"}).ok());
  EXPECT_EQ(FileContents(file), "-----BEGIN sesame");
}

TEST(Gpus, AreTheEntriesThatTheDriverCountsAsTheyWereWritten) {
  using testing::ElementsAre;
  EXPECT_THAT(SplitGpus(std::nullopt, 3), ElementsAre("0", "1", "2"));
  EXPECT_THAT(SplitGpus("7,GPU-8f2,MIG-a/1", 3), ElementsAre("7", "GPU-8f2", "MIG-a/1"));
  EXPECT_THAT(SplitGpus("3,1,-1,2", 2), ElementsAre("3", "1"));
  EXPECT_THAT(SplitGpus("3,-1", 1), ElementsAre());
  EXPECT_THAT(SplitGpus("", 4), ElementsAre());
}

TEST(Admission, TakesEveryPathUrlAndKeyFromTheCoordinator) {
  proto::Settings offer;
  offer.set_knowledge("/ours");
  offer.set_no_peers(true);
  offer.mutable_llm()->set_max_usd(5);
  proto::ModelSettings& offered = *offer.mutable_llm()->add_models();
  offered.set_name("openai:m");
  offered.set_url("ours");
  offered.set_input_usd(2);

  proto::Settings asked;
  EXPECT_FALSE(AdmitSettings(asked, offer).ok()) << "it would never end";
  asked.set_evaluations(1);
  asked.set_knowledge("/theirs");
  asked.set_origin("/theirs");
  asked.set_run_id("another run's");
  asked.mutable_slurm()->mutable_worker()->add_flags("--output=/theirs");
  asked.mutable_llm()->set_max_usd(50);
  proto::ModelSettings& model = *asked.mutable_llm()->add_models();
  model.set_name("openai:m");
  model.set_input_usd(0);
  proto::Settings expected = offer;
  expected.set_evaluations(1);
  expected.mutable_archive();
  EXPECT_EQ(AdmitSettings(asked, offer)->DebugString(), expected.DebugString());

  for (const auto field : {&proto::ModelSettings::mutable_url, &proto::ModelSettings::mutable_name,
                           &proto::ModelSettings::mutable_key_variable}) {
    proto::Settings other = asked;
    *(other.mutable_llm()->mutable_models(0)->*field)() = "dir:/theirs";
    EXPECT_TRUE(absl::IsInvalidArgument(AdmitSettings(other, offer).status()));
  }

  proto::Task task = ToProto(ParseTask(kNormTask, "t").value());
  EXPECT_EQ(AdmitTask(task), absl::OkStatus());
  task.add_options("-I/theirs");
  EXPECT_FALSE(AdmitTask(task).ok());
  task.clear_options();
  task.add_headers()->set_name("../theirs.h");
  EXPECT_FALSE(AdmitTask(task).ok());
}

TEST(LocalWorkers, AreRestartedOnlySoOftenWithoutAResultAndGetTheirOwnEnvironment) {
  setenv("A_KEY", "4", 1);
  LocalWorkers workers(
      {WorkerLaunch{{"/bin/sh", "-c", "exit $CUDA_VISIBLE_DEVICES$A_KEY"}, "3", {"A_KEY"}}});
  absl::Status status;
  while (status.ok()) {
    status = workers.Tend(0);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  EXPECT_THAT(TextOf(status), testing::HasSubstr("4 times"));
  EXPECT_THAT(TextOf(status), testing::HasSubstr("exit status 3;"));
}

}  // namespace
}  // namespace landrace
