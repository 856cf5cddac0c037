#include "task/kernels/param_lists.h"

#include <algorithm>
#include <set>

#include "task/device_code.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

constexpr size_t kMaxParamValues = 10'000;

void AppendValue(std::vector<int64_t>& values, int64_t value) {
  if (values.size() == kMaxParamValues) Fail("a param has at most {} values", kMaxParamValues);
  values.push_back(value);
}

// The first `separator` outside brackets, or the text's size.
size_t FindOutsideBrackets(std::string_view text, std::string_view separator) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && text.substr(at).starts_with(separator)) return at;
    depth += text[at] == '(' || text[at] == '[' ? 1 : text[at] == ')' || text[at] == ']' ? -1 : 0;
  }
  return text.size();
}

// What lies between `opening` and the bracket that matches it, if that is all of the text.
std::optional<std::string_view> Enclosed(std::string_view text, std::string_view opening) {
  const char closing = opening.ends_with('[') ? ']' : ')';
  if (!text.starts_with(opening) || !text.ends_with(closing)) return std::nullopt;
  text.remove_prefix(opening.size());
  if (FindOutsideBrackets(text, {&closing, 1}) + 1 != text.size()) return std::nullopt;
  return text.substr(0, text.size() - 1);
}

class ListReader {
 public:
  ListReader(const Sizes& sizes, int line, int64_t& steps)
      : sizes_(sizes), line_(line), steps_(steps) {}

  std::vector<int64_t> Items(std::string_view text, int depth = 0) {
    if (depth > 8) Fail("this is nested too deeply");
    std::vector<int64_t> values;
    do {
      const size_t comma = FindOutsideBrackets(text, ",");
      for (int64_t value : Item(Trimmed(text.substr(0, comma)), depth + 1)) {
        AppendValue(values, value);
      }
      text = Trimmed(text.substr(std::min(comma + 1, text.size())));
    } while (!text.empty());
    return values;
  }

 private:
  void Spend(size_t steps) {
    steps_ += static_cast<int64_t>(steps);
    if (steps_ <= kMaxListingSteps) return;
    Fail("the params' values take over {} million steps to list; give fewer, or shorter loops",
         kMaxListingSteps / 1'000'000);
  }

  int64_t Evaluate(std::string_view text, const Sizes& sizes) {
    Spend(text.size() + 4);
    return EvaluateInteger(text, line_, sizes);
  }

  std::vector<int64_t> Item(std::string_view text, int depth) {
    const size_t loop = FindOutsideBrackets(text, " for ");
    if (loop < text.size())
      return Comprehension(text.substr(0, loop), text.substr(loop + 5), depth);
    if (const auto inside = Enclosed(text, "range(")) return Range(Items(*inside, depth));
    for (std::string_view opening : {"list(", "[", "("}) {
      if (const auto inside = Enclosed(text, opening)) return Items(*inside, depth);
    }
    const int64_t value = Evaluate(text, sizes_);
    const size_t dash = text.find('-');
    if (value < 0 && dash > 0 && dash == text.rfind('-') &&
        text.find_first_not_of("0123456789 -") == std::string_view::npos) {
      Fail("{} would be {}; list the values, or write range(START, END, STEP)", Quoted(text),
           value);
    }
    return {value};
  }

  std::vector<int64_t> Range(std::vector<int64_t> bounds) {
    if (bounds.size() == 1) bounds.insert(bounds.begin(), 0);
    if (bounds.size() == 2) bounds.push_back(1);
    if (bounds.size() != 3 || bounds[2] == 0) {
      Fail("a range takes a start, an end that is left out, and a step that is not 0");
    }
    std::vector<int64_t> values;
    for (int64_t value = bounds[0]; bounds[2] > 0 ? value < bounds[1] : value > bounds[1];) {
      AppendValue(values, value);
      if (__builtin_add_overflow(value, bounds[2], &value)) break;
    }
    Spend(values.size());
    return values;
  }

  // `loop` is "i in range(5)", perhaps with " if CONDITION".
  std::vector<int64_t> Comprehension(std::string_view element, std::string_view loop, int depth) {
    loop = Trimmed(loop);
    const std::string name(device_code::LeadingWord(loop));
    loop = Trimmed(loop.substr(name.size()));
    if (name.empty() || device_code::LeadingWord(loop) != "in") {
      Fail("write a loop as in '2**i for i in range(5)'");
    }
    const size_t filter = FindOutsideBrackets(loop, " if ");
    Spend(sizes_.size());
    Sizes inner = sizes_;
    std::vector<int64_t> values;
    for (int64_t value : Items(loop.substr(2, filter - 2), depth)) {
      inner[name] = value;
      if (filter == loop.size() || Evaluate(loop.substr(filter + 4), inner) != 0) {
        values.push_back(Evaluate(element, inner));
      }
    }
    return values;
  }

  const Sizes& sizes_;
  int line_;
  int64_t& steps_;
};

void AppendValues(const Yaml& node, const Sizes& sizes, int64_t& steps,
                  std::vector<int64_t>& values) {
  for (const Yaml* item : node.AsList()) {
    if (item->kind == Yaml::Kind::kList) {
      AppendValues(*item, sizes, steps, values);
      continue;
    }
    std::string text = item->AsText();
    std::replace(text.begin(), text.end(), '\t', ' ');
    AtLine(item->line, [&] {
      for (int64_t value : ListReader(sizes, item->line, steps).Items(text)) {
        AppendValue(values, value);
      }
    });
  }
}

}  // namespace

std::vector<int64_t> ParamValues(const Yaml& param, const Sizes& sizes, int64_t& steps) {
  std::vector<int64_t> listed;
  AppendValues(param, sizes, steps, listed);
  if (listed.empty()) FailAt(param.line, "the param '{}' needs at least one value", param.key);
  std::set<int64_t> seen;
  std::vector<int64_t> values;
  for (int64_t value : listed) {
    if (seen.insert(value).second) values.push_back(value);
  }
  return values;
}

}  // namespace landrace::front
