#include "archive/content_hash.h"

#include <string>

namespace landrace {

// FNV-1a.
uint64_t ContentHash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

uint64_t SourceHash(const proto::Kernel& kernel) {
  uint64_t hash = ContentHash(kernel.source());
  // A sum, as the params come in no fixed order.
  for (const auto& param : kernel.params()) {
    const uint64_t part = ContentHash(param.first + "=" + std::to_string(param.second) + ";");
    hash += (part ^ (part >> 32)) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

}  // namespace landrace
