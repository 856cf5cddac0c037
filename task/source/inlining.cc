#include "task/source/inlining.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "task/device_code.h"
#include "task/headers.h"
#include "task/mistake.h"
#include "task/source/system_headers.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

constexpr size_t kMaxInlinedBytes = size_t{16} << 20;
constexpr int kMaxIncludes = 20'000;
constexpr size_t kMaxIncludeDepth = 64;

// A question mark could start a trigraph.
std::string InQuotes(std::string text) {
  for (char& c : text) {
    if (c == '"' || c == '\\' || c == '?' || absl::ascii_iscntrl(c)) c = '_';
  }
  return '"' + text + '"';
}

struct Includable {
  const proto::SourceFile* file = nullptr;
  bool of_task = false;
};

// How a header keeps from being read twice.
struct IncludeGuard {
  bool pragma = false;
  bool macro = false;  // An #ifndef around all of it.
};

IncludeGuard GuardOf(std::string_view code) {
  IncludeGuard guard;
  std::vector<std::string_view> lines;
  for (std::string_view line : SplitAt(code, '\n')) {
    const bool once =
        device_code::DirectiveOf(line) == "pragma" && Trimmed(line).ends_with(" once");
    guard.pragma |= once;
    if (!once && !Trimmed(line).empty()) lines.push_back(Trimmed(line));
  }
  if (lines.size() < 3 || device_code::DirectiveOf(lines[0]) != "ifndef") return guard;
  const auto last_word = [](std::string_view line) {
    return line.substr(line.find_last_of(" \t") + 1);
  };
  const std::string_view defined =
      Trimmed(lines[1].substr(std::min(lines[1].find("define"), lines[1].size())));
  if (!defined.starts_with("define") ||
      device_code::LeadingWord(Trimmed(defined.substr(6))) != last_word(lines[0])) {
    return guard;
  }
  int depth = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view word = device_code::DirectiveOf(lines[i]);
    depth += word.starts_with("if") ? 1 : word == "endif" ? -1 : 0;
    if ((depth == 0) != (i + 1 == lines.size()) || (depth == 1 && word.starts_with("el")))
      return guard;
  }
  guard.macro = true;
  return guard;
}

std::string LineDirective(int line, std::string file_name) {
  return fmt::format("#line {} {}\n", line, InQuotes(std::move(file_name)));
}

class Inliner {
 public:
  Inliner(const proto::Kernel& kernel, const Task& task)
      : opencl_(kernel.target() == proto::TARGET_OPENCL) {
    for (const proto::SourceFile& header : kernel.headers()) own_[header.name()] = &header;
    for (const proto::SourceFile& header : task.headers) tasks_[header.name()] = &header;
    torch_.set_name("torch_names.cuh");
  }

  InlinedSource Run(const std::string& file_name, std::string_view source) {
    Append({.label = file_name}, source, false);
    return std::move(result_);
  }

 private:
  struct Place {
    std::string label;  // For messages.
    std::string name;   // Among the headers; empty for the kernel file.
    bool of_task = false;
    int line = 1;  // Of the next line.
  };

  void Append(Place place, std::string_view source, bool guarded) {
    if ((bytes_read_ += source.size()) > kMaxInlinedBytes) {
      Fail("with its headers the kernel is over {} MiB", kMaxInlinedBytes >> 20);
    }
    const std::string text = NormalizeSource(source);
    const std::string code = device_code::CodeOf(text);
    const size_t outer = branches_.size();
    result_.text += LineDirective(1, place.label);
    for (std::string_view code_line : SplitAt(code, '\n')) {
      const auto line =
          std::string_view(text).substr(code_line.data() - code.data(), code_line.size());
      const std::string_view word = device_code::DirectiveOf(code_line);
      place.line += 1 + CountLineBreaks(line);
      if (word.starts_with("if") && !std::exchange(guarded, false))
        branches_.push_back(++branch_count_);
      if (word.starts_with("el") && branches_.size() > outer) branches_.back() = ++branch_count_;
      if (word == "endif" && branches_.size() > outer) branches_.pop_back();
      AppendLine(place, word, code_line, line);
    }
    branches_.resize(outer);
  }

  void AppendLine(const Place& place, std::string_view word, std::string_view code,
                  std::string_view line) {
    // Messages give the file's own lines, whatever it says of them.
    const bool renumbers = word == "line" || (!word.empty() && absl::ascii_isdigit(word[0]));
    if (word == "include") {
      Include(place, line);
    } else if (renumbers || (word == "pragma" && Trimmed(code).ends_with(" once"))) {
      result_.text.append(1 + CountLineBreaks(line), '\n');
    } else {
      result_.text +=
          word == "if" || word == "elif" ? WithQueriesAnswered(place, line) : std::string(line);
      result_.text += '\n';
    }
  }

  std::string WithQueriesAnswered(const Place& place, std::string_view line) const {
    constexpr std::string_view kQuery = "__has_include";
    std::string text(line);
    for (size_t at = text.find(kQuery); at != std::string::npos; at = text.find(kQuery, at + 1)) {
      const size_t open = text.find_first_not_of(' ', at + kQuery.size());
      const size_t close = text.find(')', at);
      if (close == std::string::npos || text[open] != '(') continue;
      const std::string_view spelt =
          Trimmed(std::string_view(text).substr(open + 1, close - open - 1));
      if (spelt.empty() || device_code::IncludedFile(spelt) != spelt) continue;
      const std::string_view name = spelt.substr(1, spelt.size() - 2);
      const bool found = Find(place, name).file != nullptr ||
                         (!opencl_ && KindOfHeader(name) != SystemHeader::kUnknown);
      text.replace(at, close + 1 - at, found ? "1" : "0");
    }
    return text;
  }

