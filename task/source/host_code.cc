#include "task/source/host_code.h"

#include <fmt/format.h>

#include <algorithm>

#include "task/source/outline.h"
#include "task/source/source_edits.h"
#include "task/source/system_headers.h"

namespace landrace::front {
namespace {

using Declared = Outlined::Kind;

bool HasHostFunction(const std::vector<Outlined>& scope) {
  return std::any_of(scope.begin(), scope.end(), [](const Outlined& found) {
    return found.kind == Declared::kHostFunction || HasHostFunction(found.members);
  });
}

class HostCodeRemover {
 public:
  explicit HostCodeRemover(std::string_view text) : text_(text), source_(text), edits_(text) {}

  std::string Run(const std::set<std::string>& roots, bool has_host_headers) {
    const std::optional<std::vector<Outlined>> outline = Outline(source_);
    if (!outline) return std::string(text_);
    if (has_host_headers || HasHostFunction(*outline)) {
      Gather(*outline);
      for (const std::string& root : roots) Reach(root);
      KeepWhatIsReached();
      EraseUnreached(*outline);
      EraseUnusedIncludes();
      AnswerAsNvcc();
    }
    MarkConstexpr(*outline);
    if (host_names_.empty()) return edits_.Result();
    return fmt::format("{}{} {}\n", edits_.Result(), kHostNamesComment,
                       fmt::join(host_names_, " "));
  }

 private:
  void Gather(const std::vector<Outlined>& scope) {
    for (const Outlined& found : scope) {
      if (found.kind == Declared::kNamespace) {
        namespaces_.insert(found.names.begin(), found.names.end());
        Gather(found.members);
      } else if (found.for_host()) {
        host_names_.insert(found.names.begin(), found.names.end());
      } else {
        candidates_.push_back(&found);
        declared_.insert(found.names.begin(), found.names.end());
        EraseHostMembers(found, false);
      }
    }
  }

  void EraseHostMembers(const Outlined& owner, bool in_macro) {
    in_macro |= owner.kind == Declared::kExpansion;
    for (const Outlined& member : owner.members) {
      if (member.for_host()) {
        Erase(member, in_macro);
      } else {
        EraseHostMembers(member, in_macro);
      }
    }
  }

  // Directives within it stay, as they may define macros or open conditions.
  void Erase(const Outlined& found, bool in_macro) {
    const size_t begin = found.tokens.front().at;
    const size_t end = found.tokens.back().end();
    edits_.Erase(begin, end);
    if (in_macro) {
      for (size_t at = begin; at < end; ++at) {
        if (text_.substr(at).starts_with("\\\n")) edits_.Restore(at, at + 1);
      }
      return;
    }
    for (const DirectiveLine& line : DirectivesIn(found)) {
      if (line.word != "pragma") edits_.Restore(line.begin, line.end);
    }
  }

  std::span<const DirectiveLine> DirectivesIn(const Outlined& found) const {
    const auto first_after = [&](size_t at) {
      return std::partition_point(source_.directives().begin(), source_.directives().end(),
                                  [at](const DirectiveLine& line) { return line.begin <= at; });
    };
    return {first_after(found.tokens.front().at), first_after(found.tokens.back().at)};
  }

  void Reach(std::string_view word) {
    if (reached_.insert(word).second) pending_.push_back(word);
  }

  void ReachAll(std::span<const Lexeme> tokens) {
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (edits_.IsErased(tokens[i].at)) continue;
      pastes_ |= tokens[i].text == "##";
      const bool member = i > 0 && tokens[i - 1].text == "." &&
                          source_.DefinitionsOf(tokens[i].text).empty() &&
                          (i < 2 || tokens[i - 2].text != ".");
      if (tokens[i].is_name() && !member) Reach(tokens[i].text);
    }
  }

  void Keep(const Outlined& found) {
    kept_.insert(&found);
    ReachAll(found.tokens);
    // Its #pragma unroll may name a constant.
    for (const DirectiveLine& line : DirectivesIn(found)) {
      if (line.word == "pragma") ReachAll(line.rest);
    }
    while (!pending_.empty()) {
      const std::string_view word = pending_.back();
      pending_.pop_back();
      for (const MacroDefinition& macro : source_.DefinitionsOf(word)) ReachAll(macro.body);
    }
  }

  // Where macros paste, a name may be used without ever being spelt.
  bool IsReached(std::string_view name) const {
    if (reached_.contains(name)) return true;
    for (size_t cut = 1; pastes_ && cut < name.size(); ++cut) {
      if (cut > 2 && reached_.contains(name.substr(0, cut))) return true;
      if (name.size() - cut > 2 && reached_.contains(name.substr(cut))) return true;
    }
    return false;
  }

  bool IsWanted(const Outlined& found) const {
    if (found.kind == Declared::kUsing) return IsDeviceNamespace(found.tokens);
    if (found.kind == Declared::kAssertion) {
      return std::all_of(found.tokens.begin(), found.tokens.end(), [&](const Lexeme& token) {
        return reached_.contains(token.text) ||
               !(declared_.contains(token.text) || host_names_.contains(token.text));
      });
    }
    if (found.names.empty()) return !NamesHostLibrary(found.tokens);
    return std::any_of(found.names.begin(), found.names.end(),
                       [&](std::string_view name) { return IsReached(name); });
  }

