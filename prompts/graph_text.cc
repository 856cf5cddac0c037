#include "prompts/graph_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "task/device_code.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

// How tightly a formula binds. Bit operations and choices are always put in brackets.
enum Tightness { kComparison, kSum, kProduct, kAtom };

struct Phrase {
  std::string text;
  Tightness tightness = kAtom;

  std::string AtLeast(int wanted) const { return tightness >= wanted ? text : "(" + text + ")"; }
};

std::optional<std::pair<std::string_view, Tightness>> InfixOf(Op op) {
  static const std::map<Op, std::pair<std::string_view, Tightness>> signs = {
      {Op::kAdd, {"+", kSum}},           {Op::kSub, {"-", kSum}},
      {Op::kMul, {"*", kProduct}},       {Op::kDiv, {"/", kProduct}},
      {Op::kLess, {"<", kComparison}},   {Op::kLessEqual, {"<=", kComparison}},
      {Op::kEqual, {"==", kComparison}}, {Op::kNotEqual, {"!=", kComparison}}};
  const auto found = signs.find(op);
  return found == signs.end() ? std::nullopt : std::optional(found->second);
}

bool IsFold(const Node& node) {
  return node.as<Reduce>() != nullptr || node.as<Scan>() != nullptr ||
         node.as<Contract>() != nullptr;
}

class GraphTeller {
 public:
  explicit GraphTeller(const Task& task);
  std::string Text();

 private:
  using Indices = std::vector<Index>;

  void ChooseLines();
  std::string FreshName(const std::string& wish);
  std::string Line(const std::string& name, NodeId id, DType dtype, bool in_memory);
  Index NewVariable(int64_t extent, std::vector<std::string>& bounds);
  std::string Text(const Index& index) const;
  std::string Element(const std::string& name, const Shape& shape, const Indices& at,
                      bool in_memory) const;
  Phrase Value(NodeId id, const Indices& at);
  Phrase Definition(NodeId id, const Indices& at);
  Phrase OfMap(const Node& node, Op op, const Indices& at);
  Phrase OfView(const Node& node, const View& view, const Indices& at);
  Phrase OfFold(const Node& node, Indices at);

  const Task& task_;
  std::set<std::string> taken_;
  std::vector<std::string> names_;      // By node; empty for one that is written where it is used.
  std::vector<std::string> variables_;  // Of the current line, by id.
  int letters_used_ = 0;
};

GraphTeller::GraphTeller(const Task& task) : task_(task), names_(task.graph.size()) {
  for (const auto& [name, size] : task.dims) taken_.insert(name);
  for (const TaskInput& input : task.inputs) taken_.insert(input.name);
  for (const TaskOutput& output : task.outputs) taken_.insert(output.name);
  ChooseLines();
}

// A node gets a line if writing it in place would repeat much, or nest too deeply.
void GraphTeller::ChooseLines() {
  constexpr int kLongest = 14;
  const Graph& graph = task_.graph;
  std::vector<int> uses(graph.size());
  for (const Node& node : graph) {
    const bool gathers = node.as<View>() != nullptr;
    for (size_t k = 0; k < node.operands.size(); ++k) {
      uses[node.operands[k]] += gathers && k > 0 ? 2 : 1;
    }
  }
  std::vector<int> stores(graph.size());
  for (const TaskOutput& output : task_.outputs) ++stores[output.node];
  std::vector<int> length(graph.size(), 1);
  for (size_t id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.operands.empty() || (uses[id] == 0 && stores[id] == 1)) continue;
    const View* view = node.as<View>();
    const bool cast = node.as<Map>() != nullptr && node.as<Map>()->op == Op::kCast;
    const bool light = cast || (view != nullptr && view->mask.empty());
    length[id] = light ? 0 : 1;
    for (const NodeId operand : node.operands) length[id] += length[operand];
    const bool deep = light && !graph[node.operands[0]].operands.empty() && id % 64 == 0;
    const bool wanted = uses[id] + stores[id] > 1 || !node.name.empty();
    if (IsFold(node) || (wanted && length[id] > 1) || length[id] > kLongest || deep) {
      names_[id] = FreshName(node.name);
      length[id] = 1;
    }
  }
}

std::string GraphTeller::FreshName(const std::string& wish) {
  if (!wish.empty() && taken_.insert(wish).second) return wish;
  for (int number = 1;; ++number) {
    std::string name = fmt::format("{}{}", wish.empty() ? "t" : wish + "_", number);
    if (taken_.insert(name).second) return name;
  }
}

