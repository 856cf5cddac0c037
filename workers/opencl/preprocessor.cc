#include "workers/opencl/preprocessor.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <sstream>

namespace landrace {
namespace {

// The value of an #if, once its macros are expanded. Arithmetic wraps around.
class Condition {
 public:
  explicit Condition(Tokens tokens) : tokens_(std::move(tokens)) {}

  int64_t Value() {
    const int64_t test = Binary(1);
    if (!Take("?")) return test;
    const int64_t yes = Value();
    Take(":");
    const int64_t no = Value();
    return test != 0 ? yes : no;
  }

 private:
  static int Precedence(const std::string& op) {
    static const auto* const table = new std::map<std::string, int>{
        {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4},  {"&", 5},  {"==", 6},
        {"!=", 6}, {"<", 7},  {">", 7}, {"<=", 7}, {">=", 7}, {"<<", 8},
        {">>", 8}, {"+", 9},  {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10}};
    return table->contains(op) ? table->at(op) : 0;
  }

  static int64_t Apply(const std::string& op, int64_t a, int64_t b) {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    const bool divisible = b != 0 && (b != -1 || a != INT64_MIN);
    const std::map<std::string, uint64_t> results = {{"||", a != 0 || b != 0},
                                                     {"&&", a != 0 && b != 0},
                                                     {"|", x | y},
                                                     {"^", x ^ y},
                                                     {"&", x & y},
                                                     {"==", a == b},
                                                     {"!=", a != b},
                                                     {"<", a < b},
                                                     {">", a > b},
                                                     {"<=", a <= b},
                                                     {">=", a >= b},
                                                     {"<<", x << (y % 64)},
                                                     {">>", a >> (y % 64)},
                                                     {"+", x + y},
                                                     {"-", x - y},
                                                     {"*", x * y},
                                                     {"/", divisible ? a / b : 0},
                                                     {"%", divisible ? a % b : 0}};
    return static_cast<int64_t>(results.at(op));
  }

  bool Take(const char* token) {
    const bool found = next_ < tokens_.size() && tokens_[next_] == token;
    next_ += found ? 1 : 0;
    return found;
  }

  int64_t Binary(int least) {
    int64_t value = Unary();
    while (next_ < tokens_.size() && Precedence(tokens_[next_]) >= least) {
      const std::string& op = tokens_[next_++];
      value = Apply(op, value, Binary(Precedence(op) + 1));
    }
    return value;
  }

  int64_t Unary() {
    if (Take("!")) return Unary() == 0 ? 1 : 0;
    if (Take("~")) return ~Unary();
    if (Take("-")) return Apply("-", 0, Unary());
    if (Take("+")) return Unary();
    if (Take("(")) {
      const int64_t value = Value();
      Take(")");
      return value;
    }
    // A name that is left over counts as 0.
    return next_ < tokens_.size() ? std::strtoll(tokens_[next_++].c_str(), nullptr, 0) : 0;
  }

  Tokens tokens_;
  size_t next_ = 0;
};

class Preprocessor {
 public:
  Tokens Run(std::string_view source) {
    std::istringstream lines(WithoutComments(source));
    for (std::string line; std::getline(lines, line);) {
      const Tokens tokens = Tokenize(line, /*dotted=*/false);
      if (tokens.size() > 1 && tokens[0] == "#") {
        Flush();
        Directive(line, tokens[1], Tokens(tokens.begin() + 2, tokens.end()));
      } else if (Active()) {
        pending_.insert(pending_.end(), tokens.begin(), tokens.end());
      }
    }
    Flush();
    return output_;
  }

 private:
  struct Macro {
    bool takes_arguments = false;
    Tokens parameters;
    Tokens body;
  };
  enum class Branch { kActive, kWaiting, kDone };

  bool Active() const { return branches_.empty() || branches_.back() == Branch::kActive; }

  void Flush() {
    for (const std::string& token : Expand(pending_)) {
      output_.push_back(token.substr(token.starts_with(' ') ? 1 : 0));
    }
    pending_.clear();
  }

  void Directive(const std::string& line, const std::string& word, const Tokens& rest) {
    if (word == "if" || word == "ifdef" || word == "ifndef") {
      branches_.push_back(!Active() ? Branch::kDone : Enter(word, rest));
    } else if ((word == "elif" || word == "else") && !branches_.empty()) {
      branches_.back() = branches_.back() == Branch::kWaiting ? Enter(word, rest) : Branch::kDone;
    } else if (word == "endif" && !branches_.empty()) {
      branches_.pop_back();
    } else if (Active() && !rest.empty()) {
      if (word == "define") Define(line, rest);
      if (word == "undef") macros_.erase(rest[0]);
      // An unroll count changes the code, so it counts towards the hash.
      if (word == "pragma" && rest[0] != "OPENCL") pending_ = rest;
    }
  }

