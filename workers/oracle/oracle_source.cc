#include "workers/oracle/oracle_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "workers/oracle/node_printer.h"
#include "workers/oracle/sensitivity.h"

namespace landrace {
namespace {

constexpr std::string_view kOracleText =
#include "workers/oracle/oracle.cl.inc"
    ;

constexpr const char* kOracleKernel = "oracle";
constexpr const char* kTilesKernel = "tiles";
constexpr const char* kBlocksKernel = "blocks";
constexpr int kRmsCombiner = static_cast<int>(Combiner::kArgMax) + 1;
constexpr int64_t kShortestRow = 8;

// How many operations reading one element of a node takes, given those of the nodes before it.
int64_t ReadingCost(const Graph& graph, NodeId root, const std::set<NodeId>& kept,
                    const std::vector<int64_t>& costs) {
  int64_t cost = 0;
  std::set<NodeId> used = {root};
  for (NodeId id = root; id >= 0; --id) {
    const Node& node = graph[id];
    if (!used.contains(id) || kept.contains(id)) continue;
    if (node.as<Map>() != nullptr) {
      used.insert(node.operands.begin(), node.operands.end());
      cost += node.as<Map>()->op == Op::kCast ? 0 : 1;
    } else if (node.as<View>() != nullptr) {
      cost += costs[id];
    }
  }
  return cost;
}

// The maps that are better stored than read through: those that a view reads many times over, and
// those whose cost would otherwise multiply along a chain of stencils.
std::set<NodeId> MapsToStore(const Task& task) {
  constexpr int64_t kMostOperations = 128;
  const Graph& graph = task.graph;
  int64_t largest = 0;
  for (const TaskInput& input : task.inputs) largest = std::max(largest, input.type.elements());
  for (const TaskOutput& output : task.outputs) largest = std::max(largest, output.type.elements());
  std::set<NodeId> kept;
  std::vector<int64_t> costs(graph.size());
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    if (graph[id].as<View>() == nullptr) continue;
    const NodeId source = graph[id].operands[0];
    const int64_t elements = graph[source].type.elements();
    costs[id] = std::min(ReadingCost(graph, source, kept, costs), int64_t{1} << 30);
    const bool repeated =
        costs[id] > 0 && elements > 1 && graph[id].type.elements() >= 16 * elements;
    if (graph[source].as<Map>() != nullptr && elements <= 2 * largest &&
        (repeated || costs[id] > kMostOperations)) {
      kept.insert(source);
      costs[id] = 0;
    }
  }
  return kept;
}

int64_t StrideOf(const Shape& shape, int axis) {
  return ElementCount(Shape(shape.begin() + axis + 1, shape.end()));
}

OracleStage StageFor(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const TensorType& source = graph[node.operands[0]].type;
  OracleStage stage{.node = id, .cells = node.type.elements(), .dtype = source.dtype};
  if (const auto* scan = node.as<Scan>()) {
    stage.kind = OracleStage::Kind::kScan;
    stage.combiner = static_cast<int>(scan->combiner);
    stage.length = source.shape[scan->axis];
    stage.inner = StrideOf(source.shape, scan->axis);
  } else if (node.as<Map>() == nullptr) {
    const auto* reduce = node.as<Reduce>();
    stage.kind = OracleStage::Kind::kReduction;
    stage.combiner = static_cast<int>(reduce != nullptr ? reduce->combiner : Combiner::kSum);
    stage.length = source.elements() / stage.cells;
    // Neighbouring threads of a contraction do best on neighbouring results.
    stage.inner = reduce != nullptr ? StrideOf(source.shape, reduce->axes.back()) : stage.cells;
  }
  return stage;
}

class OraclePrinter {
 public:
  OraclePrinter(const Task& task, const OracleLayout& layout, bool plain)
      : task_(task),
        layout_(layout),
        plain_(plain),
        sensitivity_(task),
        exact_(task, sensitivity_, layout.stored, false),
        rounded_(task, sensitivity_, layout.stored, true) {}