std::string GraphTeller::Text() {
  std::string text;
  for (size_t id = 0; id < names_.size(); ++id) {
    if (!names_[id].empty()) text += Line(names_[id], id, task_.graph[id].type.dtype, false);
  }
  for (const TaskOutput& output : task_.outputs) {
    text +=
        Line((output.updates ? "new " : "") + output.name, output.node, output.type.dtype, true);
  }
  return text;
}

std::string GraphTeller::Line(const std::string& name, NodeId id, DType dtype, bool in_memory) {
  variables_.clear();
  letters_used_ = 0;
  const Shape& shape = task_.graph[id].type.shape;
  std::vector<std::string> remarks = {std::string(DTypeName(dtype))};
  Indices at;
  for (const int64_t extent : shape) at.push_back(NewVariable(extent, remarks));
  return fmt::format("{} = {}    # {}\n", Element(name, shape, at, in_memory),
                     (in_memory ? Value(id, at) : Definition(id, at)).text,
                     fmt::join(remarks, ", "));
}

Index GraphTeller::NewVariable(int64_t extent, std::vector<std::string>& bounds) {
  constexpr std::string_view kLetters = "ijkmnpqrsuvw";
  if (extent == 1) return 0;
  std::string name;
  do {
    const size_t k = letters_used_++;
    name = k < kLetters.size() ? std::string(1, kLetters[k]) : fmt::format("i{}", k);
  } while (taken_.contains(name));
  bounds.push_back(fmt::format("{} < {}", name, extent));
  variables_.push_back(name);
  return Index::Variable(static_cast<int>(variables_.size()) - 1, extent);
}

std::string GraphTeller::Text(const Index& index) const {
  return index.ToString([&](int id) { return variables_[id]; });
}

// Only a tensor in memory keeps its axes of size 1.
std::string GraphTeller::Element(const std::string& name, const Shape& shape, const Indices& at,
                                 bool in_memory) const {
  std::vector<std::string> parts;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (in_memory || shape[axis] > 1) parts.push_back(Text(at[axis]));
  }
  return parts.empty() ? name : fmt::format("{}[{}]", name, fmt::join(parts, ", "));
}

Phrase GraphTeller::Value(NodeId id, const Indices& at) {
  if (names_[id].empty()) return Definition(id, at);
  return {Element(names_[id], task_.graph[id].type.shape, at, false)};
}

Phrase GraphTeller::Definition(NodeId id, const Indices& at) {
  const Node& node = task_.graph[id];
  if (const auto* input = node.as<Input>()) {
    return {Element(task_.inputs[input->position].name, node.type.shape, at, true)};
  }
  if (const auto* constant = node.as<Constant>()) {
    return {NumberText(constant->value, node.type.dtype)};
  }
  if (node.as<Iota>() != nullptr) {
    std::string text = Text(at[0]);
    const bool plain = device_code::LeadingWord(text) == text;
    return {std::move(text), plain ? kAtom : kComparison};
  }
  if (const auto* map = node.as<Map>()) return OfMap(node, map->op, at);
  if (const auto* view = node.as<View>()) return OfView(node, *view, at);
  return OfFold(node, at);
}

Phrase GraphTeller::OfMap(const Node& node, Op op, const Indices& at) {
  std::vector<Phrase> operands;
  std::vector<std::string> texts;
  for (const NodeId operand : node.operands) {
    texts.push_back(operands.emplace_back(Value(operand, at)).text);
  }
  if (const auto infix = InfixOf(op)) {
    const Tightness own = infix->second;
    return {fmt::format("{} {} {}", operands[0].AtLeast(std::max(own, kSum)), infix->first,
                        operands[1].AtLeast(own + 1)),
            own};
  }
  if (op == Op::kNeg) return {"-" + operands[0].AtLeast(kAtom), kSum};
  if (op == Op::kWhere) return {fmt::format("({} ? {} : {})", texts[0], texts[1], texts[2])};
  const std::string_view name = op == Op::kCast ? DTypeName(node.type.dtype) : OpName(op);
  return {fmt::format("{}({})", name, fmt::join(texts, ", "))};
}

