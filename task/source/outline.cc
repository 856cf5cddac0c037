#include "task/source/outline.h"

#include <algorithm>
#include <exception>

#include "absl/strings/ascii.h"
#include "task/source/macro_meanings.h"
#include "task/source/system_headers.h"

namespace landrace::front {
namespace {

using Span = std::span<const Lexeme>;
using OutlineKind = Outlined::Kind;

constexpr int kMaxOutlineDepth = 64;

// Shared by the outliners of one source. Its limits keep odd text from taking the host's time.
struct OutlineWork {
  MacroMeanings macros;
  int64_t steps_left = 50'000'000;
};
struct OutOfSteps : std::exception {};

bool IsCapitals(std::string_view word) {
  return word.size() > 2 && std::none_of(word.begin(), word.end(), absl::ascii_islower);
}

// What is in front of a declaration's body or initialiser.
struct Head {
  bool function = false;
  bool type = false;  // It has a class key.
  bool initialised = false;
  bool indirect = false;  // A pointer or an array.
  std::optional<size_t> class_body;
  std::vector<std::string_view> names;
  std::vector<const Lexeme*> words;  // Outside all brackets.

  const Lexeme* Find(std::string_view list) const {
    for (const Lexeme* word : words) {
      if (IsAmong(word->text, list)) return word;
    }
    return nullptr;
  }
};

// Such as `using vec = std::vector<int>`. A class is judged by its head, and each member by itself.
bool NeedsHostLibrary(const Outlined& found) {
  if (found.kind != OutlineKind::kNeutral && found.kind != OutlineKind::kAssertion) return false;
  const auto opens_body = [&](const Lexeme& token) {
    return token.text == "{" && !found.members.empty();
  };
  return NamesHostLibrary(
      {found.tokens.begin(), std::find_if(found.tokens.begin(), found.tokens.end(), opens_body)});
}

class Outliner {
 public:
  Outliner(const LexedSource& source, Span tokens, int depth, OutlineWork& work)
      : source_(source), tokens_(tokens), depth_(depth), work_(work) {}

  std::vector<Outlined> Scope(bool in_class) {
    std::vector<Outlined> found;
    while (at_ < tokens_.size() && depth_ < kMaxOutlineDepth) {
      if (tokens_[at_].repeats || Text(at_) == ";" || Text(at_) == "}") {
        ++at_;
      } else if (in_class && IsAmong(Text(at_), " public private protected ")) {
        at_ += 2;
      } else {
        const size_t first = at_;
        Outlined next = Next(in_class);
        at_ = std::clamp(at_, first + 1, tokens_.size());
        while (at_ < tokens_.size() && tokens_[at_].repeats) ++at_;
        next.tokens = tokens_.subspan(first, at_ - first);
        if (NeedsHostLibrary(next)) next.kind = OutlineKind::kHostOnly;
        found.push_back(std::move(next));
      }
    }
    return found;
  }

 private:
  void Spend(int64_t steps) const {
    if ((work_.steps_left -= steps) < 0) throw OutOfSteps();
  }

  std::string_view Text(size_t i) const {
    Spend(1);
    return i < tokens_.size() ? tokens_[i].text : "";
  }
  bool IsName(size_t i) const { return i < tokens_.size() && tokens_[i].is_name(); }

  // Just past the bracket that closes the one at `i`.
  size_t PastGroup(size_t i) const {
    for (int depth = 0; i < tokens_.size(); ++i) {
      if (!tokens_[i].repeats) depth += BracketStep(Text(i));
      if (depth == 0) return i + 1;
    }
    return i;
  }

  size_t PastSemicolon(size_t i) const {
    while (i < tokens_.size() && Text(i) != ";")
      i = BracketStep(Text(i)) > 0 ? PastGroup(i) : i + 1;
    return i + 1;
  }

  // A '<' with space on both sides is a comparison.
  bool OpensArguments(size_t i) const {
    if (Text(i) != "<" || i == 0 || i + 1 == tokens_.size() || !IsName(i - 1)) return false;
    return Text(i - 1) == "template" || tokens_[i - 1].end() == tokens_[i].at ||
           tokens_[i].end() == tokens_[i + 1].at;
  }

  // Just past the template arguments at `i`, or past the '<' alone if they never end.
  size_t PastArguments(size_t start) const {
    int depth = 0;
    for (size_t i = start; i < tokens_.size() && Text(i) != ";";) {
      depth += i == start || OpensArguments(i) ? 1 : Text(i) == ">" ? -1 : 0;
      i = BracketStep(Text(i)) > 0 ? PastGroup(i) : i + 1;
      if (depth == 0) return i;
    }
    return start + 1;
  }

  std::vector<Outlined> Inside(size_t brace, bool in_class) const {
    const size_t end = std::max(PastGroup(brace) - 1, brace + 1);
    return Outliner(source_, tokens_.subspan(brace + 1, end - brace - 1), depth_ + 1, work_)
        .Scope(in_class);
  }

