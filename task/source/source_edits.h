// Changes to a source text that leave every line at its number.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace landrace::front {

// Positions are those of the original text throughout.
class SourceEdits {
 public:
  explicit SourceEdits(std::string_view text) : text_(text), erased_(text.size()) {}

  void Erase(size_t begin, size_t end) { Mark(begin, end, true); }
  void Restore(size_t begin, size_t end) { Mark(begin, end, false); }
  bool IsErased(size_t at) const { return erased_[at]; }
  // `text` has no line break.
  void Insert(size_t at, const std::string& text) { inserted_[at] = text; }

  std::string Result() const {
    std::string result;
    auto next = inserted_.begin();
    for (size_t at = 0; at < text_.size(); ++at) {
      if (next != inserted_.end() && next->first == at) result += (next++)->second;
      if (!erased_[at] || text_[at] == '\n') result += text_[at];
    }
    return result;
  }

 private:
  void Mark(size_t begin, size_t end, bool erased) {
    for (size_t at = begin; at < end; ++at) erased_[at] = erased;
  }

  std::string_view text_;
  std::vector<bool> erased_;
  std::map<size_t, std::string> inserted_;
};

}  // namespace landrace::front
