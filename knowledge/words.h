// Text search with nothing to download: the field's words, from vocabulary.txt.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace landrace {

// What a text is about, each once: the vocabulary's concepts with the wider ones above them, and
// any other words as they are.
std::vector<std::string> TermsOf(std::string_view text);

class WordQuery {
 public:
  // `is_used` says whether any text has a word that the vocabulary lacks. `sized` says that
  // the query had sizes, which tell more than words of whether its rows are odd, or are columns.
  explicit WordQuery(std::string_view text,
                     const std::function<bool(const std::string&)>& is_used = nullptr,
                     bool sized = false);

  // Whether it has nothing but words such as "faster" and "kernel".
  bool empty() const { return wanted_.empty(); }
  // At most 64. Bit k of a mask says that a text has term k.
  const std::vector<std::string>& terms() const { return terms_; }
  // From 0 to 1: how much of the query a text answers. It is 0 for too little, for a text that
  // has nothing to do with the operators that the query names, and for a query from another field.
  // It is a little less for a special case that the query did not ask for.
  double Coverage(uint64_t mask) const;

 private:
  struct Wanted {
    double weight = 0;
    uint64_t own = 0;
    uint64_t wider = 0;
  };

  std::vector<std::string> terms_;
  std::vector<Wanted> wanted_;
  uint64_t unasked_ = 0;  // The bits of those special cases.
  double total_weight_ = 0;
  bool foreign_ = false;
};

}  // namespace landrace
