#include "knowledge/words.h"

#include <algorithm>
#include <cctype>
#include <sstream>
#include <unordered_map>

#include "absl/strings/str_split.h"

namespace landrace {
namespace {

constexpr std::string_view kVocabularyText =
#include "knowledge/vocabulary.txt.inc"
    ;

constexpr size_t kLongestPhrase = 4;
constexpr double kOperatorWeight = 3;

struct Concept {
  std::string name;
  std::string wider;
  double weight = 1;
  bool listed = false;
  bool everyday = false;  // Its phrase is also common outside the field.
};

std::vector<std::string> SplitWords(std::string_view text) {
  std::vector<std::string> words(1);
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || c >= 0x80) {
      words.back() += static_cast<char>(std::tolower(c));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  for (std::string& word : words) {
    if (word.size() > 3 && word.ends_with('s')) word.pop_back();
  }
  return words;
}

std::string PhraseAt(const std::vector<std::string>& words, size_t first, size_t count) {
  std::string phrase = words[first];
  for (size_t i = 1; i < count; ++i) phrase.append(" ").append(words[first + i]);
  return phrase;
}

std::unordered_map<std::string, Concept> ReadVocabulary() {
  std::unordered_map<std::string, Concept> concepts;
  std::istringstream lines{std::string(kVocabularyText)};
  for (std::string line; std::getline(lines, line);) {
    const size_t colon = line.find(':');
    if (line.starts_with('#') || colon == std::string::npos) continue;
    Concept entry{.listed = true};
    std::string sign;
    std::istringstream(line.substr(0, colon)) >> entry.weight >> entry.name >> sign >> entry.wider;
    std::vector<std::string> phrases = absl::StrSplit(line.substr(colon + 1), ',');
    const bool everyday = line.starts_with("everyday");
    if (!everyday) phrases.push_back(entry.name);
    for (const std::string& phrase : phrases) {
      const std::vector<std::string> words = SplitWords(phrase);
      if (words.empty()) continue;
      if (everyday) {
        concepts.at(PhraseAt(words, 0, words.size())).everyday = true;
      } else {
        concepts[PhraseAt(words, 0, words.size())] = entry;
      }
    }
  }
  return concepts;
}

// "Reduce over rows", "warp reduce" and "reduce long rows" name the operator, and "reduce register
// spills" does not.
bool ReduceIsAVerb(const std::vector<Concept>& concepts,
                   const std::vector<std::string>& first_words, size_t at) {
  const auto is_one_of = [&](size_t k, std::string_view list) {
    return k < first_words.size() &&
           list.find(" " + first_words[k] + " ") != std::string_view::npos;
  };
  if (!is_one_of(at, " reduce reducing ") || is_one_of(at - 1, " warp block row column tree ") ||
      is_one_of(at + 1, " over along across down on in of with kernel ")) {
    return false;
  }
  const auto object =
      std::find_if(concepts.begin() + static_cast<ptrdiff_t>(at) + 1, concepts.end(),
                   [](const Concept& next) { return next.weight > 0; });
  if (object == concepts.end()) return false;
  const bool is_data = object->listed && (object->weight == 1 || object->weight == 1.25 ||
                                          object->name == "row" || object->name == "element");
  return !is_data;
}

// The longest phrase wins. Bare numbers are left out.
std::vector<Concept> ConceptsIn(std::string_view text) {
  static const std::unordered_map<std::string, Concept> vocabulary = ReadVocabulary();
  const std::vector<std::string> words = SplitWords(text);
  std::vector<Concept> found;
  std::vector<std::string> first_words;
  for (size_t at = 0, length = 1; at < words.size(); at += length) {
    Concept next{.name = words[at]};
    for (length = std::min(kLongestPhrase, words.size() - at);; --length) {
      const auto listed = vocabulary.find(PhraseAt(words, at, length));
      if (listed != vocabulary.end()) next = listed->second;
      if (next.listed || length == 1) break;
    }
    const bool number = next.name.find_first_not_of("0123456789x") == std::string::npos;
    if (number) continue;
    found.push_back(std::move(next));
    first_words.push_back(words[at]);
  }
  for (size_t at = 0; at < found.size(); ++at) {
    if (ReduceIsAVerb(found, first_words, at))
      found[at] = {.name = "the", .weight = 0, .listed = true};
  }
  return found;
}

// As "swimming pool" is: a word that no text has, with nothing to say that kernels are meant.
bool IsForeign(const std::vector<Concept>& concepts,
               const std::function<bool(const std::string&)>& is_used) {
  int everyday = 0;
  int strange = 0;
  for (const Concept& found : concepts) {
    if (found.weight == 0 && found.name != "kernel") continue;
    if (found.listed && !found.everyday) return false;
    ++(found.listed || (is_used && is_used(found.name)) ? everyday : strange);
  }
  return 3 * strange > everyday;
}

}  // namespace

std::vector<std::string> TermsOf(std::string_view text) {
  std::vector<std::string> terms;
  for (const Concept& found : ConceptsIn(text)) {
    if (found.weight == 0) continue;
    terms.push_back(found.name);
    if (!found.wider.empty()) terms.push_back(found.wider);
  }
  std::sort(terms.begin(), terms.end());
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  return terms;
}

WordQuery::WordQuery(std::string_view text, const std::function<bool(const std::string&)>& is_used,
                     bool sized) {
  constexpr size_t kMostTerms = 62;  // And two special cases.
  // A long question is mostly words of no account, which must not drown those that matter.
  constexpr double kMostUnlistedWeight = 3;
  std::vector<Concept> concepts = ConceptsIn(text);
  foreign_ = IsForeign(concepts, is_used);
  std::erase_if(concepts, [](const Concept& found) { return found.weight == 0; });
  std::stable_sort(concepts.begin(), concepts.end(),
                   [](const Concept& a, const Concept& b) { return a.listed && !b.listed; });
  const auto bit_of = [&](const std::string& term) -> uint64_t {
    if (term.empty()) return 0;
    const size_t at = std::find(terms_.begin(), terms_.end(), term) - terms_.begin();
    if (at == terms_.size()) terms_.push_back(term);
    return uint64_t{1} << at;
  };
  uint64_t asked = 0;
  double unlisted_weight = 0;
  for (const Concept& found : concepts) {
    if (terms_.size() + 2 > kMostTerms) break;
    const uint64_t own = bit_of(found.name);
    if ((asked & own) != 0) continue;
    asked |= own;
    wanted_.push_back({found.weight, own, bit_of(found.wider)});
    (found.listed ? total_weight_ : unlisted_weight) += found.weight;
  }
  total_weight_ += std::min(unlisted_weight, kMostUnlistedWeight);
  if (sized || empty()) return;
  unasked_ = bit_of("odd");
  unasked_ = (unasked_ | bit_of("column")) & ~asked;
}

double WordQuery::Coverage(uint64_t mask) const {
  constexpr double kWiderCredit = 0.45;
  constexpr double kLeastCoverage = 0.4;
  constexpr double kUnaskedCredit = 0.88;
  double covered = 0;
  bool names_operator = false;
  bool has_operator = false;
  for (const Wanted& wanted : wanted_) {
    const double credit = (mask & wanted.own) != 0     ? 1
                          : (mask & wanted.wider) != 0 ? kWiderCredit
                                                       : 0;
    covered += wanted.weight * credit;
    names_operator |= wanted.weight >= kOperatorWeight;
    has_operator |= wanted.weight >= kOperatorWeight && credit > 0;
  }
  if (foreign_ || covered < kLeastCoverage * total_weight_ || names_operator != has_operator)
    return 0;
  if (empty()) return 1;
  return std::min(covered / total_weight_, 1.0) * ((mask & unasked_) != 0 ? kUnaskedCredit : 1);
}

}  // namespace landrace
