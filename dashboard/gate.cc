#include "dashboard/gate.h"

#include <ifaddrs.h>
#include <netdb.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace landrace {
namespace {

// As a URL has them.
std::set<std::string> InterfaceAddresses() {
  std::set<std::string> addresses;
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return addresses;
  for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (each->ifa_addr == nullptr) continue;
    const bool six = each->ifa_addr->sa_family == AF_INET6;
    if (getnameinfo(each->ifa_addr, six ? sizeof(sockaddr_in6) : sizeof(sockaddr_in), text.data(),
                    text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      addresses.insert(six ? "[" + std::string(text.data()) + "]" : text.data());
    }
  }
  freeifaddrs(interfaces);
  return addresses;
}

std::string NameWithoutPort(const std::string& address) {
  return absl::AsciiStrToLower(ParseHostAndPort(address).value_or(HostAndPort{address}).host);
}

}  // namespace

Gate::Gate(const Listening& listening) : token_(listening.token) {
  if (IsLoopback(NameWithoutPort(listening.address))) return;
  names_ = InterfaceAddresses();
  for (const std::string& name : {listening.address, listening.advertised, HostName()}) {
    if (!name.empty()) names_.insert(NameWithoutPort(name));
  }
}

// A site that points its own name at this machine still sends that name. Any port will do, as a
// tunnel has one of its own.
bool Gate::IsOwnHost(const std::string& header) const {
  const std::string name = NameWithoutPort(header);
  return IsLoopback(name) || names_.contains(name);
}

// A script sends it as a bearer, and a browser as the password of any user.
bool Gate::HasToken(const std::string& authorization) const {
  const std::string value = authorization.substr(authorization.find(' ') + 1);
  if (absl::StartsWithIgnoreCase(authorization, "Bearer ")) return IsSameSecret(value, token_);
  std::string login;
  return absl::StartsWithIgnoreCase(authorization, "Basic ") &&
         absl::Base64Unescape(value, &login) &&
         IsSameSecret(login.substr(login.find(':') + 1), token_);
}

Admission Gate::Admit(const std::string& method, const std::string& host,
                      const std::string& authorization) const {
  if (!IsOwnHost(host)) return Admission::kForeignHost;
  if (!token_.empty() && !HasToken(authorization)) return Admission::kNeedsToken;
  return method == "GET" || method == "HEAD" ? Admission::kAdmitted : Admission::kNotARead;
}

}  // namespace landrace
