#include "generator/product_cuts.h"

#include <algorithm>
#include <vector>

#include "generator/attention_match.h"
#include "generator/attention_plan.h"
#include "generator/graph_queries.h"
#include "generator/halo_plan.h"

namespace landrace {
namespace {

// The pointwise operators that follow a node, up to the last through which all its uses pass.
struct Epilogue {
  NodeId end = 0;
  bool meets_product = false;  // Another follows, which cannot share its stage.
};

// `products` are all that are tiled.
Epilogue FindEpilogue(const Graph& graph, NodeId product, const std::set<NodeId>& products,
                      const std::set<NodeId>& stored) {
  std::vector<int> users(graph.size());
  std::vector<bool> follows_another(graph.size());
  std::vector<bool> follows(graph.size());
  Epilogue epilogue{product};
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    follows[id] = id == product;
    for (NodeId operand : graph[id].operands) {
      ++users[operand];
      follows[id] = follows[id] || follows[operand];
      follows_another[id] = follows_another[id] || (follows_another[operand] && id != product);
    }
    follows_another[id] =
        !stored.contains(id) && id != product && (follows_another[id] || products.contains(id));
    epilogue.meets_product |= follows[id] && follows_another[id];
  }
  int open_uses = users[product];
  for (NodeId id = product + 1; id < std::ssize(graph) && open_uses > 0; ++id) {
    const Node& node = graph[id];
    if (!follows[id]) continue;
    if (follows_another[id] || !(node.as<Map>() || IsReshape(graph, id))) break;
    open_uses += users[id] -
                 static_cast<int>(std::count_if(node.operands.begin(), node.operands.end(),
                                                [&](NodeId operand) { return follows[operand]; }));
    // A value that is rounded and then widened again is stored while it is narrow.
    const bool widens =
        IsHalfWidth(graph[node.operands[0]].type.dtype) && !IsHalfWidth(node.type.dtype);
    if (open_uses == users[id] && node.as<Map>() && !widens) epilogue.end = id;
  }
  return epilogue;
}

class ProductCutter {
 public:
  ProductCutter(const Task& task, const std::vector<NodeUses>& uses, const Machine& machine,
                GeneReader& genes, Boundaries& boundaries)
      : task_(task),
        graph_(task.graph),
        uses_(uses),
        machine_(machine),
        genes_(genes),
        boundaries_(boundaries) {}

  ProductCuts Run() {
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      if (AxesForTiles(graph_, id)) products_.insert(id);
    }
    if (products_.empty() ||
        genes_.Word("program.products", {"loops", "tiles"}, "tiles", Trait::kMemory) == "loops") {
      return {};
    }
    labels_ = NodeLabels(graph_);
    std::map<NodeId, Attention> attentions;
    std::set<NodeId> others = products_;
    for (NodeId id : products_) {
      boundaries_.serial.insert(id);
      boundaries_.tiled[id] = PrecisionOfFactors(task_, id);
      if (const std::optional<Attention> attention = FindAttention(task_, uses_, id, machine_)) {
        attentions[id] = *attention;
        others.erase(id);
        others.erase(attention->product);
      }
    }
    // Attention comes last, as it needs the products before it to be cut.
    for (NodeId id : others) CutAround(id);
    for (const auto& [id, attention] : attentions) {
      if (Attend(id, attention)) continue;
      CutAround(attention.product);
      CutAround(id);
    }
    return std::move(cuts_);
  }

 private:
  void Store(NodeId id) {
    boundaries_.stored.insert(id);
    cuts_.stored.insert(id);
  }

  // An operand's tiles have no room for a loop, and would repeat it.
  void StoreReductionsIn(const std::vector<NodeId>& operands) {
    std::set<NodeId> pending(operands.begin(), operands.end());
    while (!pending.empty()) {
      const NodeId id = pending.extract(*pending.rbegin()).value();
      if (boundaries_.stored.contains(id) || products_.contains(id)) continue;
      if (FoldedExtent(graph_, id) == 1) {
        pending.insert(graph_[id].operands.begin(), graph_[id].operands.end());
      } else {
        boundaries_.stored.insert(id);
      }
    }
  }

  bool IsOutput(NodeId id) const {
    return std::any_of(task_.outputs.begin(), task_.outputs.end(),
                       [&](const TaskOutput& output) { return output.node == id; });
  }

  bool HasOneUse(NodeId id) const { return uses_[id].users.size() == 1 && !IsOutput(id); }

  NodeId LastRearrangement(NodeId id) const {
    while (HasOneUse(id) &&
           (IsReshape(graph_, uses_[id].users[0]) || IsRearrangement(graph_, uses_[id].users[0]))) {
      id = uses_[id].users[0];
    }
    return id;
  }

  // The reduction that is a value's only use, directly or through views.
  std::optional<NodeId> SoleReduction(NodeId id) const {
    while (HasOneUse(id)) {
      id = uses_[id].users[0];
      if (graph_[id].as<Reduce>()) return id;
      if (!graph_[id].as<View>() && !graph_[id].as<Map>()) break;
    }
    return std::nullopt;
  }