  std::string Print() {
    std::map<std::string, std::string> steps;  // By kernel.
    const auto add = [&](int64_t number, const std::string& body) {
      steps[layout_.KernelOf(number)] +=
          fmt::format("  if (step.number == {}) {{\n{}  }}\n", number, body);
    };
    for (int64_t k = 0; k < std::ssize(layout_.stages); ++k) {
      if (!plain_ || layout_.stages[k].output < 0) add(k, Stage(layout_.stages[k]));
    }
    for (size_t k = 0; k < task_.outputs.size(); ++k) {
      add(layout_.CompareStep(k), Comparison(k));
      if (!plain_) add(layout_.ProbeStep(k), Probe(task_.outputs[k]));
    }
    std::string fields;
    std::string parameters;
    std::string values;
    for (size_t k = 0; k < task_.inputs.size(); ++k) {
      const TaskInput& input = task_.inputs[k];
      const std::string type = input.value ? ValueType(input.type.dtype) : "GLOBAL const u8*";
      fields += fmt::format("  {} input{};\n", type, k);
      parameters += fmt::format(", {} input{}", type, k);
      values += fmt::format(", input{}", k);
    }
    std::string source =
        fmt::format(R"({}{}
typedef struct {{
  Arithmetic how;
  GLOBAL u64* store;
  GLOBAL u64* plain_store;
{}}} Context;
{}{})",
                    kOracleText, steps.contains(kBlocksKernel) ? ProductBlockFunctions() : "",
                    fields, exact_.Functions(), rounded_.Functions());
    for (const auto& [name, body] : steps) {
      source += fmt::format(R"(
{} {}(Step step, Arithmetic how, GLOBAL u64* store, GLOBAL u64* plain_store,
              GLOBAL Partial* partials, GLOBAL const u8* output, GLOBAL u8* marks,
              GLOBAL Errors* errors{}) {{{}
  const Arithmetic exactly = {{0, 0, 0, 0, 0, 0, 0}};
  const Context context = {{{{how.narrow, how.jitter, how.push, how.halved, how.half_type,
                            how.rough, how.shake}},
                           store, plain_store{}}};
  const Context* t = &context;
{}}}
)",
                            name == kOracleKernel ? "KERNEL" : "ROOMY_KERNEL", name, parameters,
                            name == kBlocksKernel ? "\n  BLOCK_MEMORY" : "", values, body);
    }
    return source;
  }

 private:
  static std::string Cell(DType dtype, const std::string& value) {
    return fmt::format("{}({})", IsFloat(dtype) ? "as_ulong" : "(u64)", value);
  }

  // Variable 0 runs over every element.
  static std::vector<Index> Everywhere(const TensorType& type) {
    return Unflatten(Index::Variable(0, type.elements()), type.shape);
  }

  std::string Stage(const OracleStage& stage) {
    NodePrinter& nodes = plain_ ? rounded_ : exact_;
    const Node& node = task_.graph[stage.node];
    if (stage.block)
      return PrintProduct(task_.graph, stage.node, *stage.block, stage.offset, nodes);
    if (stage.tile) return PrintProduct(task_.graph, stage.node, *stage.tile, stage.offset, nodes);
    if (stage.kind != OracleStage::Kind::kReduction) {
      const std::string value = stage.kind == OracleStage::Kind::kScan
                                    ? nodes.Read(node.operands[0], Everywhere(node.type))
                                    : nodes.Compute(stage.node, Everywhere(node.type));
      return fmt::format("    FOR_EACH(i0, {}L) {}[{}L + i0] = {};\n", stage.cells, nodes.store(),
                         stage.offset, Cell(node.type.dtype, value));
    }
    const Index position = Index::Variable(1, stage.length);
    std::string term;
    if (stage.output >= 0) {
      const Index flat = Index::Variable(0, stage.cells) * stage.length + position;
      term = fmt::format("rms_term(step, {}, {})", DialectType(stage.dtype),
                         nodes.Read(stage.node, Unflatten(flat, node.type.shape)));
    } else {
      term = Cell(stage.dtype, nodes.Term(stage.node, position));
    }
    return fmt::format("    REDUCE({}, {}, {}, {}L, {}L, {}, {}L, {})\n", nodes.arithmetic(),
                       stage.combiner, DialectType(stage.dtype), stage.cells, stage.length,
                       nodes.store(), stage.offset, term);
  }

  // Declares `found`, from `expected` and `actual`.
  std::string Finding(size_t position) {
    const TaskOutput& output = task_.outputs[position];
    for (const OracleStage& rows : layout_.stages) {
      if (rows.output != static_cast<int>(position)) continue;
      return fmt::format(
          "Finding found = compare_reals(step, {}, expected, actual, as_double(store[{}L + i0 / "
          "{}L]));",
          DialectType(output.type.dtype), rows.offset, rows.length);
    }
    std::string text = "Finding found = compare_integers(expected, actual);";
    const std::optional<NodeId> choice = sensitivity_.ComputedChoice(output.node);
    if (!choice) return text;
    const int64_t length = StageFor(task_.graph, *choice).length;
    return text + fmt::format(R"(
      if (actual != expected && actual >= 0 && actual < {}L) {{
        const i64 i1 = expected, i2 = actual;
        found.error = found.coarse = choice_error({}, {});
      }})",
                              length, exact_.Term(*choice, Index::Variable(1, length)),
                              exact_.Term(*choice, Index::Variable(2, length)));
  }

  std::string Comparison(size_t position) {
    const TaskOutput& output = task_.outputs[position];
    const bool real = IsFloat(output.type.dtype);
    const std::string dtype = DialectType(output.type.dtype);
    std::string actual = fmt::format("load_{}({}, output, i0)", real ? "real" : "integer", dtype);
    if (real) actual += " * step.scale";
    if (plain_) actual = rounded_.Read(output.node, Everywhere(output.type));
    if (plain_ && real) actual = fmt::format("round_to({}, {})", dtype, actual);
    return fmt::format(R"(    Errors sum = no_errors();
    FOR_EACH(i0, {}L) {{
      const {} actual = {}, expected = {};
      {}
      tally(&sum, step, {}, output, marks, i0, found);
    }}
    errors[THREAD] = sum;
)",
                       output.type.elements(), ValueType(output.type.dtype), actual,
                       exact_.Read(output.node, Everywhere(output.type)), Finding(position), dtype);
  }

  std::string Probe(const TaskOutput& output) {
    return fmt::format(
        "    const i64 i0 = step.position;\n    if (THREAD == 0) partials[0].cell = {};\n",
        Cell(output.type.dtype, exact_.Read(output.node, Everywhere(output.type))));
  }

  const Task& task_;
  const OracleLayout& layout_;
  bool plain_;
  Sensitivity sensitivity_;
  NodePrinter exact_;
  NodePrinter rounded_;
};

}  // namespace

