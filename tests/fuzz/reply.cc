// The input is a model's reply. If it has the byte 1, what follows is the kernel that it edits.

#include <fmt/format.h>

#include "emitters/llm/reply_parser.h"
#include "prompts/edits.h"
#include "prompts/texts.h"
#include "tests/fuzz/properties.h"

namespace landrace::fuzz {

bool CheckReply(std::string_view bytes) {
  const size_t split = bytes.find('\1');
  const std::string_view reply = bytes.substr(0, split);
  const std::string current =
      split == std::string_view::npos ? "" : NormalizedReply(bytes.substr(split + 1));
  const ParsedReply parsed = ParseReply(reply, current);
  RequireReadable("IDEA: " + parsed.idea);
  Require(parsed.idea.find('\n') == std::string::npos && parsed.idea.size() < 700,
          "an idea is one short line");
  const ParsedReply windows = ParseReply(AsOnWindows(reply), current);
  Require(windows.idea == parsed.idea && windows.source == parsed.source,
          "a BOM and CRLF change nothing");
  if (!parsed.source.ok()) {
    RequireReadable(std::string(parsed.source.status().message()));
    return false;
  }
  const std::string& source = *parsed.source;
  RequireReadable(source + '\n');
  RequireOk(CheckProtectedText(current, source), "protected text stays");
  Require(CodeFingerprint(" // A remark.\n" + source) == CodeFingerprint(source),
          "a comment changes no fingerprint");
  // These two would be read as the reply's own words.
  if (source.find("<<<<<") != std::string::npos || !source.starts_with("/*")) return true;
  const ParsedReply quoted = ParseReply(Fenced(source), "");
  Require(!quoted.source.ok() || *quoted.source == source || *quoted.source == source + '\n',
          "a fenced file is taken whole");
  return true;
}

}  // namespace landrace::fuzz
