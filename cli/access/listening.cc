#include "cli/access/listening.h"

#include <fmt/format.h>

#include "archive/files.h"
#include "cli/shell/words.h"

namespace landrace {
namespace {

bool IsThere(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::exists(file, ignored);
}

absl::StatusOr<TlsIdentity> ReadOwnIdentity(const ServiceFlags& flags) {
  if (!flags.tls_cert || !flags.tls_key) {
    return absl::InvalidArgumentError("--tls-cert and --tls-key go together");
  }
  const std::optional<std::string> certificate = FileContents(*flags.tls_cert);
  const std::optional<std::string> key = FileContents(*flags.tls_key);
  if (!certificate || !key) {
    return absl::InvalidArgumentError("cannot read " + (key ? *flags.tls_cert : *flags.tls_key));
  }
  // The certificate's text goes to every worker.
  if (certificate->find("PRIVATE KEY") != std::string::npos) {
    return absl::InvalidArgumentError(
        fmt::format("{} holds a key; give --tls-cert the certificates alone", *flags.tls_cert));
  }
  TlsIdentity identity{*certificate, *key, *certificate};
  const absl::Status status = CheckIdentity(identity);
  if (status.ok()) return identity;
  return absl::InvalidArgumentError(fmt::format("--tls-cert {} and --tls-key {}: {}",
                                                *flags.tls_cert, *flags.tls_key,
                                                std::string(status.message())));
}

absl::StatusOr<std::string> FindOrMakeToken(const ServiceFlags& flags,
                                            const std::filesystem::path& folder) {
  constexpr size_t kShortestSoundToken = 20;
  const std::filesystem::path file = flags.token_file.value_or(PublishedFile(folder, kTokenFile));
  if (flags.token_file && !IsThere(file) &&
      (file.empty() || !IsThere(std::filesystem::absolute(file).parent_path()))) {
    return absl::InvalidArgumentError(
        fmt::format("--token-file: there is no folder for '{}'", file.string()));
  }
  if (!IsThere(file) || (!flags.token_file && folder.empty())) return NewToken();
  LR_ASSIGN_OR_RETURN(const Credentials credentials, ReadTokenFile(file));
  if (!credentials.roots.empty() && !flags.tls_cert) {
    return absl::InvalidArgumentError(fmt::format(
        "{} has a certificate, which workers will expect; give --tls-cert and --tls-key",
        file.string()));
  }
  if (credentials.token.size() < kShortestSoundToken) {
    Tell(
        fmt::format("warning: the token in {} is short enough to be guessed; name a file that is "
                    "not there, and landrace makes one",
                    file.string()));
  }
  return credentials.token;
}

absl::StatusOr<std::filesystem::path> KeepToken(const Listening& listening,
                                                const std::filesystem::path& folder) {
  const TlsIdentity& identity = listening.identity;
  LR_RETURN_IF_ERROR(WriteAtomically(PublishedFile(folder, kCertificateFile), identity.authority));
  const Credentials credentials{
      listening.token, identity.authority == identity.certificate ? identity.authority : ""};
  std::filesystem::path file = listening.token_file;
  if (file.empty()) {
    file = PublishedFile(folder, kTokenFile);
    std::error_code ignored;
    if (ReadTokenFile(file).value_or(Credentials()) != credentials)
      std::filesystem::remove(file, ignored);
  }
  if (!IsThere(file)) LR_RETURN_IF_ERROR(WriteTokenFile(file, credentials));
  return file;
}

}  // namespace

absl::StatusOr<Listening> ReadListening(const std::string& listen, const ServiceFlags& flags,
                                        const std::filesystem::path& folder) {
  Listening listening{.address = listen,
                      .token_file = flags.token_file.value_or(""),
                      .advertised = flags.advertise.value_or("")};
  const bool own_identity = flags.tls_cert || flags.tls_key;
  if (listen.empty()) {
    if (flags.dashboard_listen) return Listening();  // The other flags are then the dashboard's.
    if (!flags.token_file && !own_identity && !flags.advertise) return listening;
    return absl::InvalidArgumentError("--token-file, --tls-cert and --advertise need --listen");
  }
  const std::string& host = listening.advertised;
  if (flags.advertise && (host.empty() || host.find_first_of(" \n/") != std::string::npos ||
                          (host.find(':') != std::string::npos && !host.ends_with(']')))) {
    return absl::InvalidArgumentError(
        fmt::format("--advertise takes a host's name or address with no port, not '{}'", host));
  }
  LR_ASSIGN_OR_RETURN(const HostAndPort parsed, ParseHostAndPort(listen));
  if (IsLoopback(parsed.host) && !flags.token_file && !own_identity) return listening;
  LR_ASSIGN_OR_RETURN(listening.token, FindOrMakeToken(flags, folder));
  LR_ASSIGN_OR_RETURN(listening.identity,
                      own_identity ? ReadOwnIdentity(flags) : IdentityOfToken(listening.token));
  return listening;
}

absl::StatusOr<ServedKnowledge> KnowledgeToServe(const std::string& folder) {
  ServedKnowledge knowledge{.folder = folder};
  if (folder.empty()) return knowledge;
  LR_ASSIGN_OR_RETURN(knowledge.embedder, MakeEmbedder(std::nullopt, std::nullopt));
  return knowledge;
}

absl::Status Announce(const Server& server, const std::filesystem::path& folder) {
  const bool secured = !server.listening().token.empty();
  std::filesystem::path token_file;
  if (secured) {
    LR_ASSIGN_OR_RETURN(token_file, KeepToken(server.listening(), folder));
  }
  LR_RETURN_IF_ERROR(WriteAtomically(PublishedFile(folder, kAddressFile),
                                     AddressFileText(server.advertised(), secured)));
  Tell("listening on " + server.address());
  if (secured) {
    Tell(fmt::format("with TLS and a token; others join with --connect {} --token-file {}",
                     ShellWord(server.advertised()), ShellWord(token_file.string())));
  }
  return absl::OkStatus();
}

void WithdrawAddress(const std::filesystem::path& folder) {
  std::error_code ignored;
  const std::filesystem::path file = PublishedFile(folder, kAddressFile);
  std::filesystem::remove(file, ignored);
  std::filesystem::remove(file.parent_path(), ignored);  // Unless it holds a token.
}

}  // namespace landrace