OracleLayout::OracleLayout(const Task& task, bool on_gpu) {
  const auto add = [&](OracleStage stage) {
    stage.offset = cells;
    cells += stage.cells;
    stages.push_back(stage);
  };
  const std::set<NodeId> maps = MapsToStore(task);
  for (NodeId id = 0; id < std::ssize(task.graph); ++id) {
    const Node& node = task.graph[id];
    if (node.as<Reduce>() != nullptr || node.as<Scan>() != nullptr ||
        node.as<Contract>() != nullptr || maps.contains(id)) {
      stored[id] = cells;
      add(StageFor(task.graph, id));
      if (on_gpu) stages.back().block = ProductBlockFor(task.graph, id);
      if (!stages.back().block) stages.back().tile = ProductTileFor(task.graph, id, stored);
    }
  }
  for (int k = 0; k < std::ssize(task.outputs); ++k) {
    const TensorType& type = task.outputs[k].type;
    if (!IsFloat(type.dtype)) continue;
    const bool by_row = !type.shape.empty() && type.shape.back() >= kShortestRow;
    const int64_t length = by_row ? type.shape.back() : type.elements();
    add({.kind = OracleStage::Kind::kReduction,
         .node = task.outputs[k].node,
         .output = k,
         .cells = type.elements() / length,
         .combiner = kRmsCombiner,
         .dtype = type.dtype,
         .length = length});
  }
}

const char* OracleLayout::KernelOf(int64_t step) const {
  if (step >= std::ssize(stages)) return kOracleKernel;
  if (stages[step].block) return kBlocksKernel;
  return stages[step].tile ? kTilesKernel : kOracleKernel;
}

std::vector<std::string> OracleLayout::Kernels() const {
  std::set<std::string> names = {kOracleKernel};
  for (int64_t k = 0; k < std::ssize(stages); ++k) names.insert(KernelOf(k));
  return {names.begin(), names.end()};
}

double MaskSize(const Task& task) {
  double size = std::numeric_limits<double>::max();
  const auto consider = [&](const Scalar& number) {
    const double* real = std::get_if<double>(&number);
    if (real != nullptr && (*real <= -1e4 || *real >= 1e9))
      size = std::min(size, std::abs(*real) / 2);
  };
  for (const Node& node : task.graph) {
    if (const auto* constant = node.as<Constant>()) consider(constant->value);
    if (const auto* view = node.as<View>()) consider(view->fill);
  }
  for (const TaskInput& input : task.inputs) consider(input.special.value_or(Scalar()));
  return size;
}

std::string PrintOracle(const Task& task, const OracleLayout& layout, bool plain) {
  return OraclePrinter(task, layout, plain).Print();
}

}  // namespace landrace
