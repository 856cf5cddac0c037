#include "knowledge/query_sizes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "knowledge/workload.h"

#include "task/source_text.h"

namespace landrace {
namespace {

constexpr double kLargestSize = 1e15;

class SizeScanner {
 public:
  explicit SizeScanner(std::string_view text) : text_(absl::AsciiStrToLower(std::string(text))) {}

  QuerySizes Scan() {
    std::string last_word;
    while (at_ < text_.size()) {
      const size_t start = at_;
      if (absl::ascii_isdigit(Peek())) {
        if (TakeSizes(last_word)) continue;
        at_ = start;
      }
      const std::string word = TakeWord();
      if (!word.empty() && word != "of" && word != "size") last_word = word;
      if (word.empty()) {
        in_brackets_ = Peek() == '[' || Peek() == '(' || (in_brackets_ && Peek() == ' ');
        ++at_;
      }
      sizes_.rest += text_.substr(start, at_ - start);
    }
    return sizes_;
  }

 private:
  char Peek(size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  bool DigitAt(size_t ahead) const { return absl::ascii_isdigit(Peek(ahead)); }

  void Skip(std::string_view signs) {
    at_ = std::min(text_.find_first_not_of(signs, at_), text_.size());
  }

  std::string TakeWord() {
    const size_t start = at_;
    while (absl::ascii_isalnum(Peek())) ++at_;
    return text_.substr(start, at_ - start);
  }

  double TakeDigits() {
    double number = 0;
    for (; DigitAt(0); ++at_) number = number * 10 + (Peek() - '0');
    return number;
  }

  // "50,257", "2^20", "128k" or "1.5m".
  double TakeNumber() {
    double number = TakeDigits();
    while (((Peek() == ',' && !in_brackets_) || Peek() == '_') && DigitAt(1) && DigitAt(2) &&
           DigitAt(3) && !DigitAt(4)) {
      ++at_;
      number = number * 1000 + TakeDigits();
    }
    if ((Peek() == '.' || Peek() == '^') && DigitAt(1)) {
      const char sign = Peek();
      const size_t start = ++at_;
      const double digits = TakeDigits();
      number = sign == '^' ? std::pow(number, digits)
                           : number + digits / std::pow(10, static_cast<double>(at_ - start));
    }
    if ((Peek() == 'k' || Peek() == 'm') && (!absl::ascii_isalpha(Peek(1)) || Peek(1) == 'x')) {
      number *= text_[at_++] == 'k' ? 1024 : 1024 * 1024;
    }
    if (constexpr std::string_view kMillion = " million";
        text_.compare(at_, kMillion.size(), kMillion) == 0) {
      at_ += kMillion.size();
      number *= 1e6;
    }
    return number < kLargestSize ? number : kLargestSize;
  }

  // "4096x768", "4096 by 768" or "[4096, 768]".
  std::vector<double> TakeShape() {
    std::vector<double> shape = {TakeNumber()};
    while (true) {
      const size_t end = at_;
      Skip(" ");
      if (Peek() == 'x' || Peek() == '*' || (Peek() == ',' && in_brackets_)) {
        ++at_;
      } else if (text_.compare(at_, 3, "by ") == 0 || text_.compare(at_, 2, "\xc3\x97") == 0) {
        at_ += 2;
      } else {
        at_ = text_.size();
      }
      Skip(" ");
      if (!DigitAt(0)) {
        at_ = end;
        return shape;
      }
      shape.push_back(TakeNumber());
    }
  }

  // False for numbers that are no tensor's size, such as "128 bit" and "3x3".
  bool TakeSizes(const std::string& before) {
    constexpr double kLargestWindow = 11;
    const std::vector<double> shape = TakeShape();
    if (absl::ascii_isalpha(Peek())) return false;
    const size_t end = at_;
    Skip(" -");
    std::string unit = TakeWord();
    if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
    const bool rows = front::IsAmong(unit, " row sequence sample ") || before == "batch";
    const bool columns = front::IsAmong(unit, " column col classe logit feature ");
    if (front::IsAmong(
            unit, " bit byte kb mb gb thread lane warp block register sm ms us time percent ") ||
        Peek() == '%' || front::IsAmong(before, " axis cuda sm top rtx stride ") ||
        (*std::max_element(shape.begin(), shape.end()) <= kLargestWindow && !rows && !columns)) {
      return false;
    }
    if (!columns && !front::IsAmong(unit, " row element wide long ")) at_ = end;
    double leading = 1;
    for (size_t i = 0; i + 1 < shape.size(); ++i) leading *= shape[i];
    if (shape.size() > 1) sizes_.rows = std::llround(std::min(leading, kLargestSize));
    int64_t& last = shape.size() > 1 || columns ? sizes_.columns
                    : rows                      ? sizes_.rows
                                                : sizes_.length;
    last = std::llround(shape.back());
    return true;
  }

  const std::string text_;
  size_t at_ = 0;
  bool in_brackets_ = false;
  QuerySizes sizes_;
};

// Whether its rows are the user's columns.
bool RunsDown(const proto::WorkloadFacts& situation) {
  return situation.strided() && Folds(situation);
}

}  // namespace

int64_t QuerySizes::LengthFor(const proto::WorkloadFacts& situation) const {
  const int64_t named = RunsDown(situation) ? rows : columns;
  return named != 0 ? named : length;
}

double QuerySizes::Nearness(const proto::WorkloadFacts& situation) const {
  constexpr double kForADoubling = 0.55;
  constexpr double kForAMismatch = 0.7;
  constexpr double kLeast = 0.02;
  constexpr int64_t kLongest = 1 << 23;
  const int64_t along = LengthFor(situation);
  const int64_t across = RunsDown(situation) ? columns : rows;
  // "400000 columns" says little of a kernel that runs down them.
  double nearness = along == 0 && RunsDown(situation) ? kForAMismatch * kForAMismatch : 1;
  if (along != 0) {
    // A situation's length stands for the range from half of it to twice it.
    const double doublings = std::abs(std::log2(static_cast<double>(std::min(along, kLongest)) /
                                                static_cast<double>(situation.row_length() + 1)));
    nearness *= std::pow(kForADoubling, std::max(doublings - 1, 0.0) / (Folds(situation) ? 1 : 4));
  }
  if (across != 0 && (across < 128) != (situation.rows() < 128)) nearness *= kForAMismatch;
  const int64_t run = RunsDown(situation) ? columns : along;
  if (run != 0 &&
      (run * ElementBytes(situation.dtype()) % 16 != 0) != (situation.alignment() < 16)) {
    nearness *= kForAMismatch;
  }
  return std::max(nearness, kLeast);
}

QuerySizes ReadQuerySizes(std::string_view text) { return SizeScanner(text).Scan(); }

}  // namespace landrace
