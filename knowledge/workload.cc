#include "knowledge/workload.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "archive/content_hash.h"
#include "generator/graph_queries.h"
#include "knowledge/outline.h"
#include "task/roofline.h"

namespace landrace {
namespace {

// What a graph's nodes do, counted.
struct OperatorCensus {
  int sums = 0;
  int extremes = 0;
  int sums_of_squares = 0;
  int sums_of_exponentials = 0;
  bool positions = false;
  int contractions = 0;
  bool slides = false;  // A contraction's terms are a window that moves with its result.
  bool tf32 = false;
  DType factors = DType::kF32;  // Of the first contraction.
  bool gathers = false;
  double operations = 0;
};

bool IsViewOrCast(const Node& node) {
  return node.as<View>() || (node.as<Map>() && node.as<Map>()->op == Op::kCast);
}

// The pointwise node that a value is, seen through views and casts; or null.
const Node* PointwiseBehind(const Graph& graph, NodeId id) {
  while (IsViewOrCast(graph[id])) id = graph[id].operands[0];
  return graph[id].as<Map>() ? &graph[id] : nullptr;
}

void CountReduction(const Graph& graph, const Node& node, OperatorCensus& census) {
  const Combiner combiner = node.as<Reduce>()->combiner;
  census.positions |= IsArgCombiner(combiner);
  if (combiner == Combiner::kMax || combiner == Combiner::kMin) ++census.extremes;
  if (combiner != Combiner::kSum) return;
  ++census.sums;
  const Node* term = PointwiseBehind(graph, node.operands[0]);
  if (term == nullptr) return;
  const Op op = term->as<Map>()->op;
  if (op == Op::kExp) ++census.sums_of_exponentials;
  if (op == Op::kPow || (op == Op::kMul && term->operands[0] == term->operands[1])) {
    ++census.sums_of_squares;
  }
}

// Whether neighbouring results read some of the same elements, each as another of its terms.
bool Slides(const Node& operand, const Contract& contract) {
  const auto* view = operand.as<View>();
  if (view == nullptr || !view->gather_extents.empty()) return false;
  const auto is_term = [&](int axis) { return std::ranges::count(contract.axes, axis) > 0; };
  return std::ranges::any_of(view->index, [&](const Index& index) {
    const std::set<int> axes = index.Variables();
    double reads = 1;
    for (const int axis : axes) reads *= static_cast<double>(operand.type.shape[axis]);
    return std::ranges::any_of(axes, is_term) && !std::ranges::all_of(axes, is_term) &&
           reads > static_cast<double>(index.max() - index.min() + 1);
  });
}

// The narrowest that a factor has on its way through views and casts.
DType FactorType(const Graph& graph, NodeId id) {
  DType dtype = graph[id].type.dtype;
  while (IsViewOrCast(graph[id])) {
    id = graph[id].operands[0];
    const DType before = graph[id].type.dtype;
    if (IsFloat(before) && ByteSize(before) < ByteSize(dtype)) dtype = before;
  }
  return dtype;
}

void CountContraction(const Graph& graph, const Node& node, OperatorCensus& census) {
  const Contract& contract = *node.as<Contract>();
  if (++census.contractions == 1) census.factors = FactorType(graph, node.operands[0]);
  census.tf32 |= contract.allow_tf32;
  for (const NodeId operand : node.operands) census.slides |= Slides(graph[operand], contract);
}

OperatorCensus TakeCensus(const Graph& graph) {
  constexpr double kLibraryFunctionCost = 8;
  OperatorCensus census;
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    const Node& node = graph[id];
    const auto elements = static_cast<double>(node.type.elements());
    if (const auto* map = node.as<Map>(); map && map->op != Op::kCast) {
      census.operations += elements * (map->op <= Op::kErfc ? kLibraryFunctionCost : 1);
    }
    if (const auto* view = node.as<View>()) census.gathers |= !view->gather_extents.empty();
    if (node.as<Reduce>()) CountReduction(graph, node, census);
    if (node.as<Scan>()) census.operations += elements;
    if (node.as<Reduce>() || node.as<Contract>()) {
      census.operations += elements * static_cast<double>(FoldedExtent(graph, id));
    }
    if (node.as<Contract>()) CountContraction(graph, node, census);
  }
  return census;
}

std::string OperationOf(const proto::WorkloadFacts& facts, const OperatorCensus& census) {
  const std::string& family = facts.family();
  const bool variance = census.sums_of_squares > 0 && census.sums > census.sums_of_squares;
  if (family == "normalisation") {
    if (census.sums_of_exponentials > 0) return "softmax";
    if (variance) return facts.segmented() ? "batch norm" : "layer norm";
    return census.sums_of_squares > 0 ? "RMS norm" : "scaling by a row's statistic";
  }
  if (family == "reduction") {
    if (census.sums_of_exponentials > 0) return census.gathers ? "cross entropy" : "log-sum-exp";
    if (census.positions) return "argmax";
    if (variance) return "variance";
    return census.extremes > census.sums ? "maximum" : "sum";
  }
  if (family == "window") return census.contractions > 0 ? "convolution" : "pooling";
  if (family == "product") return "matrix product";
  return family == "elementwise" && census.gathers ? "gather" : family;
}

// With no graph, the largest tensor is all that there is to go by.
proto::WorkloadFacts DescribeTensors(const Task& task) {
  proto::WorkloadFacts facts;
  TensorType largest;
  for (const TaskInput& input : task.inputs) {
    facts.set_read_bytes(facts.read_bytes() + input.type.bytes());
    if (input.type.bytes() > largest.bytes()) largest = input.type;
    facts.set_gathers(facts.gathers() || (!IsFloat(input.type.dtype) && !input.value));
  }
  for (const TaskOutput& output : task.outputs) {
    facts.set_written_bytes(facts.written_bytes() + output.type.bytes());
    if (output.type.bytes() > largest.bytes()) largest = output.type;
  }
  facts.set_family("kernel");
  facts.set_operation("kernel");
  facts.set_dtype(std::string(DTypeName(largest.dtype)));
  facts.set_row_length(largest.shape.empty() ? 1 : largest.shape.back());
  facts.set_rows(largest.elements() / facts.row_length());
  facts.set_alignment(16);
  return facts;
}

// The outline has its terms along a row, as a reduction's. It is tiled like any other product,
// whose rows are those of its result.
void DescribeDeepProduct(const Graph& graph, proto::WorkloadFacts& facts) {
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    if (!graph[id].as<Contract>() || FoldedExtent(graph, id) != facts.row_length()) continue;
    int64_t columns = 1;
    for (const int64_t extent : graph[id].type.shape) columns = extent > 1 ? extent : columns;
    facts.set_window(facts.row_length());
    facts.set_row_length(columns);
    facts.set_rows(graph[id].type.elements() / columns);
    facts.set_strided(false);
    facts.set_broadcasts(true);
    return;
  }
}

