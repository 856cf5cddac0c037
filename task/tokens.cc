#include "task/tokens.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "task/mistake.h"
#include "task/names.h"

namespace landrace::front {
namespace {

constexpr int kMaxParserDepth = 200;
constexpr std::string_view kPastedSpace = "\u00a0";

size_t NumberLength(std::string_view text) {
  size_t length = NameLength(text);
  if (text.starts_with("0x") || text.starts_with("0X")) return length;
  const auto extend = [&] { length += 1 + NameLength(text.substr(length + 1)); };
  if (length < text.size() && text[length] == '.') extend();
  if (length < text.size() && absl::ascii_tolower(text[length - 1]) == 'e' &&
      (text[length] == '-' || text[length] == '+')) {
    extend();
  }
  return length;
}

Scalar ParseNumberToken(std::string_view text, int line) {
  std::string digits = absl::AsciiStrToLower(std::string(text));
  std::erase(digits, '_');
  const bool hex = digits.starts_with("0x");
  const bool real = !hex && digits.find_first_of(".e") != std::string::npos;
  if (real && digits.ends_with('f')) digits.pop_back();
  if (!real && !hex && digits[0] == '0' && digits.find_first_not_of('0') != std::string::npos) {
    FailAt(line,
           "{} is ambiguous; write a number with no leading zero, and no comma or space in it",
           Quoted(text));
  }
  const char* end = digits.data() + digits.size();
  double as_real = 0;
  int64_t as_integer = 0;
  const auto [stop, error] =
      real ? std::from_chars(digits.data(), end, as_real)
           : std::from_chars(digits.data() + (hex ? 2 : 0), end, as_integer, hex ? 16 : 10);
  if (error == std::errc::result_out_of_range) FailAt(line, "{} is out of range", Quoted(text));
  if (error != std::errc() || stop != end) FailAt(line, "{} is not a number", Quoted(text));
  return real ? Scalar(as_real) : Scalar(as_integer);
}

size_t SymbolLength(std::string_view text) {
  for (std::string_view symbol :
       {"...", "**=", "//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==",
        "!=",  "&&",  "||",  "+=",  "-=",  "*=", "/=", "%=", "&=", "|=", "^=", "@="}) {
    if (text.starts_with(symbol)) return symbol.size();
  }
  return 1;
}

// Takes one token off the front of `text`.
Token ScanToken(std::string_view& text, int line) {
  const char c = text[0];
  Token token{.kind = Token::Kind::kSymbol, .line = line};
  size_t length = SymbolLength(text);
  if (absl::ascii_isdigit(c) || (c == '.' && text.size() > 1 && absl::ascii_isdigit(text[1]))) {
    length = NumberLength(text);
    token.kind = Token::Kind::kNumber;
    token.number = ParseNumberToken(text.substr(0, length), line);
  } else if (NameLength(text) > 0) {
    length = NameLength(text);
    token.kind = Token::Kind::kName;
  } else if (!absl::ascii_isascii(c)) {
    const Utf8Character stray = FirstCharacter(text);
    FailAt(line, "{} (U+{:04X}) is no letter or operator; type operators and quotes in ASCII",
           Quoted(text.substr(0, stray.length)), uint32_t{stray.code});
  } else if (c == '"' || c == '\'') {
    length = text.find_first_of(c == '"' ? "\"\n" : "'\n", 1) + 1;
    if (length == 0 || text[length - 1] != c) FailAt(line, "this quote is never closed");
    token.kind = Token::Kind::kString;
  }
  token.text =
      token.kind == Token::Kind::kString ? text.substr(1, length - 2) : text.substr(0, length);
  text.remove_prefix(length);
  return token;
}

}  // namespace

Tokens::Tokens(std::string_view text, int first_line) {
  int line = first_line;
  std::vector<Token> open;
  while (!text.empty()) {
    if (text[0] == '#') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (text[0] == ' ' || text[0] == '\t') {
      text.remove_prefix(1);
    } else if (text.starts_with(kPastedSpace)) {
      text.remove_prefix(kPastedSpace.size());
    } else if (text[0] == '\n' || text.starts_with("\\\n")) {
      const bool ends = text[0] == '\n' && open.empty();
      if (ends) tokens_.push_back({.kind = Token::Kind::kLineEnd, .line = line});
      text.remove_prefix(text[0] == '\n' ? 1 : 2);
      ++line;
    } else {
      const Token& token = tokens_.emplace_back(ScanToken(text, line));
      if (token.Is("(") || token.Is("[")) open.push_back(token);
      if ((token.Is(")") || token.Is("]")) && !open.empty()) open.pop_back();
    }
  }
  if (!open.empty()) FailAt(open.back().line, "a '{}' is never closed", open.back().text);
  while (!tokens_.empty() && tokens_.back().kind == Token::Kind::kLineEnd) tokens_.pop_back();
  tokens_.push_back({.line = tokens_.empty() ? first_line : tokens_.back().line});
}

const Token& Tokens::Peek(size_t ahead) const {
  return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
}

const Token& Tokens::Next() {
  const Token& token = Peek();
  ++at_;
  return token;
}

bool Tokens::Take(std::string_view word) {
  if (!Peek().Is(word)) return false;
  ++at_;
  return true;
}

void Tokens::Expect(std::string_view word) {
  if (!Take(word)) Unexpected(Quoted(word));
}

void Tokens::ExpectEnd() const {
  if (Peek().kind != Token::Kind::kEnd) Unexpected("an operator or the end");
}

void Tokens::Unexpected(std::string_view wanted) const {
  const Token& token = Peek();
  FailAt(token.line, "expected {}, but found {}", wanted,
         token.kind >= Token::Kind::kLineEnd ? "the end of the line" : Quoted(token.text));
}

Tokens::Level::Level(Tokens& tokens) : tokens_(tokens) {
  if (++tokens_.depth_ > kMaxParserDepth) {
    FailAt(tokens.Peek().line, "this is nested too deeply; the limit is about 60 levels");
  }
}

}  // namespace landrace::front