  Branch Enter(const std::string& word, const Tokens& rest) {
    bool holds = true;
    if (word == "if" || word == "elif") {
      holds = Condition(Expand(WithDefinedResolved(rest))).Value() != 0;
    } else if (word != "else") {
      holds = (!rest.empty() && macros_.contains(rest[0])) == (word == "ifdef");
    }
    return holds ? Branch::kActive : Branch::kWaiting;
  }

  Tokens WithDefinedResolved(const Tokens& tokens) const {
    Tokens resolved;
    bool asked = false;
    for (const std::string& token : tokens) {
      if (token == "defined") {
        asked = true;
      } else if (asked && IsIdentifier(token)) {
        resolved.emplace_back(macros_.contains(token) ? "1" : "0");
        asked = false;
      } else {
        resolved.push_back(token);
      }
    }
    return resolved;
  }

  void Define(const std::string& line, const Tokens& rest) {
    Macro macro;
    const size_t name_end = line.find(rest[0], line.find("define") + 6) + rest[0].size();
    macro.takes_arguments = line.compare(name_end, 1, "(") == 0;
    auto token = rest.begin() + 1;
    if (macro.takes_arguments) {
      for (; token != rest.end() && token[-1] != ")"; ++token) {
        if (IsIdentifier(*token)) macro.parameters.push_back(*token);
        if (*token == "...") macro.parameters.emplace_back("__VA_ARGS__");
      }
    }
    macro.body.assign(token, rest.end());
    macros_[rest[0]] = macro;
  }

  // `position` moves from a call's opening parenthesis to its closing one.
  static std::vector<Tokens> Arguments(const Tokens& tokens, size_t& position, size_t count) {
    std::vector<Tokens> arguments(1);
    for (int depth = 0; ++position < tokens.size();) {
      const std::string& token = tokens[position];
      depth += token == "(" ? 1 : token == ")" ? -1 : 0;
      if (depth < 0) break;
      if (depth == 0 && token == "," && arguments.size() < count) {
        arguments.emplace_back();
      } else {
        arguments.back().push_back(token);
      }
    }
    arguments.resize(count);
    return arguments;
  }

  Tokens Substitute(const Macro& macro, const std::vector<Tokens>& arguments) {
    Tokens result;
    for (size_t i = 0; i < macro.body.size(); ++i) {
      if (macro.body[i] == "##") continue;
      const bool joined = i > 0 && macro.body[i - 1] == "##";
      const bool raw = joined || (i + 1 < macro.body.size() && macro.body[i + 1] == "##");
      const size_t k = std::find(macro.parameters.begin(), macro.parameters.end(), macro.body[i]) -
                       macro.parameters.begin();
      Tokens part = {macro.body[i]};
      if (k < arguments.size()) part = raw ? arguments[k] : Expand(arguments[k]);
      auto first = part.begin();
      if (joined && !result.empty() && !part.empty()) result.back() += *first++;
      result.insert(result.end(), first, part.end());
    }
    return result;
  }

  Tokens Expand(Tokens tokens) {
    Tokens result;
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (!IsExpandable(tokens, i)) {
        // A macro's name within its own expansion is never expanded again. A space marks it.
        result.push_back(expanding_.contains(tokens[i]) ? ' ' + tokens[i] : tokens[i]);
        continue;
      }
      const std::string name = tokens[i];
      const Macro& macro = macros_.at(name);
      std::vector<Tokens> arguments;
      if (macro.takes_arguments) arguments = Arguments(tokens, ++i, macro.parameters.size());
      const Tokens body = Substitute(macro, arguments);
      expanding_.insert(name);
      Tokens expanded = Expand(body);
      expanding_.erase(name);
      // An expansion may end in the name of a macro whose arguments follow it.
      if (!expanded.empty() && expanded.back() != name && i < tokens.size() &&
          macros_.contains(expanded.back()) && macros_.at(expanded.back()).takes_arguments) {
        tokens[i--] = expanded.back();
        expanded.pop_back();
      }
      result.insert(result.end(), expanded.begin(), expanded.end());
    }
    return result;
  }

  bool IsExpandable(const Tokens& tokens, size_t i) const {
    const auto macro = macros_.find(tokens[i]);
    return macro != macros_.end() && !expanding_.contains(tokens[i]) &&
           (!macro->second.takes_arguments || (i + 1 < tokens.size() && tokens[i + 1] == "("));
  }

  std::map<std::string, Macro> macros_ = {{"__OPENCL_VERSION__", {.body = {"120"}}},
                                          {"__OPENCL_C_VERSION__", {.body = {"120"}}},
                                          {"cl_khr_fp64", {.body = {"1"}}}};
  std::set<std::string> expanding_;
  std::vector<Branch> branches_;
  Tokens pending_;  // Not yet expanded.
  Tokens output_;
};

}  // namespace

Tokens Preprocess(std::string_view source) { return Preprocessor().Run(source); }

}  // namespace landrace
