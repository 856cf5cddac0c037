#include "workers/opencl/source_features.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include "workers/opencl/scalar_types.h"

namespace landrace {
namespace {

struct VectorType {
  int element_bytes = 0;
  int lanes = 1;
};

// "float4" gives {"float", 4}, and "vstore_half8_rte" gives {"vstore_half", 8}.
std::pair<std::string, int> StemAndLanes(const std::string& token) {
  const size_t digits = std::min(token.find_first_of("0123456789"), token.size());
  const int64_t lanes = std::strtol(token.c_str() + digits, nullptr, 10);
  return {token.substr(0, digits), static_cast<int>(std::clamp<int64_t>(lanes, 1, 16))};
}

std::optional<VectorType> BuiltInType(const std::string& token) {
  const std::map<std::string, int>& sizes = OpenClScalarBytes();
  const auto [stem, lanes] = StemAndLanes(token);
  if (!sizes.contains(stem) || (token != stem && token != stem + std::to_string(lanes))) return {};
  return VectorType{sizes.at(stem), lanes};
}

bool IsReserved(const std::string& token) {
  static const auto* const words = new std::set<std::string>{
      "bool",   "break",    "case",    "const",    "constant", "continue", "default", "do",
      "else",   "enum",     "false",   "for",      "global",   "goto",     "if",      "inline",
      "kernel", "local",    "private", "restrict", "return",   "signed",   "size_t",  "sizeof",
      "static", "struct",   "switch",  "true",     "typedef",  "union",    "unroll",  "unsigned",
      "void",   "volatile", "while",   "INFINITY", "NAN",      "MAXFLOAT", "nounroll"};
  for (const char* prefix : {"__", "CLK_", "M_", "FLT_", "DBL_", "HUGE_", "CHAR_", "UCHAR_",
                             "SHRT_", "USHRT_", "INT_", "UINT_", "LONG_", "ULONG_"}) {
    if (token.starts_with(prefix)) return true;
  }
  return words->contains(token) || BuiltInType(token);
}

// A function's name, or the names of a constant, a type or an enum's members.
Tokens DeclaredNames(const Tokens& tokens) {
  Tokens names;
  int depth = 0;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    depth += tokens[i] == "(" ? 1 : tokens[i] == ")" ? -1 : 0;
    if (depth != 0 || !IsIdentifier(tokens[i]) || IsReserved(tokens[i])) continue;
    if (tokens[i + 1] == "(" && tokens.back() == "}") return {tokens[i]};
    const bool ends_declarator =
        tokens[i + 1].size() == 1 &&
        std::string_view("=;[,{}").find(tokens[i + 1][0]) != std::string::npos;
    const bool follows_operator = i > 0 && !IsIdentifier(tokens[i - 1]) && tokens[i - 1] != "," &&
                                  tokens[i - 1] != "{" && tokens[i - 1] != "}" &&
                                  tokens[i - 1] != ")";
    if (ends_declarator && !follows_operator) names.push_back(tokens[i]);
  }
  return names;
}

// Walks the live tokens in order, and keeps the type of each pointer that is in scope.
class FeatureReader {
 public:
  explicit FeatureReader(const Tokens& tokens) : tokens_(tokens) {
    for (size_t i = 0; i + 3 < tokens_.size(); ++i) {
      const auto type = BuiltInType(tokens_[i + 1]);
      if (tokens_[i] == "typedef" && type) aliases_[tokens_[i + 2]] = *type;
    }
  }

  proto::Features Read() {
    for (size_t i = 0; i + 1 < tokens_.size(); ++i) {
      const std::string& token = tokens_[i];
      if (token == "global" || token == "__global") NotePointer(i, /*global=*/true);
      if (token == "local" || token == "__local") NotePointer(i, /*global=*/false);
      if (tokens_[i + 1] == "(") NoteCall(i);
    }
    return features_;
  }