int64_t PowerOfFourBelow(int64_t value) {
  return int64_t{1} << (std::bit_width(static_cast<uint64_t>(std::max<int64_t>(value, 1))) - 1) /
                           2 * 2;
}

double ClampedLog(double value, double low, double high) {
  return std::clamp(std::log2(std::max(value, 1e-9)), low, high);
}

}  // namespace

int ElementBytes(const std::string& dtype) {
  return dtype.ends_with("16") ? 2 : dtype.ends_with("64") ? 8 : dtype == "bool" ? 1 : 4;
}

bool Folds(const proto::WorkloadFacts& workload) {
  const std::string& family = workload.family();
  return family == "reduction" || family == "normalisation" || family == "scan";
}

proto::WorkloadFacts CoarseWorkload(const Task& task) {
  if (!task.has_graph()) return DescribeTensors(task);
  const Outline outline = OutlineOf(task, {});
  if (outline.stages.empty()) return DescribeTensors(task);
  proto::WorkloadFacts facts = outline.Main().facts;
  const OperatorCensus census = TakeCensus(task.graph);
  const Cost cost = CompulsoryCost(task);
  facts.set_gathers(census.gathers);
  facts.set_read_bytes(cost.read_bytes);
  facts.set_written_bytes(cost.written_bytes);
  facts.set_intensity(census.operations / static_cast<double>(std::max<int64_t>(cost.bytes(), 1)));
  constexpr int64_t kLargestStencil = 49;
  if (census.contractions > 0 && (facts.family() != "window" || facts.window() > kLargestStencil)) {
    facts.set_family("product");
  }
  facts.set_operation(OperationOf(facts, census));
  return facts;
}

proto::WorkloadFacts DescribeWorkload(const Task& task) {
  return RefinedWorkload(task, CoarseWorkload(task));
}

