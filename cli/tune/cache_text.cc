#include "cli/tune/cache_text.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <memory>
#include <string_view>

#include "task/loose_json.h"

namespace landrace::tuning {
namespace {

constexpr size_t kLargestCacheBytes = size_t{2} << 30;

// A file that was being written when its machine stopped can end in zero bytes.
bool IsLooseEnd(unsigned char last) {
  return std::isalpha(last) != 0 || std::isspace(last) != 0 || last == '-' || last == '\0';
}

}  // namespace

absl::StatusOr<std::string> ReadUnpacked(const std::filesystem::path& file) {
  const auto unreadable = [&](std::string_view cause) {
    return absl::InvalidArgumentError(fmt::format("cannot read {}: {}", file.string(), cause));
  };
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(file.c_str(), "rbe"), gzclose);
  if (!stream) return unreadable(std::strerror(errno));
  absl::Status too_large =
      unreadable(fmt::format("it holds more than {} GiB", kLargestCacheBytes >> 30));
  std::error_code unknown;
  if (std::filesystem::file_size(file, unknown) > kLargestCacheBytes && !unknown) return too_large;
  std::string text;
  std::string block(1 << 18, '\0');
  for (int got = 1; got > 0;) {
    got = gzread(stream.get(), block.data(), block.size());
    if (text.size() + std::max(got, 0) > kLargestCacheBytes) return too_large;
    text.append(block, 0, std::max(got, 0));
  }
  int error = Z_OK;
  gzerror(stream.get(), &error);
  if (error == Z_OK || error == Z_BUF_ERROR) return text;
  return unreadable(error == Z_ERRNO ? std::strerror(errno) : "its gzip data is damaged");
}

std::string AsStrictJson(const std::string& text) {
  std::string_view rest = text;
  while (!rest.empty() && IsLooseEnd(rest.back())) rest.remove_suffix(1);
  return front::StrictJson(rest, 1, front::NonFinite::kMakeNull);
}

}  // namespace landrace::tuning