  // Whether tiles can hold all terms of each result of a reduction.
  bool FitsTiles(NodeId reduction) const {
    if (machine_.tile_shared == 0 ||
        FoldedExtent(graph_, reduction) > kLargestTileWindow * kLargestTileWindow)
      return false;
    Boundaries trial = boundaries_;
    trial.serial.insert(reduction);
    const Stage stage = BuildStage(task_, trial, {reduction}).stage;
    const std::optional<TiledProduct> tiled = FindTiledProduct(stage);
    if (!tiled || MixesSides(graph_, stage, *tiled)) return false;
    return tiled->axes.WindowsFit(FindProductAxes(graph_, stage.program[tiled->loop].node),
                                  machine_.tile_shared);
  }

  // Whether a convolution has a halo form only if the reduction is left out of its tiles.
  bool CostsHalo(NodeId product, NodeId reduction) const {
    Boundaries trial = boundaries_;
    trial.serial.insert(reduction);
    const auto has_halo = [&](NodeId end) {
      const Stage stage = BuildStage(task_, trial, {end}).stage;
      const std::optional<TiledProduct> tiled = FindTiledProduct(stage);
      return tiled && AxesForHalo(stage, tiled->loop, tiled->axes, machine_);
    };
    return !has_halo(reduction) && has_halo(product);
  }

  // Whether it became an Attend stage.
  bool Attend(NodeId id, const Attention& attention) {
    StoreReductionsIn(graph_[attention.product].operands);
    StoreReductionsIn({graph_[id].operands[1 - attention.side]});
    std::set<NodeId> products = products_;
    products.erase(attention.product);
    Boundaries trial = boundaries_;
    trial.attended[id] = attention;
    const auto can_end = [&](NodeId end) {
      const Stage stage = BuildStage(task_, trial, {end}).stage;
      const std::optional<ValueId> loop = FindAttentionLoop(stage);
      return loop && CanAttend(stage, *loop, machine_);
    };
    NodeId end = FindEpilogue(graph_, id, products, boundaries_.stored).end;
    if (const NodeId last = LastRearrangement(end); IsOutput(last) && can_end(last)) end = last;
    if (!can_end(end) || genes_.Word(labels_[id] + ".attention", {"stored", "online"}, "online",
                                     Trait::kAlgorithm) == "stored") {
      return false;
    }
    boundaries_ = std::move(trial);
    for (NodeId each = attention.product; each < end; ++each) cuts_.decided.insert(each);
    Store(end);
    return true;
  }

  void CutAround(NodeId product) {
    constexpr int64_t kLongestFusedProduct = 4096;
    StoreReductionsIn(graph_[product].operands);
    Epilogue epilogue = FindEpilogue(graph_, product, products_, boundaries_.stored);
    bool pooled = false;
    while (true) {
      const std::optional<NodeId> reduction = SoleReduction(epilogue.end);
      if (!reduction || !FitsTiles(*reduction) ||
          genes_.Word(labels_[*reduction] + ".in_tiles", {"no", "yes"},
                      CostsHalo(product, *reduction) ? "no" : "yes", Trait::kAlgorithm) == "no") {
        break;
      }
      pooled = true;
      boundaries_.serial.insert(*reduction);
      // A cut on the way would part the reduction from the tiles.
      for (NodeId id = product; id < *reduction; ++id) cuts_.decided.insert(id);
      epilogue = FindEpilogue(graph_, *reduction, products_, boundaries_.stored);
    }
    if (!uses_[epilogue.end].spreads && !epilogue.meets_product) return;
    const bool optional = !pooled && FoldedExtent(graph_, product) <= kLongestFusedProduct &&
                          cuts_.decided.insert(epilogue.end).second;
    if (optional && genes_.Word(labels_[epilogue.end] + ".boundary", {"store", "fuse"}, "store",
                                Trait::kAlgorithm) == "fuse") {
      cuts_.fused.insert(product);
    } else {
      Store(epilogue.end);
    }
  }

  const Task& task_;
  const Graph& graph_;
  const std::vector<NodeUses>& uses_;
  const Machine& machine_;
  GeneReader& genes_;
  Boundaries& boundaries_;
  std::vector<std::string> labels_;
  std::set<NodeId> products_;
  ProductCuts cuts_;
};

}  // namespace

ProductCuts CutAroundProducts(const Task& task, const std::vector<NodeUses>& uses,
                              const Machine& machine, GeneReader& genes, Boundaries& boundaries) {
  return ProductCutter(task, uses, machine, genes, boundaries).Run();
}

bool MixesSides(const Graph& graph, const Stage& stage, const TiledProduct& product) {
  return product.axes.batch.size() >
         FindProductAxes(graph, stage.program[product.loop].node).batch.size();
}

}  // namespace landrace
