// One HTML file: the page, and then its documents in bundles of gzip and base64. No document
// can therefore end an element, and a browser unpacks only the bundles that it needs.
#pragma once

#include <string>

#include "task/status.h"

namespace landrace {

class ReportFile {
 public:
  // `summary` is plain text, for viewers that run no script.
  explicit ReportFile(const std::string& summary);

  // A key has only letters, digits, '/' and ':'. What the first view needs should come first.
  absl::Status Add(const std::string& key, const std::string& json);
  // Keeps the documents so far apart from those to come.
  absl::Status EndBundle();
  absl::StatusOr<std::string> Finish() &&;

 private:
  std::string html_;
  std::string keys_, members_;  // Of the open bundle.
};

}  // namespace landrace