  // `tokens` is "using namespace a::b;".
  bool IsDeviceNamespace(std::span<const Lexeme> tokens) const {
    const auto is_name = [](const Lexeme& token) { return token.is_name(); };
    const auto first = std::find_if(tokens.begin() + 2, tokens.end(), is_name);
    if (first == tokens.end()) return true;
    const auto last = std::find_if(tokens.rbegin(), tokens.rend(), is_name);
    return IsAmong(first->text, " cooperative_groups nvcuda cub cuda ") ||
           IsAmong(last->text, " std wmma ") || namespaces_.contains(last->text) ||
           declared_.contains(first->text);
  }

  void KeepWhatIsReached() {
    constexpr int kMaxPasses = 64;
    size_t before = SIZE_MAX;
    for (int pass = 0; pass < kMaxPasses && before != kept_.size(); ++pass) {
      before = kept_.size();
      // What a declaration uses comes before it.
      for (auto found = candidates_.rbegin(); found != candidates_.rend(); ++found) {
        if (!kept_.contains(*found) && IsWanted(**found)) Keep(**found);
      }
    }
  }

  // Whether anything stays.
  bool EraseUnreached(const std::vector<Outlined>& scope) {
    bool any = false;
    for (const Outlined& found : scope) {
      bool stays = kept_.contains(&found);
      if (found.kind == Declared::kNamespace) {
        // An export moves the file into a namespace, where an empty `std` would hide the real one.
        const bool foreign =
            !found.names.empty() && IsAmong(found.names[0], " std cub cuda thrust ");
        stays = EraseUnreached(found.members) || !foreign;
      }
      if (!stays) Erase(found, false);
      any |= stays;
    }
    return any;
  }

  bool ReachesWhatLibrariesInclude() const {
    const bool own_floats = text_.find("#include <cuda_fp16.h>") != std::string_view::npos ||
                            text_.find("#include <cuda_bf16.h>") != std::string_view::npos;
    return std::any_of(reached_.begin(), reached_.end(), [&](std::string_view word) {
      return word == "cuda" ||
             (!own_floats && IsAmong(word, " half half2 __half __half2 __nv_bfloat16 "));
    });
  }

  // Each of these takes NVRTC a second or more.
  void EraseUnusedIncludes() {
    for (const DirectiveLine& line : source_.directives()) {
      if (line.word != "include" || line.rest.size() < 2) continue;
      const std::string_view library = line.rest[1].text;
      const std::string_view stem = library == "curand_kernel" ? "curand" : library;
      if (!IsAmong(stem, " cub thrust curand cooperative_groups ")) continue;
      const auto next = reached_.lower_bound(stem);
      const bool used = next != reached_.end() &&
                        (*next == stem || (stem == "curand" && next->starts_with(stem)));
      const bool brings_others = stem != "curand" && ReachesWhatLibrariesInclude();
      if (!used && !brings_others) edits_.Erase(line.begin, line.end);
    }
  }

  // Code bases test these to choose their annotations, or to refuse a system.
  void AnswerAsNvcc() {
    for (const DirectiveLine& line : source_.directives()) {
      if (!line.word.starts_with("if") && !line.word.starts_with("el")) continue;
      for (const Lexeme& token : line.rest) {
        if (!IsAmong(token.text, " __NVCC__ __linux__ __linux __unix__ ")) continue;
        edits_.Erase(token.at, token.end());
        edits_.Insert(token.at, "__CUDACC__");
      }
    }
  }

  void MarkConstexpr(const std::vector<Outlined>& scope) {
    for (const Outlined& found : scope) {
      if (found.bare_constexpr && !edits_.IsErased(*found.bare_constexpr)) {
        const auto is_host = [](const Lexeme& token) { return token.text == "__host__"; };
        const bool has_host = std::any_of(found.tokens.begin(), found.tokens.end(), is_host);
        edits_.Insert(*found.bare_constexpr, has_host ? "__device__ " : "__host__ __device__ ");
      }
      MarkConstexpr(found.members);
    }
  }

  std::string_view text_;
  LexedSource source_;
  SourceEdits edits_;
  std::vector<const Outlined*> candidates_;
  std::set<const Outlined*> kept_;
  std::set<std::string_view> namespaces_;
  std::set<std::string_view> declared_;  // By the candidates.
  std::set<std::string_view> host_names_;
  std::set<std::string_view> reached_;
  std::vector<std::string_view> pending_;  // Reached, but not yet looked up as macros.
  bool pastes_ = false;
};

}  // namespace

std::string WithoutHostCode(std::string_view text, const std::set<std::string>& roots,
                            bool has_host_headers) {
  return HostCodeRemover(text).Run(roots, has_host_headers);
}

}  // namespace landrace::front
