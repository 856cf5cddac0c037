// How workers and clients find a coordinator, and how the two come to trust each other.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "task/status.h"

namespace landrace {

struct HostAndPort {
  std::string host;
  int port = 0;
};

absl::StatusOr<HostAndPort> ParseHostAndPort(const std::string& address);
bool IsLoopback(const std::string& host);
std::string HostName();

// What a token file holds. A token always goes with TLS, and without one there is neither.
struct Credentials {
  std::string token;
  std::string roots;  // PEM. Without any, the certificate that the token yields is trusted.

  bool operator==(const Credentials&) const = default;
};

// No error repeats what the file holds.
absl::StatusOr<Credentials> ReadTokenFile(const std::filesystem::path& file);
// Only its owner can read it. A file that is already there stays, and gives an error.
absl::Status WriteTokenFile(const std::filesystem::path& file, const Credentials& credentials);

struct Endpoint {
  std::string address;  // HOST:PORT or unix:PATH.
  Credentials credentials;

  bool operator==(const Endpoint&) const = default;
};

// The values of --connect and --token-file.
struct Route {
  std::string connect;  // HOST:PORT, unix:PATH, or the folder of a run or of `serve`.
  std::optional<std::string> token_file;
};

bool LeadsToFolder(const Route& route);
// A folder is read anew each time, and gives Unavailable while it names no coordinator.
absl::StatusOr<Endpoint> FindEndpoint(const Route& route);

// Where a coordinator says how to reach it, inside its folder.
std::filesystem::path PublishedFile(const std::filesystem::path& folder, const std::string& name);
constexpr const char* kAddressFile = "address";
constexpr const char* kTokenFile = "token";
constexpr const char* kCertificateFile = "certificate.pem";
// What the address file holds.
std::string AddressFileText(const std::string& address, bool needs_token);

}  // namespace landrace
