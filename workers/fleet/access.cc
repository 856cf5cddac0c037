#include "workers/fleet/access.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

namespace landrace {
namespace {

constexpr std::string_view kNeedsTokenWord = "token";

// Nothing if it cannot be read. A pipe or a device works too.
std::optional<std::string> SmallFileText(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(1 << 20, '\0');
  stream.read(text.data(), std::ssize(text));
  if (!stream.eof()) return std::nullopt;
  text.resize(stream.gcount());
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

absl::StatusOr<Endpoint> EndpointInFolder(const Route& route) {
  std::istringstream lines(SmallFileText(PublishedFile(route.connect, kAddressFile)).value_or(""));
  Endpoint endpoint;
  std::string need;
  std::getline(lines, endpoint.address);
  lines >> need;
  if (endpoint.address.empty()) {
    return absl::UnavailableError(fmt::format("no coordinator listens for {}", route.connect));
  }
  if (need != kNeedsTokenWord) return endpoint;
  const std::filesystem::path own = PublishedFile(route.connect, kTokenFile);
  if (!route.token_file && access(own.c_str(), R_OK) != 0) {
    return absl::UnauthenticatedError(
        fmt::format("the coordinator of {} needs its token; give --token-file", route.connect));
  }
  LR_ASSIGN_OR_RETURN(endpoint.credentials, ReadTokenFile(route.token_file.value_or(own)));
  return endpoint;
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

bool IsLoopback(const std::string& host) {
  in_addr address = {};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

absl::StatusOr<Credentials> ReadTokenFile(const std::filesystem::path& file) {
  constexpr size_t kLongestToken = 1024;
  const std::optional<std::string> text = SmallFileText(file);
  if (!text) return absl::InvalidArgumentError("cannot read the token file " + file.string());
  const size_t pem = std::min(text->find("-----BEGIN "), text->size());
  Credentials credentials{.roots = text->substr(pem)};
  std::string& token = credentials.token = text->substr(0, pem);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  if (token.empty() || token.size() > kLongestToken ||
      !std::all_of(token.begin(), token.end(), [](char c) { return c >= ' ' && c <= '~'; })) {
    return absl::InvalidArgumentError(
        fmt::format("{} holds no token, which is one line of 1 to {} ASCII characters",
                    file.string(), kLongestToken));
  }
  return credentials;
}

absl::Status WriteTokenFile(const std::filesystem::path& file, const Credentials& credentials) {
  const std::string text = credentials.token + "\n" + credentials.roots;
  // A worker that waits for the file must never see a part of it.
  std::string draft = file.string() + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  const bool written =
      descriptor >= 0 && write(descriptor, text.data(), text.size()) == std::ssize(text) &&
      fsync(descriptor) == 0 &&
      (link(draft.c_str(), file.c_str()) == 0 ||
       (errno != EEXIST && std::rename(draft.c_str(), file.c_str()) == 0));  // No hard links.
  const std::string cause = std::strerror(errno);
  if (descriptor >= 0) {
    close(descriptor);
    unlink(draft.c_str());
  }
  if (written) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("cannot write the token file {}: {}", file.string(), cause));
}

bool LeadsToFolder(const Route& route) {
  std::error_code ignored;
  return std::filesystem::is_directory(route.connect, ignored);
}

absl::StatusOr<Endpoint> FindEndpoint(const Route& route) {
  if (LeadsToFolder(route)) return EndpointInFolder(route);
  if (!route.connect.starts_with("unix:") && !ParseHostAndPort(route.connect).ok()) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not HOST:PORT, such as 127.0.0.1:7070, nor a coordinator's folder",
                    route.connect));
  }
  Endpoint endpoint{.address = route.connect};
  if (route.token_file) {
    LR_ASSIGN_OR_RETURN(endpoint.credentials, ReadTokenFile(*route.token_file));
  }
  return endpoint;
}

// No task's folder begins with a dot.
std::filesystem::path PublishedFile(const std::filesystem::path& folder, const std::string& name) {
  return folder / ".coordinator" / name;
}

std::string AddressFileText(const std::string& address, bool needs_token) {
  return needs_token ? fmt::format("{}\n{}\n", address, kNeedsTokenWord) : address + "\n";
}

}  // namespace landrace