  Includable Named(const std::string& name, bool tasks_first) const {
    for (bool of_task : {tasks_first, !tasks_first}) {
      const auto& headers = of_task ? tasks_ : own_;
      if (headers.contains(name)) return {headers.at(name), of_task};
    }
    return {};
  }

  Includable Find(const Place& place, std::string_view spelt) const {
    std::string beside = NameBeside(place.name, spelt);
    for (const std::string& name : {beside, NameBeside("", spelt)}) {
      if (const Includable found = Named(name, place.of_task); found.file != nullptr) return found;
    }
    // "../include/a.h" leads into an `include` folder, wherever the kernel file has been put.
    const bool climbs = beside.starts_with("../");
    while (climbs && beside.find('/') != std::string::npos) {
      beside.erase(0, beside.find('/') + 1);
      if (tasks_.contains(beside)) return {tasks_.at(beside), true};
    }
    return {};
  }

  void Include(const Place& place, std::string_view line) {
    const std::string_view spelt = device_code::IncludedFile(line);
    const std::string_view name = spelt.empty() ? spelt : spelt.substr(1, spelt.size() - 2);
    const SystemHeader kind = opencl_ || name.empty() ? SystemHeader::kUnknown : KindOfHeader(name);
    Includable found = Find(place, name);
    // The user's "math.h" does not hide <math.h>.
    if (spelt.starts_with('<') && kind == SystemHeader::kStandard) found = {};
    result_.has_host_headers |= found.file == nullptr && kind >= SystemHeader::kHost;
    if (found.file == nullptr && kind == SystemHeader::kTorch) {
      if (torch_.text().empty()) torch_.set_text(std::string(TorchNames()));
      found = {&torch_};
    }
    const size_t before = result_.text.size();
    if (found.file != nullptr) {
      AppendHeader(found);
    } else {
      result_.text += Replacement(spelt, kind);
    }
    const int written = CountLineBreaks(std::string_view(result_.text).substr(before));
    const int needed = 1 + CountLineBreaks(line);
    if (written == 0 || (written == 1 && needed == 1)) {
      result_.text.append(needed - written, '\n');
    } else {
      result_.text += LineDirective(place.line, place.label);
    }
  }

  std::string Replacement(std::string_view spelt, SystemHeader kind) const {
    if (spelt.empty())
      return "#error an include must name its header itself, not through a macro\n";
    const std::string name(spelt.substr(1, spelt.size() - 2));
    if (kind == SystemHeader::kHost) return "";
    if (kind == SystemHeader::kCudaLibrary) {
      return "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n";
    }
    if (kind != SystemHeader::kUnknown) return fmt::format("#include <{}>\n", name);
    return fmt::format(
        "#error cannot include {}: a kernel may include only headers from its own folder{} "
        "and the folders that the task lists under include\n",
        InQuotes(name), opencl_ ? "" : ", the CUDA toolkit");
  }

  void AppendHeader(const Includable& header) {
    if (++includes_ > kMaxIncludes) Fail("the kernel includes headers over {} times", kMaxIncludes);
    const std::string& text = header.file->text();
    const auto known = seen_.try_emplace(text);
    Seen& seen = known.first->second;
    if (known.second) seen = {GuardOf(device_code::CodeOf(text)), static_cast<int>(seen_.size())};
    const auto encloses = [&](const std::vector<int>& branches) {
      return branches.size() <= branches_.size() &&
             std::equal(branches.begin(), branches.end(), branches_.begin());
    };
    const bool guarded = seen.guard.pragma || seen.guard.macro;
    if (guarded && std::any_of(seen.branches.begin(), seen.branches.end(), encloses)) return;
    if (std::count(open_.begin(), open_.end(), &seen) > 1 || open_.size() == kMaxIncludeDepth) {
      result_.text +=
          fmt::format("#error {} is included too deeply\n", InQuotes(header.file->name()));
      return;
    }
    seen.branches.push_back(branches_);
    open_.push_back(&seen);
    if (seen.guard.pragma) {
      result_.text +=
          fmt::format("#ifndef LANDRACE_ONCE_{0}\n#define LANDRACE_ONCE_{0}\n", seen.number);
    }
    Append({header.file->name(), header.file->name(), header.of_task}, text, seen.guard.macro);
    if (seen.guard.pragma) result_.text += "#endif\n";
    open_.pop_back();
  }

  struct Seen {
    IncludeGuard guard;
    int number = 0;
    std::vector<std::vector<int>> branches;  // Around each place where it was put.
  };

  bool opencl_;
  std::map<std::string, const proto::SourceFile*> own_;
  std::map<std::string, const proto::SourceFile*> tasks_;
  proto::SourceFile torch_;
  // By text, as one file has two names if the kernel's folder overlaps one of the task's.
  std::map<std::string_view, Seen> seen_;
  std::vector<const Seen*> open_;
  std::vector<int> branches_;  // The open branches of #if, each with a number of its own.
  int branch_count_ = 0;
  size_t bytes_read_ = 0;
  int includes_ = 0;
  InlinedSource result_;
};

}  // namespace

InlinedSource InlineHeaders(const proto::Kernel& kernel, const std::string& file_name,
                            const Task& task) {
  return Inliner(kernel, task).Run(file_name, kernel.source());
}

}  // namespace landrace::front
