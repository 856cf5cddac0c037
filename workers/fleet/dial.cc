#include "workers/fleet/dial.h"

#include <fmt/format.h>
#include <grpc/support/log.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "absl/synchronization/mutex.h"
#include "workers/fleet/certificates.h"

namespace landrace {
namespace {

grpc::ChannelArguments DialArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kLargestMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  for (const auto& [name, value] : LeanChannelArguments()) arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A connection of its own, so that dialling again replaces one that has gone dead.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return arguments;
}

// Deriving it takes a while, and a process dials with one token again and again.
absl::StatusOr<std::string> AuthorityOf(const std::string& token) {
  static std::mutex mutex;
  static std::map<std::string, std::string> by_token;
  const std::lock_guard lock(mutex);
  if (!by_token.contains(token)) {
    LR_ASSIGN_OR_RETURN(const TlsIdentity identity, IdentityOfToken(token));
    by_token[token] = identity.authority;
  }
  return by_token[token];
}

bool Mentions(const grpc::Status& status, const char* words) {
  return status.error_message().find(words) != std::string::npos;
}

bool CertificateWasRefused(const grpc::Status& status) {
  // gRPC passes on OpenSSL's first complaint, which differs with what was wrong with it.
  return (Mentions(status, "SSL_ERROR_SSL") && !Mentions(status, "wrong version number")) ||
         Mentions(status, "is not in peer certificate");
}

// Tries the address in the other manner: with TLS if the endpoint has none, and else without. No
// token of the user's is sent.
grpc::Status TryOtherManner(const Endpoint& endpoint) {
  Endpoint other{.address = endpoint.address};
  static const std::string unknown = NewToken().value_or("-");
  if (endpoint.credentials.token.empty()) other.credentials.token = unknown;
  const auto channel = Dial(other);
  if (!channel.ok()) return {grpc::UNAVAILABLE, ""};
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(3));
  grpc::Slice nothing;
  const grpc::ByteBuffer request(&nothing, 1);
  grpc::ByteBuffer reply;
  grpc::CompletionQueue queue;
  grpc::GenericStub stub(*channel);
  const auto call =
      stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check", request, &queue);
  call->StartCall();
  grpc::Status status;
  call->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  return status;
}

// Why the two ends do not trust each other, or nothing.
std::string Distrust(const Endpoint& endpoint, const grpc::Status& status) {
  if (status.error_code() == grpc::UNAUTHENTICATED) return "refused the token";
  if (status.error_code() != grpc::UNAVAILABLE || Mentions(status, "Connection refused") ||
      Mentions(status, "No such file")) {
    return "";
  }
  if (endpoint.credentials.token.empty()) {
    if (!CertificateWasRefused(TryOtherManner(endpoint))) return "";
    return "refused the connection, as it needs a token; give --token-file";
  }
  if (!CertificateWasRefused(status)) {
    if (!Mentions(status, "andshake") || !TryOtherManner(endpoint).ok()) return "";
    return "has no token or TLS, so the connection is refused; give both ends the same "
           "--token-file, or neither";
  }
  if (!endpoint.credentials.roots.empty()) {
    return "is refused, as the token file's certificate does not vouch for it under this host name";
  }
  return "does not have this token, so the connection is refused; --token-file must be a copy of "
         "the coordinator's, with its certificate if it has one of its own";
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::Channel>> Dial(const Endpoint& endpoint) {
  QuietenGrpc();
  grpc::ChannelArguments arguments = DialArguments();
  const Credentials& credentials = endpoint.credentials;
  if (credentials.token.empty()) {
    return grpc::CreateCustomChannel(endpoint.address, grpc::InsecureChannelCredentials(),
                                     arguments);
  }
  grpc::SslCredentialsOptions tls;
  tls.pem_root_certs = credentials.roots;
  if (credentials.roots.empty()) {
    LR_ASSIGN_OR_RETURN(tls.pem_root_certs, AuthorityOf(credentials.token));
    arguments.SetSslTargetNameOverride(kCertifiedName);
  }
  return grpc::CreateCustomChannel(
      endpoint.address,
      grpc::CompositeChannelCredentials(grpc::SslCredentials(tls),
                                        grpc::AccessTokenCredentials(credentials.token)),
      arguments);
}

absl::Status ExplainCall(const Endpoint& endpoint, const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (const std::string distrust = Distrust(endpoint, status); !distrust.empty()) {
    return absl::UnauthenticatedError(
        fmt::format("the coordinator at {} {}", endpoint.address, distrust));
  }
  if (status.error_code() == grpc::UNAVAILABLE) {
    return absl::UnavailableError(fmt::format("cannot reach the coordinator at {}: {}",
                                              endpoint.address, status.error_message()));
  }
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

std::vector<std::pair<const char*, int>> LeanChannelArguments() {
  // A fixed window takes the place of the pings that would size it after almost every call.
  return {{GRPC_ARG_HTTP2_BDP_PROBE, 0},
          {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 * kChunkBytes},
          {GRPC_ARG_ENABLE_CHANNELZ, 0}};
}

void QuietenGrpc() {
  // Debian's Abseil keeps a graph of all of gRPC's locks, unless it is told not to.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
}

}  // namespace landrace
