// The part of task/kernels/kernel_params.h that edits a header, and leaves its layout and comments
// alone.

#include <fmt/format.h>

#include <algorithm>

#include "task/device_code.h"
#include "task/kernels/kernel_header.h"
#include "task/kernels/kernel_params.h"
#include "task/source_text.h"

namespace landrace {
namespace front {
namespace {

const std::string& FirstListed(const Yaml& node) {
  return node.items.empty() ? node.text : FirstListed(node.items[0]);
}

// Whether both are the same text, or constants of one value, as are "true" and "1".
bool SameListedValue(const std::string& a, const std::string& b) {
  try {
    return a == b || EvaluateInteger(a, 0, {}) == EvaluateInteger(b, 0, {});
  } catch (const Mistake&) {
    return false;
  }
}

bool SameEntries(const Yaml& a, const Yaml& b) {
  return a.kind == b.kind && a.key == b.key && a.text == b.text &&
         std::equal(a.items.begin(), a.items.end(), b.items.begin(), b.items.end(), SameEntries);
}

class DefaultWriter {
 public:
  // `param` was read from `text`.
  DefaultWriter(std::string& text, const Yaml& param) : text_(text), param_(param) { Mask(); }

  void PutFirst(const std::string& value) {
    size_t at = Skip(ValueStart());
    if (Char(at) == '&') at = Skip(yaml_.find_first_of(" \n", at));
    const bool flow = Char(at) == '[';
    const bool block = !flow && Char(at) == '-' && !param_.items.empty();
    const std::vector<Slot> slots = flow    ? FlowSlots(at)
                                    : block ? BlockSlots()
                                            : std::vector<Slot>();
    for (size_t k = 0; k < slots.size() && slots.size() == param_.items.size(); ++k) {
      if (SameListedValue(param_.items[k].text, value)) return Rotate(slots, k);
    }
    // The value comes from an expression, a loop or an alias, so it is added in front.
    if (flow) {
      text_.insert(at + 1, value + ", ");
      return;
    }
    const size_t start = block ? slots[0].start : at;
    text_.insert(ItemEnd(start, "\n"), "]");
    text_.insert(start, fmt::format("[{}, ", value));
  }

 private:
  struct Slot {
    size_t start;
    size_t end;
  };

  // Leaves only the header's YAML, without its comments and its column of stars.
  void Mask() {
    const std::string_view body = FindKernelHeader(text_);
    const size_t start = body.data() - text_.data();
    end_ = start + body.size();
    yaml_ = text_.substr(0, end_);
    std::replace_if(
        yaml_.begin(), yaml_.begin() + start, [](char c) { return c != '\n'; }, ' ');
    const std::vector<std::string_view> lines = SplitAt(body, '\n');
    const bool starred = HasColumnOfStars(lines);
    for (std::string_view line : lines) {
      const size_t at = line.data() - text_.data();
      if (starred && at != start && !Trimmed(line).empty()) yaml_[at + line.find('*')] = ' ';
      const size_t comment = std::min(line.find('#'), line.size());
      std::fill_n(yaml_.begin() + at + comment, line.size() - comment, ' ');
    }
  }

  char Char(size_t at) const { return at < end_ ? yaml_[at] : '\0'; }
  size_t Skip(size_t at) const { return std::min(yaml_.find_first_not_of(" \t\n", at), end_); }

  size_t LineStart(int line) const {
    size_t at = 0;
    while (--line > 0) at = yaml_.find('\n', at) + 1;
    return at;
  }

  size_t ValueStart() const {
    const std::string_view yaml = yaml_;
    bool in_params = yaml.substr(0, LineStart(param_.key_line)).find("params") != yaml.npos;
    for (size_t at = LineStart(param_.key_line); at < end_;) {
      const std::string_view word = device_code::LeadingWord(yaml.substr(at));
      at += std::max<size_t>(word.size(), 1);
      const size_t colon = yaml.find_first_not_of("\"' \t", at);
      if (in_params && word == param_.key && Char(colon) == ':') return colon + 1;
      in_params |= word == "params";
    }
    FailAt(param_.key_line, "cannot rewrite the default of '{}'", param_.key);
  }

  // Just past the last character of the item that starts at `at`.
  size_t ItemEnd(size_t at, std::string_view more_stops) const {
    for (int depth = 0; at < end_; ++at) {
      const char c = yaml_[at];
      depth += c == '(' || c == '[' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
      if (depth < 0 || (depth == 0 && (c == ',' || more_stops.find(c) != more_stops.npos))) break;
    }
    return yaml_.find_last_not_of(" \t\n", at - 1) + 1;
  }

  std::vector<Slot> FlowSlots(size_t at) const {
    std::vector<Slot> slots;
    for (at = Skip(at + 1); at < end_ && Char(at) != ']';) {
      slots.push_back({at, std::max(at, ItemEnd(at, ""))});
      at = Skip(slots.back().end);
      if (Char(at) != ',') break;
      at = Skip(at + 1);
    }
    return slots;
  }

  // Each takes its comment with it.
  std::vector<Slot> BlockSlots() const {
    std::vector<Slot> slots;
    for (const Yaml& item : param_.items) {
      const size_t start = Skip(yaml_.find('-', LineStart(item.line)) + 1);
      slots.push_back({start, std::min(text_.find('\n', start), end_)});
    }
    return slots;
  }

  void Rotate(const std::vector<Slot>& slots, size_t first) {
    const std::string old = text_;
    for (size_t k = first + 1; k-- > 0;) {
      const Slot& from = slots[k == 0 ? first : k - 1];
      text_.replace(slots[k].start, slots[k].end - slots[k].start, old, from.start,
                    from.end - from.start);
    }
  }

  std::string& text_;
  const Yaml& param_;
  std::string yaml_;
  size_t end_ = 0;
};

std::string WithDefaults(const proto::Kernel& kernel) {
  std::string text = NormalizeSource(kernel.source());
  const Yaml header = ReadKernelHeader(text);
  const Yaml& original = Section(header, "params");
  std::vector<std::string> names;
  for (const Yaml& param : original.AsMap()) names.push_back(param.key);
  for (const auto& given : kernel.params()) {
    if (original.Find(given.first) == nullptr) Fail(Unknown("param", given.first, names));
  }
  for (const std::string& name : names) {
    // A param that keeps its default may share, through an alias, a list that has changed.
    const std::string value = kernel.params().count(name) != 0
                                  ? std::to_string(kernel.params().at(name))
                                  : FirstListed(Section(original, name));
    const auto current = [&] { return Section(Section(ReadKernelHeader(text), "params"), name); };
    const Yaml param = current();
    if (SameListedValue(FirstListed(param), value)) continue;
    DefaultWriter(text, param).PutFirst(value);
    if (!SameListedValue(FirstListed(current()), value)) {
      FailAt(param.key_line, "cannot rewrite the default of '{}'", name);
    }
  }
  const Yaml rewritten = ReadKernelHeader(text);
  for (const Yaml& entry : header.items) {
    if (entry.key == "params" || SameEntries(entry, Section(rewritten, entry.key))) continue;
    FailAt(entry.key_line,
           "cannot rewrite the defaults, as '{}' would change with them; give it "
           "no alias of a param's list",
           entry.key);
  }
  return text;
}

}  // namespace
}  // namespace front

absl::StatusOr<std::string> SourceWithDefaults(const proto::Kernel& kernel) {
  if (kernel.params().empty()) return kernel.source();
  try {
    return front::WithDefaults(kernel);
  } catch (const front::Mistake& mistake) {
    return mistake.ToStatus(front::NameForMessages(kernel));
  }
}

}  // namespace landrace
