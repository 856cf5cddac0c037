#include "workers/cuda/lasting_state.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>

#include "task/source/lexed_source.h"

namespace landrace {
namespace {

using front::IsAmong;

// An instruction or a declaration, without its predicate or label.
struct PtxStatement {
  Tokens tokens;
  int function = 0;  // Registers are local to one.

  std::string op() const { return tokens[0].substr(0, tokens[0].find('.')); }
  bool Has(const std::string& token) const {
    return std::find(tokens.begin(), tokens.end(), token) != tokens.end();
  }
};

std::vector<PtxStatement> PtxStatements(const Tokens& live) {
  std::vector<PtxStatement> statements(1);
  int function = 0;
  int depth = 0;  // Of the braces around statements.
  bool in_head = false;
  for (size_t i = 0; i < live.size(); ++i) {
    const std::string& token = live[i];
    Tokens& tokens = statements.back().tokens;
    in_head |= token.ends_with(".entry") || token.ends_with(".func");
    if (token == ";" || (in_head && token == "{")) {
      if (in_head) tokens.clear();
      if (std::exchange(in_head, false) && token == "{") function += ++depth == 1 ? 1 : 0;
      statements.back().function = function;
      if (!tokens.empty()) statements.emplace_back();
    } else if (tokens.empty() && (token == "{" || token == "}")) {
      depth += token == "{" ? 1 : -1;
    } else if (tokens.empty() && token == "@") {
      i += i + 1 < live.size() && live[i + 1] == "!" ? 2 : 1;
    } else if (tokens.size() == 1 && token == ":") {
      tokens.clear();
    } else {
      tokens.push_back(token);
    }
  }
  statements.pop_back();
  return statements;
}

struct PtxVariable {
  std::string symbol;
  bool constant_space = false;
  bool initialised = false;  // With something other than zeros.
  bool empty_object = false;
};

std::vector<PtxVariable> DeclaredVariables(const PtxStatement& statement) {
  std::string qualifiers;
  std::vector<PtxVariable> variables;
  for (const std::string& token : statement.tokens) {
    if (token == "=") break;
    if (token[0] == '.') qualifiers += token + '.';
    if (!IsIdentifier(token.substr(token[0] == '%' ? 1 : 0))) continue;
    const bool constant = qualifiers.find(".const.") != std::string::npos;
    if (!constant && qualifiers.find(".global.") == std::string::npos) break;
    const bool one_byte = statement.tokens.size() > 3 && statement.Has(".b8") &&
                          statement.tokens.end()[-2] == "1" && statement.tokens.back() == "]";
    variables.push_back({token, constant, statement.Has("="), one_byte});
  }
  return variables;
}

enum class AddressUse { kRead, kEscapes, kWritten };

// Follows a variable's address through registers, in any order of execution.
class AddressFlow {
 public:
  AddressFlow(const std::vector<PtxStatement>& statements, std::string symbol)
      : statements_(statements), symbol_(std::move(symbol)) {}

  AddressUse Worst() {
    for (size_t before = SIZE_MAX; before != holders_.size();) {
      before = holders_.size();
      for (const PtxStatement& statement : statements_) Follow(statement);
    }
    return worst_;
  }

 private:
  bool Holds(const PtxStatement& statement, const std::string& token) const {
    return token == symbol_ || holders_.contains({statement.function, token});
  }

  void Follow(const PtxStatement& statement) {
    const Tokens& tokens = statement.tokens;
    if (tokens[0][0] == '.') {
      const auto value = std::find(tokens.begin(), tokens.end(), "=");
      if (std::find(value, tokens.end(), symbol_) != tokens.end()) Note(AddressUse::kEscapes);
      return;
    }
    Tokens results;
    bool as_address = false;
    bool as_value = false;
    int operand = 0;
    int depth = 0;
    bool in_address = false;
    for (size_t i = 1; i < tokens.size(); ++i) {
      const std::string& token = tokens[i];
      depth += front::BracketStep(token);
      in_address = token == "[" || (in_address && token != "]");
      operand += token == "," && depth == 0 ? 1 : 0;
      if (operand == 0 && !in_address) results.push_back(token);
      if (Holds(statement, token) && (operand > 0 || in_address)) {
        (in_address ? as_address : as_value) = true;
      }
    }
    const std::string op = statement.op();
    const bool copies_out = op == "cp" && tokens[0].find(".shared") < tokens[0].find(".global");
    if (as_address && !copies_out && !IsAmong(op, " ld ldu prefetch prefetchu ") &&
        !tokens[0].starts_with("wmma.load")) {
      Note(AddressUse::kWritten);
    }
    // The distance between two addresses is not one.
    const bool distance = op == "sub" && Holds(statement, tokens.back());
    if (!as_value || distance || op == "setp" || op == "isspacep") return;
    if (statement.Has("[") || op == "call") Note(AddressUse::kEscapes);
    for (const std::string& result : results) {
      if (result[0] == '%' || IsIdentifier(result)) holders_.emplace(statement.function, result);
    }
  }

