#include "task/kernels/kernel_header.h"

#include <fmt/format.h>

#include <algorithm>

#include "task/declarations.h"
#include "task/device_code.h"
#include "task/kernels/param_lists.h"
#include "task/names.h"
#include "task/source_text.h"
#include "task/tokens.h"

namespace landrace::front {
namespace {

using device_code::LeadingWord;

constexpr size_t kMaxParams = 256;
constexpr size_t kMaxRequirements = 1024;

// The YAML in a comment that starts with the word "landrace", from that word's line on.
std::optional<std::string_view> HeaderBody(std::string_view comment) {
  if (!comment.starts_with("/*")) return std::nullopt;
  comment.remove_prefix(std::min(comment.find_first_not_of("/*! \t\n"), comment.size()));
  if (LeadingWord(comment) != "landrace") return std::nullopt;
  comment.remove_prefix(LeadingWord(comment).size());
  const std::string_view rest = Trimmed(comment.substr(0, comment.find('\n')));
  const bool starts_yaml =
      rest.starts_with('#') || rest.starts_with('{') ||
      (!LeadingWord(rest).empty() && rest.substr(LeadingWord(rest).size()).starts_with(':'));
  return rest.empty() || rest == "*/" || starts_yaml ? std::optional(comment) : std::nullopt;
}

// Drops the column of stars from a comment that has one.
std::string WithoutStars(std::string_view body) {
  const std::vector<std::string_view> lines = SplitAt(body, '\n');
  std::string result(Trimmed(lines[0]));
  const bool starred = HasColumnOfStars(lines);
  for (size_t i = 1; i < lines.size(); ++i) {
    result += '\n';
    result += starred ? lines[i].substr(lines[i].find('*') + 1) : lines[i];
  }
  return result;
}

// Lets a header call dims and tensors what the task file does. A kernel's own name is the code's.
void SpellAsTheTask(Yaml& node) {
  const size_t from = node.key == "kernel" ? std::min(node.text.find('<'), node.text.size()) : 0;
  node.text = node.text.substr(0, from) + AsciiName(node.text.substr(from));
  for (Yaml& item : node.items) {
    if (node.key == "scratch") item.key = AsciiName(item.key);
    SpellAsTheTask(item);
  }
}

void LimitEntries(const Yaml& section, size_t most) {
  if (section.items.size() <= most) return;
  FailAt(section.key_line, "'{}' has {} entries; the limit is {}", section.key,
         section.items.size(), most);
}

}  // namespace

std::string_view FindKernelHeader(std::string_view text) {
  std::optional<std::string_view> header;
  const auto line_of = [&](std::string_view part) {
    return 1 + CountLineBreaks(text.substr(0, part.data() - text.data()));
  };
  for (std::string_view comment : device_code::Comments(text)) {
    std::optional<std::string_view> body = HeaderBody(comment);
    if (!body) continue;
    if (header)
      FailAt(line_of(*body), "a second header; the first is on line {}", line_of(*header));
    if (!body->ends_with("*/")) FailAt(line_of(*body), "the header has no closing */");
    const std::string_view last_line = body->substr(body->rfind('\n') + 1);
    if (last_line.ends_with("/*/") && last_line.find('#') != std::string_view::npos)
      FailAt(line_of(last_line), "the */ in this remark ends the header; leave it out");
    header = body->substr(0, body->find_last_not_of('*', body->size() - 2) + 1);
  }
  if (header) return *header;
  FailAt(1,
         "the file has no header: a comment that starts with a line '/* landrace', and says "
         "under 'launch:' how to run the kernels");
}

Yaml ReadKernelHeader(std::string_view text) {
  const std::string_view body = FindKernelHeader(text);
  const int line = 1 + CountLineBreaks(text.substr(0, body.data() - text.data()));
  Yaml header = ParseYaml(WithoutStars(body), line);
  header.line = line;
  CheckFormat(header);
  header.AllowKeys({"params", "require", "scratch", "zero", "launch", "constants", "format"},
                   {"tensor_maps"});
  LimitEntries(Section(header, "params"), kMaxParams);
  LimitEntries(Section(header, "require"), kMaxRequirements);
  SpellAsTheTask(header);
  return header;
}

const Yaml& Section(const Yaml& map, std::string_view key) {
  static const auto* const absent = new Yaml;
  const Yaml* entry = map.Find(key);
  return entry != nullptr ? *entry : *absent;
}

std::set<std::string> WordsIn(const Yaml& node) {
  std::set<std::string> words;
  for (std::string_view rest = node.text; !rest.empty();) {
    const std::string_view word = LeadingWord(rest);
    if (!word.empty()) words.emplace(word);
    rest.remove_prefix(std::max<size_t>(word.size(), 1));
  }
  for (const Yaml& item : node.items) words.merge(WordsIn(item));
  return words;
}

std::string NameForMessages(const proto::Kernel& kernel) {
  if (!kernel.file_name().empty()) return kernel.file_name();
  return kernel.target() == proto::TARGET_OPENCL ? "kernel.cl" : "kernel.cu";
}

void CheckKernelTarget(const proto::Kernel& kernel, const proto::Device& device) {
  if (kernel.target() == device.target()) return;
  if (kernel.target() == proto::TARGET_UNSPECIFIED) Fail("the kernel has no target");
  Fail("this is {} kernel, but the device runs {}",
       kernel.target() == proto::TARGET_CUDA ? "a CUDA" : "an OpenCL",
       device.target() == proto::TARGET_OPENCL ? "OpenCL" : "CUDA");
}

void CheckParamName(const Yaml& param, const Task& task, const KernelSource& source) {
  CheckIdentifier(param.key, "param", param.key_line);
  if (task.dims.contains(param.key)) {
    FailAt(param.key_line, "the param '{}' has the name of one of the task's dims", param.key);
  }
  if (source.Redefines(param.key)) {
    FailAt(param.key_line,
           "the code has its own #define of the param '{}', with arguments; rename one of them",
           param.key);
  }
}

int64_t ChooseParamValue(const Yaml& param, const Sizes& sizes, std::optional<int64_t> given,
                         int64_t& steps) {
  const std::vector<int64_t> values = ParamValues(param, sizes, steps);
  if (given && std::find(values.begin(), values.end(), *given) == values.end()) {
    FailAt(param.line, "{} is not one of the values of the param '{}'", *given, param.key);
  }
  return given.value_or(values[0]);
}

void CheckRequirement(const Yaml& rule, const Sizes& sizes) {
  if (EvaluateInteger(rule, sizes) != 0) return;
  std::string values;
  Sizes unseen = sizes;
  for (Tokens tokens(rule.text, rule.line); tokens.Peek().kind != Token::Kind::kEnd;) {
    if (const auto used = unseen.extract(tokens.Next().text)) {
      values +=
          fmt::format("{}{} = {}", values.empty() ? " with " : ", ", used.key(), used.mapped());
    }
  }
  Refuse(rule.line, "the requirement {} does not hold{}", Quoted(rule.text), values);
}

}  // namespace landrace::front