  Outlined Next(bool in_class) {
    const size_t key = Text(at_) == "inline" ? at_ + 1 : at_;
    if (Text(key) == "namespace" || (Text(key) == "extern" && Text(key + 1) == "{")) {
      return Namespace(key);
    }
    if (Text(at_) == "static_assert") return Simple(OutlineKind::kAssertion);
    if (Text(at_) == "using" && Text(at_ + 1) == "namespace") return Simple(OutlineKind::kUsing);
    const size_t instantiates = Text(at_) == "extern" ? at_ + 1 : at_;
    if (Text(instantiates) == "template" && Text(instantiates + 1) != "<") {
      return Simple(OutlineKind::kHostOnly);
    }
    if (std::optional<Outlined> expansion = Expansion(in_class)) return *std::move(expansion);
    return Classified(ReadHead(), in_class);
  }

  Outlined Simple(OutlineKind kind) {
    at_ = PastSemicolon(at_);
    return {.kind = kind};
  }

  Outlined Namespace(size_t key) {
    Outlined found = {.kind = OutlineKind::kNamespace};
    for (at_ = key + 1; at_ < tokens_.size() && !IsAmong(Text(at_), " { = ; "); ++at_) {
      if (IsName(at_)) found.names.push_back(Text(at_));
    }
    if (Text(at_) == "{") {
      found.members = Inside(at_, false);
      at_ = PastGroup(at_);
    } else {
      found.kind = OutlineKind::kNeutral;  // An alias.
      at_ = PastSemicolon(at_);
    }
    return found;
  }

  std::optional<Outlined> Expansion(bool in_class) {
    const std::string_view name = Text(at_);
    const std::vector<MacroDefinition>& macros = source_.DefinitionsOf(name);
    const bool called = Text(at_ + 1) == "(";
    const size_t end = called ? PastGroup(at_ + 1) : at_ + 1;
    if (macros.empty()) {
      // From a host library, as is TORCH_DECLARE_THING(x), with no semicolon.
      if (in_class || !called || !IsCapitals(name) || name.starts_with('_') || !IsName(end)) {
        return std::nullopt;
      }
      at_ = end;
      return Outlined{.kind = OutlineKind::kHostOnly};
    }
    if (Text(end) != ";" && !work_.macros.EndsItself(name)) return std::nullopt;
    Outlined found = {.kind = OutlineKind::kExpansion};
    for (const MacroDefinition& macro : macros) {
      Spend(1000 + 100 * std::ssize(macro.body));
      for (Outlined& member : Outliner(source_, macro.body, depth_ + 8, work_).Scope(in_class)) {
        found.members.push_back(std::move(member));
      }
    }
    const auto for_host = [](const Outlined& member) { return member.for_host(); };
    if (!found.members.empty() &&
        std::all_of(found.members.begin(), found.members.end(), for_host) &&
        !MarksDevice(tokens_.subspan(at_, end - at_))) {
      found = {.kind = OutlineKind::kHostOnly};
    }
    at_ = Text(end) == ";" ? end + 1 : end;
    return found;
  }

  bool MarksDevice(Span tokens) const {
    return std::any_of(tokens.begin(), tokens.end(),
                       [&](const Lexeme& token) { return work_.macros.MarksDevice(token.text); });
  }

  // Moves past the declaration.
  Head ReadHead() {
    Head head;
    bool any_parentheses = false;
    while (at_ < tokens_.size() && Text(at_) != ";") {
      if (tokens_[at_].repeats) {
        ++at_;
      } else if (Text(at_) == "operator" || (Text(at_) == "(" && OpensParameters())) {
        ReadFunction(head);
        return head;
      } else if (Text(at_) == "{") {
        // A macro may have been the whole head of a function.
        head.function = any_parentheses && !head.type && !IsAmong(Text(PastGroup(at_)), " ; , ");
        ReadBraces(head);
        if (head.function) return head;
      } else if (Text(at_) == "=") {
        head.initialised = true;
        SkipInitialiser();
      } else {
        any_parentheses |= Text(at_) == "(";
        ReadPart(head);
      }
    }
    ++at_;
    return head;
  }

  bool OpensParameters() const {
    if (at_ == 0 || at_ + 1 == tokens_.size() || work_.macros.TakesAttribute(Text(at_ - 1)))
      return false;
    return Text(at_ + 1) != "*" && Text(at_ + 1) != "-" && !absl::ascii_isdigit(Text(at_ + 1)[0]);
  }

  void SkipInitialiser() {
    while (at_ < tokens_.size() && Text(at_) != ";" && Text(at_) != ",") {
      at_ = BracketStep(Text(at_)) > 0 ? PastGroup(at_)
            : OpensArguments(at_)      ? PastArguments(at_)
                                       : at_ + 1;
    }
  }

  void ReadPart(Head& head) {
    const std::string_view text = Text(at_);
    head.indirect |= text == "*" || (text == "[" && Text(at_ + 1) != "[");
    if (text == "(" && Text(at_ + 1) == "*") {
      // A pointer to a function.
      const size_t end = PastGroup(at_);
      for (; at_ < end; ++at_) {
        if (IsName(at_)) head.names.push_back(Text(at_));
      }
      head.indirect = true;
      if (Text(at_) == "(") at_ = PastGroup(at_);
    } else if (BracketStep(text) > 0) {
      at_ = PastGroup(at_);
    } else if (text == "<") {
      at_ = PastArguments(at_);
    } else if (text == ":" && head.type) {
      while (at_ < tokens_.size() && Text(at_) != "{" && Text(at_) != ";") {
        at_ = Text(at_) == "<" ? PastArguments(at_) : at_ + 1;
      }
    } else {
      if (IsName(at_)) NoteWord(head);
      ++at_;
    }
  }

