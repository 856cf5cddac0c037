#include "dashboard/report_file.h"

#include <fmt/format.h>
#include <zlib.h>

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "dashboard/page.h"

namespace landrace {
namespace {

constexpr size_t kBundleBytes = 1 << 20;

absl::StatusOr<std::string> Gzipped(std::string text) {
  constexpr int kLevel = 4, kGzipWindow = MAX_WBITS + 16, kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, kLevel, Z_DEFLATED, kGzipWindow, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    return absl::ResourceExhaustedError("zlib has no memory");
  }
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const bool whole = deflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_in == text.size();
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (!whole) return absl::ResourceExhaustedError("a part of the report is too large to compress");
  return packed;
}

}  // namespace

ReportFile::ReportFile(const std::string& summary)
    : html_(fmt::format(
          "{}<noscript><pre class=\"summary\">{}</pre></noscript>\n", PageHtml(PageKind::kReport),
          absl::StrReplaceAll(summary, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}))) {}

absl::Status ReportFile::Add(const std::string& key, const std::string& json) {
  if (key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789/:") != std::string::npos) {
    return absl::InternalError("a document's key is not plain");
  }
  members_ += fmt::format("{}\"{}\":{}", keys_.empty() ? "{" : ",", key, json);
  keys_ += (keys_.empty() ? "" : " ") + key;
  return members_.size() < kBundleBytes ? absl::OkStatus() : EndBundle();
}

absl::Status ReportFile::EndBundle() {
  if (keys_.empty()) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const std::string packed, Gzipped(std::exchange(members_, {}) + "}"));
  html_ += fmt::format("<script type=\"application/gzip\" data-holds=\"{}\">{}</script>\n",
                       std::exchange(keys_, {}), absl::Base64Escape(packed));
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReportFile::Finish() && {
  LR_RETURN_IF_ERROR(EndBundle());
  return std::move(html_) + "</html>\n";
}

}  // namespace landrace
