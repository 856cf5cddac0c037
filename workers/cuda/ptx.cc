#include "workers/cuda/ptx.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

#include "workers/cuda/lasting_state.h"
#include "workers/device/loaded_plan.h"
#include "workers/device/tokens.h"

namespace landrace {
namespace {

// "ld.global.f32" gives {"ld", "global", "f32"}, and ".b8" gives {"", "b8"}.
Tokens DottedParts(const std::string& token) {
  Tokens parts;
  std::istringstream stream(token);
  for (std::string part; std::getline(stream, part, '.');) {
    parts.push_back(part.substr(0, part.find("::")));
  }
  return parts;
}

int LeadingNumber(const std::string& text) {
  return static_cast<int>(std::strtol(text.c_str(), nullptr, 10));
}

// The size of a type such as "f32" or "bf16x2"; 0 for any other word.
int PtxTypeBytes(const std::string& part) {
  const size_t digits = part.find_first_of("0123456789");
  const std::string letters = part.substr(0, digits);
  if (digits == std::string::npos ||
      (letters != "b" && letters != "u" && letters != "s" && letters != "f" && letters != "bf")) {
    return 0;
  }
  return LeadingNumber(part.substr(digits)) / 8 * (part.ends_with("x2") ? 2 : 1);
}

// The .loc and .file directives of -lineinfo, which end with no semicolon.
Tokens WithoutLineInfo(const Tokens& tokens) {
  Tokens kept;
  bool skipping = false;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const std::string& token = tokens[i];
    const bool operand = token[0] == '"' || (token[0] >= '0' && token[0] <= '9') || token == "," ||
                         token == "+" || token == "inlined_at" || token == "function_name" ||
                         (i > 0 && tokens[i - 1] == "function_name");
    skipping = token == ".loc" || token == ".file" || (skipping && operand);
    if (!skipping) kept.push_back(token);
  }
  return kept;
}

std::vector<Declaration> PtxDeclarations(std::string_view ptx) {
  Tokens tokens = WithoutLineInfo(Tokenize(WithoutComments(ptx), /*dotted=*/true));
  // The module's head has no semicolons, and ends with its address size.
  const auto head = std::find(tokens.begin(), tokens.end(), ".address_size");
  if (tokens.end() - head > 2) tokens.erase(tokens.begin(), head + 2);
  std::vector<Declaration> declarations = SplitDeclarations(tokens);
  for (Declaration& declaration : declarations) {
    int depth = 0;
    for (const std::string& token : declaration.tokens) {
      depth += token == "(" ? 1 : token == ")" ? -1 : 0;
      if (token == "{" || token == "=") break;
      if (depth == 0 && IsIdentifier(token.substr(token[0] == '%' ? 1 : 0))) {
        declaration.names.push_back(token);
      }
    }
  }
  return declarations;
}

// `tokens` starts at the parenthesis after the kernel's name.
void ReadPtxParameters(Tokens::const_iterator token, Tokens::const_iterator end,
                       proto::Entry& entry) {
  proto::Parameter* parameter = nullptr;
  for (; token != end && *token != ")"; ++token) {
    if (*token == ".param") parameter = entry.add_parameters();
    if (parameter == nullptr) continue;
    const int bytes = token->starts_with('.') ? PtxTypeBytes(token->substr(1)) : 0;
    if (*token == "[" && token + 1 != end) {
      parameter->set_bytes(parameter->bytes() * LeadingNumber(token[1]));
    } else if (bytes != 0) {
      parameter->set_bytes(bytes);
      const char letter = (*token)[1];
      if (letter == 'f') parameter->set_kind(proto::Parameter::KIND_FLOAT);
      if (letter == 'u' || letter == 's') {
        parameter->set_kind(bytes == 8 ? proto::Parameter::KIND_INTEGER_OR_POINTER
                                       : proto::Parameter::KIND_INTEGER);
      }
    }
  }
}

int AccessBytes(const Tokens& parts) {
  int lanes = 1;
  int bytes = 0;
  for (const std::string& part : parts) {
    if (part == "v2" || part == "v4" || part == "v8") lanes = part[1] - '0';
    bytes = std::max(bytes, PtxTypeBytes(part));
  }
  return lanes * bytes;
}

// The size that follows the two addresses of the cp.async at `position`.
int AsyncCopyBytes(const Tokens& tokens, size_t position) {
  int commas = 0;
  for (size_t i = position; i + 1 < tokens.size() && tokens[i] != ";"; ++i) {
    if (tokens[i] == "," && ++commas == 2) return LeadingNumber(tokens[i + 1]);
  }
  return 0;
}

void NoteInstruction(const Tokens& tokens, size_t position, proto::Features& features) {
  const Tokens parts = DottedParts(tokens[position]);
  const std::string& op = parts[0];
  const auto has = [&](const char* part) {
    return std::count(parts.begin(), parts.end(), part) > 0;
  };
  // With no state space, an address is generic, and as a rule global.
  const bool global = !has("shared") && !has("local") && !has("param") && !has("const");
  int access = 0;
  if (op == "ld" || op == "ldu" || op == "st") {
    access = global ? AccessBytes(parts) : 0;
  } else if (op == "cp" && has("global")) {
    features.set_async_copies(true);
    access = has("bulk") ? 16 : AsyncCopyBytes(tokens, position);
  } else if (op == "shfl" || op == "vote" || op == "match" || op == "redux") {
    features.set_warp_primitives(true);
  } else if (op == "mapa" || (op == "barrier" && has("cluster")) ||
             ((op == "atom" || op == "red") && global)) {
    features.set_grid_wide(true);
  } else if (op == "mbarrier" || ((op == "bar" || op == "barrier") && !has("warp"))) {
    features.set_block_barriers(true);
  } else if (op == "mma" || op == "wmma" || op == "wgmma" || op == "tcgen05") {
    features.set_tensor_cores(true);
  }
  features.set_widest_access_bytes(std::max(features.widest_access_bytes(), access));
}

}  // namespace

