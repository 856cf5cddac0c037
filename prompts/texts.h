// The texts that prompts are made of: the files of prompts/texts/, or the user's in their place.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "proto/store.pb.h"
#include "task/status.h"

namespace landrace {

using Placeholders = std::map<std::string, std::string, std::less<>>;

class PromptTexts {
 public:
  // A text's name is its file's, with or without ".md".
  explicit PromptTexts(const proto::LlmSettings& settings = {});

  // Each {{key}} becomes its value, in one pass, so that no value is read for placeholders.
  std::string Fill(std::string_view name, const Placeholders& values = {}) const;
  // What follows "KEY:" on a line of the text; empty if it has no such line.
  std::string Entry(std::string_view name, std::string_view key) const;

 private:
  Placeholders replaced_;
};

// InvalidArgument for a name that is unknown or repeated, or for a placeholder that the built-in
// text of that name does not have.
absl::Status CheckPromptTexts(const proto::LlmSettings& settings);

// Writes each built-in text as FOLDER/NAME.md. If one is there with other contents, it gives
// InvalidArgument and writes none.
absl::Status WriteBuiltInTexts(const std::filesystem::path& folder);

// `text` in a fenced block that nothing in it can close.
std::string Fenced(std::string_view text, std::string_view language = "text");
// On one line, and cut to about `most` bytes.
std::string OneLine(std::string_view text, size_t most);
// Without its middle if it has more than `most` bytes. Whole lines are kept where there are any.
std::string Abridged(std::string_view text, size_t most);

}  // namespace landrace