  void NoteWord(Head& head) const {
    const std::string_view word = Text(at_);
    head.words.push_back(&tokens_[at_]);
    if (IsAmong(word, " struct class union enum ")) {
      head.type = true;
      return;
    }
    if (word == "template" || word == "final" || work_.macros.TakesAttribute(word)) return;
    const size_t next = Text(at_ + 1) == "<" ? PastArguments(at_ + 1) : at_ + 1;
    if (IsAmong(Text(next), " ; , = [ { ( : final __attribute__ __align__ ") ||
        Text(next).empty()) {
      head.names.push_back(word);
    }
  }

  void ReadBraces(Head& head) {
    const size_t end = PastGroup(at_);
    if (head.Find(" enum ") != nullptr) {
      for (size_t i = at_ + 1; i < end; ++i) {
        if (IsName(i) && IsAmong(Text(i - 1), " { , ")) head.names.push_back(Text(i));
      }
    } else if (head.type && !head.class_body) {
      head.class_body = at_;
    }
    at_ = end;
  }

  void ReadFunction(Head& head) {
    head.function = true;
    const bool is_operator = Text(at_) == "operator";
    if (is_operator || (at_ > 0 && Text(at_ - 1) == ")")) head.names.clear();
    if (!head.names.empty()) head.names = {head.names.back()};
    // A member that is defined outside its class goes with the class.
    for (size_t k = 0; k + 1 < head.words.size() && !head.names.empty(); ++k) {
      const Lexeme* next = head.words[k + 1];
      if (next->text == head.names[0] && next[-1].text == "::") {
        head.names.push_back(head.words[k]->text);
      }
    }
    while (at_ < tokens_.size() && Text(at_) != "(") ++at_;
    bool initialisers = false;
    while (at_ < tokens_.size() && Text(at_) != ";") {
      const std::string_view text = Text(at_);
      initialisers |= text == ":";
      if (IsName(at_)) head.words.push_back(&tokens_[at_]);
      const bool body = text == "{" && !(initialisers && (IsName(at_ - 1) || Text(at_ - 1) == ">"));
      at_ = BracketStep(text) > 0 && !tokens_[at_].repeats ? PastGroup(at_) : at_ + 1;
      if (body && Text(at_) != "catch") break;
    }
    if (Text(at_) == ";") ++at_;
  }

  Outlined Classified(Head head, bool in_class) const {
    Outlined found = {.names = std::move(head.names)};
    const auto is_macro = [&](std::string_view name) {
      return !source_.DefinitionsOf(name).empty();
    };
    if (std::any_of(found.names.begin(), found.names.end(), is_macro)) found.names.clear();
    if (head.class_body) found.members = Inside(*head.class_body, true);
    const auto marks_device = [&](const Lexeme* word) {
      return work_.macros.MarksDevice(word->text);
    };
    const Lexeme* constant = head.Find(" constexpr consteval ");
    if (std::any_of(head.words.begin(), head.words.end(), marks_device)) {
      found.kind = OutlineKind::kDevice;
    } else if (head.Find(" typedef using concept ") != nullptr) {
      found.kind = OutlineKind::kNeutral;
    } else if (head.function) {
      if (head.Find(" default delete ") != nullptr) return found;
      if (constant == nullptr) found.kind = OutlineKind::kHostFunction;
      if (constant != nullptr) found.bare_constexpr = constant->at;
    } else if (constant == nullptr && !IsNeutralData(head, in_class)) {
      found.kind = OutlineKind::kHostOnly;
    }
    return found;
  }

  // Device code can read a host constant only if it is a plain number.
  bool IsNeutralData(const Head& head, bool in_class) const {
    const bool constant =
        std::any_of(head.words.begin(), head.words.end(),
                    [&](const Lexeme* word) { return work_.macros.MakesConstant(word->text); });
    if (in_class) return head.Find(" static ") == nullptr || constant;
    if (head.type && !head.initialised && !head.indirect) return true;
    return constant && !head.indirect && head.Find(" dim3 string vector ") == nullptr;
  }

  const LexedSource& source_;
  Span tokens_;
  int depth_;
  OutlineWork& work_;
  size_t at_ = 0;
};

}  // namespace

std::optional<std::vector<Outlined>> Outline(const LexedSource& source) {
  int depth = 0;
  for (const Lexeme& token : source.tokens()) depth += token.repeats ? 0 : BracketStep(token.text);
  if (depth != 0) return std::nullopt;
  OutlineWork work = {MacroMeanings(source)};
  try {
    return Outliner(source, source.tokens(), 0, work).Scope(false);
  } catch (const OutOfSteps&) {
    return std::nullopt;
  }
}

}  // namespace landrace::front
