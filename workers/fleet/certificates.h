// Tokens, and the TLS identity that a token yields.
#pragma once

#include <string>

#include "task/status.h"

namespace landrace {

// The name in every certificate that a token yields, wherever its coordinator runs.
constexpr const char* kCertifiedName = "landrace";

struct TlsIdentity {
  std::string certificate;  // All are PEM.
  std::string key;
  std::string authority;  // What a client must trust.
};

// 256 random bits, as text.
absl::StatusOr<std::string> NewToken();

// Its key is derived from the token. So whoever has the token can tell the coordinator from an
// impostor before sending it, and needs no other file.
absl::StatusOr<TlsIdentity> IdentityOfToken(const std::string& token);

// InvalidArgument unless both can be read, and belong together.
absl::Status CheckIdentity(const TlsIdentity& identity);

// Its time does not depend on where the two differ.
bool IsSameSecret(const std::string& one, const std::string& other);

std::string Sha256Hex(const std::string& bytes);

}  // namespace landrace
