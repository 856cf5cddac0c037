#include "coordinator/server.h"

#include <fmt/format.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <sys/resource.h>

#include <utility>

#include "archive/files.h"
#include "coordinator/campaign_service.h"
#include "coordinator/coordinator.h"
#include "coordinator/grpc_status.h"
#include "coordinator/knowledge_service.h"
#include "proto/coordinator.grpc.pb.h"
#include "workers/fleet/dial.h"

namespace landrace {
namespace {

// A call that waits holds no thread.
class WorkerService final : public proto::Coordinator::CallbackService {
 public:
  explicit WorkerService(landrace::Coordinator& coordinator) : coordinator_(coordinator) {}

  using Context = grpc::CallbackServerContext;
  using Reactor = grpc::ServerUnaryReactor;

  Reactor* Join(Context* context, const proto::JoinRequest* request,
                proto::JoinReply* reply) override {
    return Post(context, reply, [request](Dispatcher& dispatcher, const auto& respond) {
      respond(dispatcher.Join(*request));
    });
  }
  Reactor* TakeLeases(Context* context, const proto::TakeLeasesRequest* request,
                      proto::TakeLeasesReply* reply) override {
    return Post(context, reply, [request](Dispatcher& dispatcher, const auto& respond) {
      dispatcher.TakeLeases(*request, respond);
    });
  }
  Reactor* Report(Context* context, const proto::ReportRequest* request,
                  proto::ReportReply* reply) override {
    return Post(context, reply, [request](Dispatcher& dispatcher, const auto& respond) {
      dispatcher.Report(*request, respond);
    });
  }
  Reactor* Leave(Context* context, const proto::LeaveRequest* request,
                 proto::LeaveReply* reply) override {
    return Post(context, reply, [request](Dispatcher& dispatcher, const auto& respond) {
      dispatcher.Leave(*request);
      respond(proto::LeaveReply());
    });
  }
  Reactor* GetWorkload(Context* context, const proto::GetWorkloadRequest* request,
                       proto::Workload* reply) override {
    Reactor* reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(coordinator_.shelf().Whole(*request), reply));
    return reactor;
  }
  Reactor* GetWorkloadChunk(Context* context, const proto::GetWorkloadRequest* request,
                            proto::WorkloadChunk* reply) override {
    Reactor* reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(coordinator_.shelf().Chunk(*request), reply));
    return reactor;
  }

 private:
  // The request and the reply last until the call is finished.
  template <typename Reply, typename Handle>
  Reactor* Post(Context* context, Reply* reply, Handle handle) {
    Reactor* reactor = context->DefaultReactor();
    coordinator_.Post([=](const absl::StatusOr<Dispatcher*>& dispatcher) {
      const Responder<Reply> respond = [reactor, reply](absl::StatusOr<Reply> outcome) {
        reactor->Finish(ToGrpc(std::move(outcome), reply));
      };
      if (!dispatcher.ok()) return respond(dispatcher.status());
      handle(**dispatcher, respond);
    });
    return reactor;
  }

  landrace::Coordinator& coordinator_;
};

// It runs before any service sees a call.
class TokenCheck final : public grpc::AuthMetadataProcessor {
 public:
  explicit TokenCheck(const std::string& token) : expected_("Bearer " + token) {}

  bool IsBlocking() const override { return false; }
  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* /*context*/,
                       OutputMetadata* consumed, OutputMetadata* /*response*/) override {
    const auto found = metadata.find("authorization");
    if (found == metadata.end() ||
        !IsSameSecret(std::string(found->second.data(), found->second.size()), expected_)) {
      return {grpc::UNAUTHENTICATED, "the token is wrong or missing"};
    }
    consumed->emplace("authorization", expected_);
    return grpc::Status::OK;
  }

 private:
  const std::string expected_;
};