proto::WorkloadFacts RefinedWorkload(const Task& task, proto::WorkloadFacts facts) {
  constexpr double kLeastTiledIntensity = 8;
  if (facts.operation() != "matrix product" && facts.operation() != "convolution") return facts;
  const OperatorCensus census = TakeCensus(task.graph);
  const bool attends = census.contractions > 1 && census.sums_of_exponentials > 0;
  facts.set_operation(census.slides ? "convolution" : attends ? "attention" : "matrix product");
  if (facts.family() != "product") return facts;
  // The main stage may be one that reads the f32 sums of a 16-bit product.
  facts.set_dtype(std::string(DTypeName(census.factors)));
  facts.set_tf32(census.tf32 && census.factors == DType::kF32);
  if (facts.window() == 1 && facts.intensity() > kLeastTiledIntensity) {
    DescribeDeepProduct(task.graph, facts);
  }
  return facts;
}

proto::WorkloadFacts SituationOf(const proto::WorkloadFacts& workload) {
  constexpr int64_t kMiB = 1 << 20;
  proto::WorkloadFacts situation = workload;
  situation.set_row_length(2 * PowerOfFourBelow(std::min(workload.row_length(), 4 * kMiB)));
  situation.set_rows(workload.rows() < 128 ? 16 : workload.rows() < 4096 ? 1024 : 16384);
  situation.set_alignment(workload.alignment() < 16 ? ElementBytes(workload.dtype()) : 16);
  situation.set_streams(std::min(workload.streams(), 2));
  situation.set_reductions(std::min(workload.reductions(), 2));
  situation.set_window(workload.window() > 1 ? 2 * PowerOfFourBelow(workload.window()) : 1);
  const bool small = workload.read_bytes() / 2 + workload.written_bytes() / 2 < 4 * kMiB;
  situation.set_read_bytes(small ? kMiB : 128 * kMiB);
  situation.set_written_bytes(
      workload.written_bytes() > workload.read_bytes() / 2 ? situation.read_bytes() : 0);
  situation.set_intensity(workload.intensity() < 4 ? 1 : workload.intensity() < 32 ? 8 : 128);
  return situation;
}

uint64_t WorkloadId(const proto::WorkloadFacts& workload) {
  return ContentHash(workload.SerializeAsString());
}

// Each weight is the distance that a difference in that fact alone makes, or a doubling of it.
std::vector<float> WorkloadVector(const proto::WorkloadFacts& workload) {
  constexpr uint64_t kOperationSlots = 13;
  std::vector<float> vector;
  const auto add = [&](double weight, double value) {
    vector.push_back(static_cast<float>(weight * value));
  };
  const std::string& family = workload.family();
  const bool folds = Folds(workload);
  add(2.2, folds);
  add(1.8, family == "scan");
  add(1.1, family == "normalisation");
  add(1.5, family == "window");
  add(1.8, family == "product");
  add(1.8, workload.operation() == "attention");
  add(1.1, family == "product" && workload.operation() == "convolution");
  add(1.2, workload.tf32());
  add(3.0, family == "kernel");
  add(2.0, workload.strided());
  add(0.8, workload.segmented());
  add(0.7, workload.broadcasts());
  add(0.3, workload.gathers());

  const int element = ElementBytes(workload.dtype());
  const double row_bytes =
      static_cast<double>(workload.row_length()) * element * std::max(workload.streams(), 1);
  add(1, ClampedLog(row_bytes, 4, 22) * 0.15);
  add(0.35, folds ? ClampedLog(row_bytes, 4, 22) - 14 : 0);
  add(0.15, ClampedLog(static_cast<double>(workload.rows()), 0, 13));
  const auto read = static_cast<double>(workload.read_bytes());
  const auto written = static_cast<double>(workload.written_bytes());
  add(0.12, ClampedLog(read + written, 16, 28));
  add(0.8, written / std::max(read + written, 1.0));
  add(0.5, std::log2(element));
  add(0.6, workload.alignment() < 16);
  add(0.15, ClampedLog(workload.alignment(), 1, 4));
  add(0.2, std::clamp(workload.streams(), 0, 3));
  add(0.25, std::clamp(workload.reductions(), 0, 3));
  add(0.3, ClampedLog(static_cast<double>(workload.window()), 0, 10));
  add(0.15, ClampedLog(workload.intensity(), -1, 8));
  const uint64_t slot = ContentHash(workload.operation()) % kOperationSlots;
  for (uint64_t i = 0; i < kOperationSlots; ++i) add(0.25, i == slot);
  return vector;
}

double WorkloadSimilarity(float squared_distance) { return std::exp(-0.5 * squared_distance); }

}  // namespace landrace