Phrase GraphTeller::OfView(const Node& node, const View& view, const Indices& at) {
  Indices values = at;
  std::vector<std::string> conditions;
  for (size_t k = 0; k < view.gather_extents.size(); ++k) {
    const std::string position = Value(node.operands[k + 1], at).AtLeast(kAtom);
    conditions.push_back(fmt::format("0 <= {0} && {0} < {1}", position, view.gather_extents[k]));
    variables_.push_back(position);
    values.push_back(
        Index::Variable(static_cast<int>(variables_.size()) - 1, view.gather_extents[k]));
  }
  const auto here = [&](const Index& index) {
    return index.Substitute([&](int id, const Index&) { return values[id]; });
  };
  for (const Index& mask : view.mask) {
    const Index bound = here(mask);
    if (bound.min() >= 0) continue;
    const bool upper = !bound.is_constant() && bound.terms()[0].coefficient < 0;
    const Index moving = (bound - bound.constant()) * (upper ? -1 : 1);
    conditions.push_back(upper ? fmt::format("{} < {}", Text(moving), bound.constant() + 1)
                               : fmt::format("{} >= {}", Text(moving), -bound.constant()));
  }
  Indices source;
  for (const Index& index : view.index) source.push_back(here(index));
  Phrase read = Value(node.operands[0], source);
  if (conditions.empty()) return read;
  return {fmt::format("({} ? {} : {})", fmt::join(conditions, " && "), read.text,
                      NumberText(view.fill, node.type.dtype))};
}

Phrase GraphTeller::OfFold(const Node& node, Indices at) {
  const Shape& shape = task_.graph[node.operands[0]].type.shape;
  const auto* reduce = node.as<Reduce>();
  const auto* scan = node.as<Scan>();
  std::vector<std::string> bounds;
  Combiner combiner = Combiner::kSum;
  if (scan != nullptr) {
    combiner = scan->combiner;
    const Index last = std::exchange(at[scan->axis], NewVariable(shape[scan->axis], bounds));
    if (!bounds.empty()) bounds[0] = fmt::format("{} <= {}", Text(at[scan->axis]), Text(last));
  } else {
    if (reduce != nullptr) combiner = reduce->combiner;
    for (const int axis : reduce != nullptr ? reduce->axes : node.as<Contract>()->axes) {
      at[axis] = NewVariable(shape[axis], bounds);
    }
  }
  const Phrase term =
      node.operands.size() == 2 ? OfMap(node, Op::kMul, at) : Value(node.operands[0], at);
  if (bounds.empty()) return IsArgCombiner(combiner) ? Phrase{"0"} : term;
  return {fmt::format("{}({}: {})", CombinerName(combiner), fmt::join(bounds, ", "), term.text)};
}

// Two texts of one graph at two sizes of a dim, as one text in that dim. Nothing if they differ in
// more than multiples of it.
std::optional<std::string> InTermsOf(const std::string& dim, std::string_view one, int64_t one_size,
                                     std::string_view other, int64_t other_size) {
  const auto take = [](std::string_view& text) {
    std::string word(text.substr(0, device_code::WordLength(text)));
    text.remove_prefix(word.size());
    return word;
  };
  std::string merged;
  while (!one.empty() && !other.empty()) {
    const std::string word = take(one);
    const std::string other_word = take(other);
    int64_t a = 0;
    int64_t b = 0;
    if (word == other_word) {
      merged += word;
    } else if (absl::SimpleAtoi(word, &a) && absl::SimpleAtoi(other_word, &b) &&
               a % one_size == 0 && b % other_size == 0 && a / one_size == b / other_size) {
      merged += a == one_size ? dim : fmt::format("({}*{})", a / one_size, dim);
    } else {
      return std::nullopt;
    }
  }
  return one.empty() && other.empty() ? std::optional(merged) : std::nullopt;
}

}  // namespace

std::string GraphText(const Task& task) {
  std::string text = GraphTeller(task).Text();
  if (!task.run_time) return text;
  const std::string& dim = task.run_time->name();
  // The largest sizes, as an axis of size 1 leaves no trace.
  std::map<int64_t, std::string, std::greater<>> texts = {{task.dims.at(dim), text}};
  const auto& others = task.run_time->other_sizes();
  for (int k = std::max(others.size() - 2, 0); k < others.size(); ++k) {
    const absl::StatusOr<Task> other = FromProto(others[k]);
    if (other.ok()) texts[other->dims.at(dim)] = GraphTeller(*other).Text();
  }
  if (texts.size() > 1) {
    const auto one = texts.begin();
    const auto other = std::next(one);
    if (auto merged = InTermsOf(dim, one->second, one->first, other->second, other->first)) {
      return *std::move(merged);
    }
  }
  return fmt::format("# Written for {} = {}. At other sizes, the axes of that size follow it.\n{}",
                     dim, task.dims.at(dim), text);
}

std::string NumberText(const Scalar& value, DType dtype) {
  if (!IsFloat(dtype)) return std::to_string(ScalarAs<int64_t>(value));
  const auto real = ScalarAs<double>(value);
  const bool fits_f32 = dtype != DType::kF64 && std::abs(real) < 1e38 && std::abs(real) > 1e-37;
  const std::string text =
      fits_f32 ? fmt::format("{}", static_cast<float>(real)) : fmt::format("{}", real);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace landrace