 private:
  // Reads a declaration or a cast, from its address space on.
  void NotePointer(size_t i, bool global) {
    std::optional<VectorType> type;
    while (++i < tokens_.size()) {
      const std::string& token = tokens_[i];
      if (auto built_in = BuiltInType(token)) {
        type = built_in;
      } else if (aliases_.contains(token)) {
        type = aliases_.at(token);
      } else if (token != "*" && !IsReserved(token)) {
        break;
      }
    }
    if (!type || i == tokens_.size()) return;
    if (global) NoteAccess(*type);
    if (IsIdentifier(tokens_[i])) pointers_[tokens_[i]] = global ? type->element_bytes : 0;
  }

  // The element size of the global pointer in an argument of the call at `i`, or 0 if it has none.
  int GlobalElementBytes(size_t i, int argument) const {
    int depth = 0;
    bool cast = false;
    for (++i; i < tokens_.size(); ++i) {
      const std::string& token = tokens_[i];
      depth += token == "(" ? 1 : token == ")" ? -1 : 0;
      if (depth == 0) break;
      if (depth == 1 && token == ",") --argument;
      if (argument != 0) continue;
      cast |= token == "global" || token == "__global";
      if (const auto type = BuiltInType(token); type && cast) return type->element_bytes;
      if (pointers_.contains(token)) return pointers_.at(token);
    }
    return 0;
  }

  void NoteCall(size_t i) {
    const std::string& name = tokens_[i];
    const auto [stem, lanes] = StemAndLanes(name);
    const bool half = stem.starts_with("vload_half") || stem.starts_with("vloada_half") ||
                      stem.starts_with("vstore_half") || stem.starts_with("vstorea_half");
    if (stem == "vload" || stem == "vstore" || half) {
      const int bytes = GlobalElementBytes(i, stem.starts_with("vload") ? 1 : 2);
      if (bytes != 0) NoteAccess({half ? 2 : bytes, lanes});
    } else if (name == "barrier" || name == "work_group_barrier") {
      features_.set_block_barriers(true);
    } else if (name.starts_with("sub_group_") || name.starts_with("intel_sub_group_")) {
      features_.set_warp_primitives(true);
    } else if (name.starts_with("async_work_group_")) {
      features_.set_async_copies(true);
    } else if (name.starts_with("atomic_") || name.starts_with("atom_")) {
      if (GlobalElementBytes(i, 0) != 0) features_.set_grid_wide(true);
    }
  }

  void NoteAccess(VectorType type) {
    features_.set_widest_access_bytes(
        std::max(features_.widest_access_bytes(), type.element_bytes * type.lanes));
    features_.set_widest_access_elements(std::max(features_.widest_access_elements(), type.lanes));
  }

  const Tokens& tokens_;
  std::map<std::string, VectorType> aliases_;
  std::map<std::string, int> pointers_;  // Element sizes; 0 for one that is not global.
  proto::Features features_;
};

}  // namespace

proto::Features OpenClSourceFeatures(const proto::LaunchPlan& plan, const Tokens& tokens) {
  std::vector<Declaration> declarations = SplitDeclarations(tokens);
  std::set<std::string> declared;
  for (Declaration& declaration : declarations) {
    declaration.names = DeclaredNames(declaration.tokens);
    declared.insert(declaration.names.begin(), declaration.names.end());
  }
  Tokens roots;
  for (const proto::Launch& launch : plan.launches()) roots.push_back(launch.kernel());
  const Tokens live = Reachable(declarations, roots);

  proto::Features features = FeatureReader(live).Read();
  features.set_binary_hash(HashUpToNames(live, [&](size_t i) {
    if (!IsIdentifier(live[i]) || IsReserved(live[i]) || (i > 0 && live[i - 1] == "."))
      return false;
    // What is called, and not declared here, is built in.
    return declared.contains(live[i]) || i + 1 == live.size() || live[i + 1] != "(";
  }));
  return features;
}

}  // namespace landrace