  void Note(AddressUse use) { worst_ = std::max(worst_, use); }

  const std::vector<PtxStatement>& statements_;
  std::string symbol_;
  std::set<std::pair<int, std::string>> holders_;
  AddressUse worst_ = AddressUse::kRead;
};

// "_ZZ1kPfE5cache" gives "cache".
std::string NameInSource(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> full(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  if (full == nullptr) return symbol;
  const std::string name = full.get();
  return name.substr(name.find_last_of(": ") + 1);
}

struct SourceDeclaration {
  bool found = false;
  bool initialised = false;
  bool constant = false;
};

// From the statement in which `name` follows a type and a memory space.
SourceDeclaration FindInSource(const front::Lexemes& tokens, const std::string& name) {
  SourceDeclaration best;
  for (size_t i = 1; i + 1 < tokens.size(); ++i) {
    if (tokens[i].text != name) continue;
    SourceDeclaration here;
    for (size_t k = i; k-- > 0 && !IsAmong(tokens[k].text, " ; { } ( = ");) {
      here.constant |= IsAmong(tokens[k].text, " const constexpr __constant__ ");
      here.found |=
          IsAmong(tokens[k].text, " __device__ __managed__ __constant__ static constexpr ");
    }
    size_t next = i + 1;
    for (int depth = 0; next + 1 < tokens.size() && (depth > 0 || tokens[next].text == "[");
         ++next) {
      depth += front::BracketStep(tokens[next].text);
    }
    here.initialised = IsAmong(tokens[next].text, " = { ");
    if (here.found && (!best.found || !here.constant || !here.initialised)) best = here;
  }
  return best;
}

// Empty if it is harmless.
std::string Objection(const PtxVariable& variable, AddressUse use, std::string_view unit) {
  const bool plain_table = variable.initialised && use == AddressUse::kRead;
  if (plain_table || (variable.empty_object && use != AddressUse::kWritten)) return "";
  const std::string name = NameInSource(variable.symbol);
  const front::LexedSource source(unit);
  const SourceDeclaration declared = FindInSource(source.tokens(), name);
  const bool initialised = variable.initialised || declared.initialised;
  // Strings, the initial values of local arrays, and the tables of virtual functions.
  const bool by_compiler =
      variable.initialised && !declared.found &&
      (name.starts_with('$') || name.starts_with("__") || variable.symbol.starts_with("_ZT"));
  if (use == AddressUse::kRead && initialised) return "";
  if (use == AddressUse::kEscapes && initialised &&
      (declared.constant || variable.constant_space || by_compiler)) {
    return "";
  }
  if (!initialised && use != AddressUse::kWritten &&
      (variable.constant_space || use == AddressUse::kRead)) {
    return fmt::format(
        "`{}` is a {} variable with no initial value, and no host code runs to fill it. Give it "
        "an initialiser, or pass the data as an argument",
        name, variable.constant_space ? "__constant__" : "global");
  }
  return fmt::format(
      "`{}` is a mutable global variable, which could carry results from one run to the next. "
      "Make it a const table, or pass it as an argument, from `scratch` (and `zero`)",
      name);
}

}  // namespace

absl::Status RefuseLastingState(const Tokens& live, std::string_view unit) {
  const std::vector<PtxStatement> statements = PtxStatements(live);
  for (const PtxStatement& statement : statements) {
    if (statement.op() == "call" &&
        (statement.Has("malloc") || statement.Has("__nv_aligned_device_malloc_impl"))) {
      return absl::FailedPreconditionError(
          "the kernel calls `malloc` or `new`, and the device's heap could carry results from one "
          "run to the next. Pass the memory as an argument, from `scratch`");
    }
    if (statement.tokens[0][0] != '.') continue;
    for (const PtxVariable& variable : DeclaredVariables(statement)) {
      const AddressUse use = AddressFlow(statements, variable.symbol).Worst();
      const std::string objection = Objection(variable, use, unit);
      if (!objection.empty()) return absl::FailedPreconditionError(objection);
    }
  }
  return absl::OkStatus();
}

}  // namespace landrace