absl::Status ReadPtx(std::string_view ptx, const proto::LaunchPlan& plan, proto::Binary& binary) {
  const std::vector<Declaration> declarations = PtxDeclarations(ptx);
  Tokens roots;
  for (const proto::Launch& launch : plan.launches()) {
    proto::Entry& entry = binary.mutable_entries()->at(launch.kernel());
    const Tokens head = {".entry", entry.symbol(), "("};
    bool found = false;
    for (const Declaration& declaration : declarations) {
      const Tokens& tokens = declaration.tokens;
      const auto start = std::search(tokens.begin(), tokens.end(), head.begin(), head.end());
      if (start == tokens.end()) continue;
      found = true;
      entry.clear_parameters();
      ReadPtxParameters(start + 2, tokens.end(), entry);
    }
    if (!found) {
      return absl::InvalidArgumentError(fmt::format("{}: `{}` is not a __global__ function",
                                                    PlaceOf(plan, launch), launch.kernel()));
    }
    roots.push_back(entry.symbol());
  }

  const Tokens live = Reachable(declarations, roots);
  if (const absl::Status status = RefuseLastingState(live, plan.translation_unit()); !status.ok()) {
    return InFileOf(plan, status);
  }
  proto::Features& features = *binary.mutable_features();
  for (size_t i = 0; i < live.size(); ++i) {
    const bool instruction = live[i][0] >= 'a' && live[i][0] <= 'z' && !IsIdentifier(live[i]);
    if (instruction) NoteInstruction(live, i, features);
  }
  const std::set<std::string> bare_instructions = {"bra", "brkpt", "call", "exit", "ret", "trap"};
  features.set_binary_hash(HashUpToNames(live, [&](size_t i) {
    return IsIdentifier(live[i]) && !bare_instructions.contains(live[i]);
  }));
  return absl::OkStatus();
}

}  // namespace landrace
