#include "coordinator/server.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <grpcpp/grpcpp.h>

#include <charconv>
#include <limits>
#include <utility>

#include "archive/files.h"
#include "coordinator/grpc_status.h"
#include "coordinator/knowledge_service.h"
#include "proto/coordinator.grpc.pb.h"

namespace landrace {
namespace {

// Protobuf's own limit, as a task carries the data of its files.
constexpr int kLargestMessageBytes = std::numeric_limits<int>::max();

bool IsLoopback(const std::string& host) {
  in_addr address = {};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

class GrpcServer final : public Server, public proto::Coordinator::Service {
 public:
  GrpcServer(Dispatcher* dispatcher, ServedKnowledge knowledge) : dispatcher_(dispatcher) {
    if (knowledge.folder.empty()) return;
    knowledge_ = MakeKnowledgeService(knowledge.folder, std::move(knowledge.embedder));
  }

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    if (dispatcher_ != nullptr) dispatcher_->Close();
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(500));
  }

  absl::Status ListenOnPrivateSocket() {
    LR_ASSIGN_OR_RETURN(folder_, PrivateFolder::Create());
    address_ = "unix:" + (folder_->path() / "socket").string();
    if (Bind(address_) == 0) return absl::UnavailableError("cannot listen on " + address_);
    return absl::OkStatus();
  }

  absl::Status ListenOn(const HostAndPort& wanted) {
    // Given the name, gRPC would settle for one of its addresses, and share the port after all.
    const std::string host = wanted.host == "localhost" ? "127.0.0.1" : wanted.host;
    const int port = Bind(fmt::format("{}:{}", host, wanted.port));
    if (port == 0) {
      return absl::UnavailableError(
          fmt::format("cannot listen on {}:{}; is the port in use?", host, wanted.port));
    }
    address_ = fmt::format("{}:{}", host, port);
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

  grpc::Status Join(grpc::ServerContext* /*context*/, const proto::JoinRequest* request,
                    proto::JoinReply* reply) override {
    return ToGrpc(dispatcher_->Join(*request), reply);
  }
  grpc::Status TakeLeases(grpc::ServerContext* /*context*/, const proto::TakeLeasesRequest* request,
                          proto::TakeLeasesReply* reply) override {
    return ToGrpc(dispatcher_->TakeLeases(*request), reply);
  }
  grpc::Status GetWorkload(grpc::ServerContext* /*context*/,
                           const proto::GetWorkloadRequest* request,
                           proto::Workload* reply) override {
    return ToGrpc(dispatcher_->GetWorkload(*request), reply);
  }
  grpc::Status Report(grpc::ServerContext* /*context*/, const proto::ReportRequest* request,
                      proto::ReportReply* /*reply*/) override {
    return ToGrpc(dispatcher_->Report(*request));
  }

 private:
  // The port, or 0 on failure.
  int Bind(const std::string& address) {
    int port = 0;
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kLargestMessageBytes);
    builder.SetMaxSendMessageSize(kLargestMessageBytes);
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    if (dispatcher_ != nullptr) builder.RegisterService(this);
    if (knowledge_ != nullptr) builder.RegisterService(knowledge_.get());
    server_ = builder.BuildAndStart();
    return server_ == nullptr ? 0 : port;
  }

  Dispatcher* dispatcher_;
  std::unique_ptr<grpc::Service> knowledge_;
  std::unique_ptr<PrivateFolder> folder_;
  std::string address_;
  std::unique_ptr<grpc::Server> server_;
};

absl::StatusOr<std::unique_ptr<Server>> StartGrpcServer(const std::string& address,
                                                        Dispatcher* dispatcher,
                                                        ServedKnowledge knowledge) {
  LR_RETURN_IF_ERROR(CheckListenAddress(address));
  auto server = std::make_unique<GrpcServer>(dispatcher, std::move(knowledge));
  LR_RETURN_IF_ERROR(address.empty() ? server->ListenOnPrivateSocket()
                                     : server->ListenOn(*ParseHostAndPort(address)));
  return server;
}

}  // namespace

absl::StatusOr<HostAndPort> ParseHostAndPort(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon != std::string::npos && colon > 0) {
    uint16_t port = 0;
    const char* const end = address.data() + address.size();
    const auto [stop, error] = std::from_chars(address.data() + colon + 1, end, port);
    if (error == std::errc() && stop == end) return HostAndPort{address.substr(0, colon), port};
  }
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not HOST:PORT, such as 127.0.0.1:7070", address));
}

absl::Status CheckListenAddress(const std::string& address) {
  if (address.empty()) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const HostAndPort parsed, ParseHostAndPort(address));
  if (IsLoopback(parsed.host)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("cannot listen on {}: this version has no tokens or TLS, so it listens on "
                  "loopback only, such as 127.0.0.1:{}",
                  parsed.host, parsed.port));
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const std::string& address,
                                                      Dispatcher& dispatcher,
                                                      ServedKnowledge knowledge) {
  return StartGrpcServer(address, &dispatcher, std::move(knowledge));
}

absl::StatusOr<std::unique_ptr<Server>> Server::StartWithoutRun(const std::string& address,
                                                                ServedKnowledge knowledge) {
  return StartGrpcServer(address, nullptr, std::move(knowledge));
}

}  // namespace landrace
