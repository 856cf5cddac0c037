#include "task/source/substitute_headers.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "task/device_code.h"
#include "task/source/system_headers.h"
#include "task/source_text.h"

namespace landrace {
namespace {

constexpr std::string_view kStandardNames =
#include "task/source/standard_names.cuh.inc"
    ;

// The toolkit's headers include these too.
constexpr std::string_view kAlwaysEmpty =
    "stdint.h cstdint stddef.h cstddef math.h cmath cfloat float.h limits.h climits stdio.h cstdio"
    " cstdlib stdlib.h cassert assert.h";

constexpr std::string_view kCudaH = R"(#ifndef CUDA_VERSION
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif
)";

// The commonest names, for which libcu++ would add a second to each compilation.
constexpr std::pair<std::string_view, std::string_view> kQuickNames[] = {
    {"min", "constexpr const V& min(const V& a, const V& b) { return b < a ? b : a; }"},
    {"max", "constexpr const V& max(const V& a, const V& b) { return a < b ? b : a; }"},
    {"clamp",
     "constexpr const V& clamp(const V& v, const V& low, const V& high) {"
     " return v < low ? low : high < v ? high : v; }"}};

std::string StandardDeclaration(const std::string& name, const std::string& header) {
  for (const auto& [quick, definition] : kQuickNames) {
    if (quick != name) continue;
    std::string text =
        fmt::format("namespace std {{\ntemplate <class V> __device__ {}\n", definition);
    if (name != "clamp") {
      text += fmt::format(
          "template <class V> __device__ constexpr V {0}(initializer_list<V> all) {{"
          " V r = *all.begin(); for (const V& v : all) r = std::{0}(r, v); return r; }}\n",
          name);
    }
    return text + "}\n";
  }
  if (front::IsAmong(header, " cmath cstring cstdio ")) {
    return fmt::format("namespace std {{ using ::{}; }}\n", name);
  }
  // libcu++ declares these two in `std` itself.
  if (name == "tuple_size" || name == "tuple_element") return "#include <cuda/std/tuple>\n";
  const bool suffixed = name != "void_t" && (name.ends_with("_v") || name.ends_with("_t"));
  std::string stem = name.substr(0, name.size() - (suffixed ? 2 : 0));
  if (front::IsAmong(name, " true_type false_type bool_constant ")) stem = "integral_constant";
  // Most names have a small header of their own.
  return fmt::format(R"(#if __has_include(<cuda/std/__{0}/{1}.h>)
#include <cuda/std/__{0}/{1}.h>
#else
#include <cuda/std/{0}>
#endif
namespace std {{ using ::cuda::std::{2}; }}
)",
                     header, stem, name);
}

std::string SnakeCase(std::string_view name) {
  std::string snake;
  for (char c : name) {
    if (absl::ascii_isupper(c) && !snake.empty()) snake += '_';
    snake += absl::ascii_tolower(c);
  }
  return snake;
}

// <cub/cub.cuh> has host code too. This has the block and warp primitives that `code` names.
std::string DeviceSideOfCub(std::string_view code) {
  std::set<std::string> headers = {"thread/thread_operators", "util_ptx", "util_type"};
  for (size_t at = 0; at < code.size();) {
    const std::string_view word = device_code::LeadingWord(code.substr(at));
    at += std::max<size_t>(word.size(), 1);
    const std::string_view level = word.substr(0, word.starts_with("Warp")    ? 4
                                                  : word.starts_with("Block") ? 5
                                                                              : 6);
    if (front::IsAmong(level, " Warp Block Thread ")) {
      headers.insert(fmt::format("{}/{}", SnakeCase(level), SnakeCase(word)));
    }
    if (word.starts_with("LoadDirect")) headers.insert("block/block_load");
    if (word.starts_with("StoreDirect")) headers.insert("block/block_store");
  }
  std::string text;
  for (const std::string& header : headers) {
    text +=
        fmt::format("#if __has_include(<cub/{0}.cuh>)\n#include <cub/{0}.cuh>\n#endif\n", header);
  }
  return text;
}

// glibc's short names, unless the code has meanings of its own for them.
std::string ShortTypeNames(const std::string& unit) {
  const std::string code = device_code::CodeOf(unit);
  std::map<std::string_view, bool> wanted;
  std::string_view previous;
  for (size_t at = 0; at < code.size();) {
    const std::string_view word = device_code::LeadingWord(std::string_view(code).substr(at));
    at += std::max<size_t>(word.size(), 1);
    if (word.empty()) continue;
    if (word == "uint" || word == "ushort" || word == "ulong") {
      const char next = code[std::min(code.find_first_not_of(' ', at), code.size())];
      wanted.emplace(word, true).first->second &=
          previous != "define" && next != ';' && next != '=';
    }
    previous = word;
  }
  std::string text;
  for (const auto& [name, declare] : wanted) {
    if (declare) text += fmt::format("typedef unsigned {} {};\n", name.substr(1), name);
  }
  return text;
}

}  // namespace

std::map<std::string, std::string> SubstituteHeaders(std::string_view unit) {
  std::map<std::string, std::string> headers;
  for (std::string_view name : front::SplitAt(kAlwaysEmpty, ' ')) headers.emplace(name, "");
  for (std::string_view line : front::SplitAt(unit, '\n')) {
    if (!line.starts_with("#include <") || !line.ends_with('>')) continue;
    const std::string name(line.substr(10, line.size() - 11));
    if (front::KindOfHeader(name) == front::SystemHeader::kStandard) headers.emplace(name, "");
    if (name == "cub/cub.cuh") headers[name] = DeviceSideOfCub(device_code::CodeOf(unit));
  }
  headers["cuda.h"] = kCudaH;
  std::string& prelude = headers[kPreludeHeader];
  prelude = std::string(kStandardNames) + ShortTypeNames(std::string(unit));
  for (const auto& [name, header] : front::StandardNamesIn(unit)) {
    prelude += StandardDeclaration(name, header);
  }
  return headers;
}

std::vector<std::string> NvrtcOptionsFor(const proto::LaunchPlan& plan, int compute_capability) {
  std::vector<std::string> options = {
      fmt::format("-arch=sm_{}{}", compute_capability, compute_capability == 90 ? "a" : ""), "-w",
      fmt::format("--pre-include={}", kPreludeHeader)};
  options.insert(options.end(), plan.options().begin(), plan.options().end());
  const auto sets_standard = [](const std::string& option) { return option.starts_with("--std="); };
  if (std::none_of(options.begin(), options.end(), sets_standard))
    options.emplace_back("--std=c++17");
  return options;
}

}  // namespace landrace