std::shared_ptr<grpc::ServerCredentials> ServerCredentialsFor(const Listening& listening) {
  if (listening.token.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({listening.identity.key, listening.identity.certificate});
  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::SslServerCredentials(tls);
  credentials->SetAuthMetadataProcessor(std::make_shared<TokenCheck>(listening.token));
  return credentials;
}

// Each worker has a connection, and the usual soft limit is 1,024.
void AllowManyConnections() {
  rlimit files = {};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
  setrlimit(RLIMIT_NOFILE, &files);
}

std::string AdvertisedHost(const Listening& listening, const std::string& host) {
  if (!listening.advertised.empty()) return listening.advertised;
  return host == "0.0.0.0" || host == "[::]" ? HostName() : host;
}

class GrpcServer final : public Server {
 public:
  GrpcServer(Listening listening, Coordinator* coordinator, CampaignDesk* desk,
             ServedKnowledge knowledge)
      : listening_(std::move(listening)), coordinator_(coordinator) {
    if (coordinator != nullptr) services_.push_back(std::make_unique<WorkerService>(*coordinator));
    if (desk != nullptr) services_.push_back(MakeCampaignService(*coordinator, *desk));
    if (knowledge.folder.empty()) return;
    services_.push_back(MakeKnowledgeService(knowledge.folder, std::move(knowledge.embedder)));
  }

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    if (coordinator_ != nullptr) coordinator_->Close();
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(500));
  }

  absl::Status Listen() {
    grpc::ServerBuilder builder;
    if (listening_.address.empty() || !listening_.token.empty()) {
      LR_ASSIGN_OR_RETURN(folder_, PrivateFolder::Create());
      advertised_ = address_ = local_address_ = "unix:" + (folder_->path() / "socket").string();
      builder.AddListeningPort(local_address_, grpc::InsecureServerCredentials());
    }
    if (!listening_.address.empty()) return ListenOnPort(builder);
    return Build(builder) ? absl::OkStatus()
                          : absl::UnavailableError("cannot listen on " + address_);
  }

  const std::string& address() const override { return address_; }
  const std::string& advertised() const override { return advertised_; }
  const std::string& local_address() const override { return local_address_; }
  const Listening& listening() const override { return listening_; }

 private:
  absl::Status ListenOnPort(grpc::ServerBuilder& builder) {
    LR_ASSIGN_OR_RETURN(const HostAndPort wanted, ParseHostAndPort(listening_.address));
    if (listening_.token.empty() && !IsLoopback(wanted.host)) {
      return absl::InvalidArgumentError(fmt::format("listening on {} needs a token", wanted.host));
    }
    // Given the name, gRPC would settle for one of its addresses, and share the port after all.
    const std::string host = wanted.host == "localhost" ? "127.0.0.1" : wanted.host;
    AllowManyConnections();
    int port = 0;
    builder.AddListeningPort(fmt::format("{}:{}", host, wanted.port),
                             ServerCredentialsFor(listening_), &port);
    if (!Build(builder) || port == 0) {
      return absl::UnavailableError(
          fmt::format("cannot listen on {}:{}; is the port in use{}?", host, wanted.port,
                      IsLoopback(host) ? "" : ", or the address not this machine's"));
    }
    address_ = fmt::format("{}:{}", host, port);
    advertised_ = fmt::format("{}:{}", AdvertisedHost(listening_, host), port);
    if (local_address_.empty()) local_address_ = address_;
    return absl::OkStatus();
  }

  bool Build(grpc::ServerBuilder& builder) {
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    // Frees the connections of machines that have gone without a word.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 120000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    for (const auto& [name, value] : LeanChannelArguments())
      builder.AddChannelArgument(name, value);
    builder.SetMaxReceiveMessageSize(kLargestMessageBytes);
    for (const auto& service : services_) builder.RegisterService(service.get());
    server_ = builder.BuildAndStart();
    return server_ != nullptr;
  }

  const Listening listening_;
  Coordinator* coordinator_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<PrivateFolder> folder_;
  std::string address_;
  std::string advertised_;
  std::string local_address_;
  std::unique_ptr<grpc::Server> server_;
};

absl::StatusOr<std::unique_ptr<Server>> StartGrpcServer(const Listening& listening,
                                                        Coordinator* coordinator,
                                                        CampaignDesk* desk,
                                                        ServedKnowledge knowledge) {
  QuietenGrpc();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<GrpcServer>(listening, coordinator, desk, std::move(knowledge));
  LR_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Listening& listening,
                                                      Coordinator& coordinator, CampaignDesk* desk,
                                                      ServedKnowledge knowledge) {
  return StartGrpcServer(listening, &coordinator, desk, std::move(knowledge));
}

absl::StatusOr<std::unique_ptr<Server>> Server::StartWithoutRun(const Listening& listening,
                                                                ServedKnowledge knowledge) {
  return StartGrpcServer(listening, nullptr, nullptr, std::move(knowledge));
}

}  // namespace landrace
