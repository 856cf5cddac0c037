#include "archive/content_hash.h"

#include <string>

namespace landrace {
namespace {

// A new source is hashed by its emitter, the portfolio and the fold in turn, a byte at a time.
uint64_t HashOfRecurringText(const std::string& text) {
  constexpr size_t kLongestKept = 1 << 16;
  thread_local std::string last;
  thread_local uint64_t hash = ContentHash(last);
  if (text.size() > kLongestKept) return ContentHash(text);
  if (text != last) hash = ContentHash(last = text);
  return hash;
}

}  // namespace

// FNV-1a.
uint64_t ContentHash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

uint64_t SourceHash(const proto::Kernel& kernel) {
  uint64_t hash = HashOfRecurringText(kernel.source());
  // A sum, as the params come in no fixed order.
  for (const auto& param : kernel.params()) {
    const uint64_t part = ContentHash(param.first + "=" + std::to_string(param.second) + ";");
    hash += (part ^ (part >> 32)) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

}  // namespace landrace
