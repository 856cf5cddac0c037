#include "generator/partition.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "generator/attention_plan.h"
#include "generator/graph_queries.h"
#include "generator/product_axes.h"
#include "generator/product_cuts.h"
#include "generator/row_fusion.h"

namespace landrace {
namespace {

constexpr int64_t kLongestSerialReduction = 4096;
constexpr int64_t kLargestWindow = 128;
// With this many results, one thread for each fills a device.
constexpr int64_t kManyResults = 16384;
// Tiles compute a whole product in about the time that loops take for one result in this many.
constexpr int64_t kGainOfTiles = 32;
// Up to here, a block that reads its row again may still find it in the L2 cache.
constexpr int64_t kCachedRowBytes = 2 << 20;

std::set<NodeId> TargetsOf(const Stage& stage) {
  std::set<NodeId> targets;
  for (const StageStore& store : stage.stores) targets.insert(store.node);
  return targets;
}

class Partitioner {
 public:
  Partitioner(const Task& task, const RunTimeScale& scale, const Machine& machine,
              GeneReader& genes)
      : task_(task),
        graph_(task.graph),
        machine_(machine),
        labels_(NodeLabels(graph_)),
        genes_(genes),
        uses_(TraceUses(graph_)) {
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      if (scale.GrowthOf(id) > 0) boundaries_.growing.insert(id);
    }
  }

  std::vector<Stage> Run(bool plain) {
    if (!plain && machine_.tiles) {
      products_ = CutAroundProducts(task_, uses_, machine_, genes_, boundaries_);
      chosen_cuts_ = products_.stored;
    }
    ChooseSerialReductions();
    if (plain) StoreEveryOperator();
    Settle();
    if (!plain) {
      SeparateProducts();
      ChooseLastPass();
      ChooseBoundaries();
      MergeStages();
      if (machine_.shares_tiles) FuseRows();
    }
    for (Stage& stage : stages_) stage.label = labels_[stage.stores.back().node];
    return std::move(stages_);
  }

 private:
  // A stage that reduces across threads has no tiles.
  bool SpoilsTiles(const Stage& stage, ValueId loop) const {
    return stage.frame.folds || MixesSides(graph_, stage, {loop, FindProductAxes(stage, loop)});
  }

  // Views can bring one product into a stage several times, as the halves of a gated unit do.
  void SeparateProducts() {
    const size_t cuts = chosen_cuts_.size();
    for (const Stage& stage : stages_) {
      if (FindAttentionLoop(stage)) continue;
      const std::vector<ValueId> loops = TiledLoops(stage);
      for (ValueId loop : loops) {
        const NodeId id = stage.program[loop].node;
        const bool dense =
            stage.frame.rows * stage.frame.columns >= graph_[id].type.elements() / kGainOfTiles;
        if (loops.size() > 1 ||
            (dense && !products_.fused.contains(id) && SpoilsTiles(stage, loop))) {
          Cut(id);
        }
      }
    }
    if (chosen_cuts_.size() == cuts) return;
    Settle();
    SeparateProducts();
  }

  bool ChoosesCut(NodeId id, const std::string& preferred) {
    return genes_.Word(labels_[id] + ".boundary", {"store", "fuse"}, preferred,
                       Trait::kAlgorithm) == "store";
  }

  void Cut(NodeId id) {
    boundaries_.stored.insert(id);
    chosen_cuts_.insert(id);
  }

  void ChooseSerialReductions() {
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      const Node& node = graph_[id];
      const int64_t extent = FoldedExtent(graph_, id);
      if (extent == 1 || extent > kLongestSerialReduction || node.as<Scan>()) continue;
      if (boundaries_.serial.contains(id)) continue;
      const NodeId operand = node.operands[0];
      const bool window = node.as<Reduce>() && extent <= kLargestWindow &&
                          graph_[operand].as<View>() && !IsReshape(graph_, operand);
      const bool product = node.as<Contract>() && node.type.elements() >= kManyResults;
      if (!window && !node.as<Contract>() && (extent > kLargestWindow || uses_[id].spreads))
        continue;
      // The statistics of a permuted tensor return to its rows, which only lanes can fuse.
      const bool statistic = uses_[id].broadcast && IsRearrangement(graph_, operand);
      const bool serial = !statistic && (window || product || extent <= 4);
      if (genes_.Word(labels_[id] + ".reduce", {"thread", "lanes"}, serial ? "thread" : "lanes",
                      Trait::kCoordination) == "thread") {
        boundaries_.serial.insert(id);
      }
    }
  }

  // Widening is part of a load, and work on constants alone is no operator.
  bool IsOperator(NodeId id) const {
    const Node& node = graph_[id];
    if (node.operands.empty() || node.as<View>()) return false;
    const auto* map = node.as<Map>();
    return !map || map->op != Op::kCast ||
           ComputeType(graph_[node.operands[0]].type.dtype) != node.type.dtype;
  }

  void StoreEveryOperator() {
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      if (IsOperator(id)) boundaries_.stored.insert(id);
    }
  }

  // Builds one stage for each output and each stored node that is needed, and stores whatever
  // turns out not to fuse.
  void Settle() {
    for (bool settled = false; !settled;) {
      settled = true;
      stages_.clear();
      std::set<NodeId> pending;
      for (const TaskOutput& output : task_.outputs) pending.insert(output.node);
      while (settled && !pending.empty()) {
        const NodeId target = pending.extract(*pending.rbegin()).value();
        StageAttempt attempt = BuildStage(task_, boundaries_, {target});
        if (!attempt.unfusable.empty()) {
          boundaries_.stored.insert(*attempt.unfusable.rbegin());
          settled = false;
        }
        for (NodeId loaded : attempt.stage.LoadedNodes()) {
          if (!graph_[loaded].as<Input>()) pending.insert(loaded);
        }
        stages_.insert(stages_.begin(), std::move(attempt.stage));
      }
    }
  }

  // What one row takes, in a stage that reduces rows and then writes them; and otherwise 0.
  int64_t RewrittenRowBytes(const Stage& stage) const {
    const auto whole = [&](NodeId id) {
      return graph_[id].type.elements() >= stage.frame.rows * stage.frame.columns;
    };
    const std::set<NodeId> targets = TargetsOf(stage);
    if (!stage.frame.folds || std::none_of(targets.begin(), targets.end(), whole)) return 0;
    int64_t bytes = 0;
    for (NodeId id : stage.LoadedNodes()) bytes += whole(id) ? ByteSize(graph_[id].type.dtype) : 0;
    return bytes * stage.frame.columns;
  }

  // A row that cannot stay on the chip is read twice anyway. Its statistics can then be stored, and
  // leave the writing to a Map stage, whose short blocks go through memory in order.
  void ChooseLastPass() {
    if (machine_.cpu) return;
    std::map<int64_t, int64_t> bytes_by_length;
    for (const Stage& stage : stages_) {
      const int64_t bytes = RewrittenRowBytes(stage);
      if (bytes > machine_.max_cluster * machine_.max_shared)
        bytes_by_length[stage.frame.columns] = bytes;
    }
    std::set<NodeId> statistics;
    int64_t longest = 0;
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      const auto row = bytes_by_length.find(FoldedExtent(graph_, id));
      if (row == bytes_by_length.end() || !graph_[id].as<Reduce>() || !uses_[id].broadcast ||
          boundaries_.stored.contains(id)) {
        continue;
      }
      statistics.insert(id);
      longest = std::max(longest, row->second);
    }
    if (statistics.empty() ||
        genes_.Word("program.last_pass", {"fold", "map"},
                    longest > kCachedRowBytes ? "map" : "fold", Trait::kAlgorithm) == "fold") {
      return;
    }
    boundaries_.stored.insert(statistics.begin(), statistics.end());
    statistics_ = std::move(statistics);
    Settle();
  }

  // Whether a node is computed from memory by arithmetic alone, and whether that is costly.
  struct Arithmetic {
    bool pointwise = true;
    bool loads = false;
    bool costly = false;
  };

  Arithmetic ArithmeticBelow(NodeId top) const {
    Arithmetic found;
    std::set<NodeId> pending = {top};
    while (!pending.empty()) {
      const NodeId id = pending.extract(*pending.rbegin()).value();
      const Node& node = graph_[id];
      if (node.as<Input>() || boundaries_.stored.contains(id)) {
        found.loads = true;
        continue;
      }
      if (!FoldedAxes(node).empty()) found.pointwise = false;
      // The library functions are listed first among the operations.
      if (const auto* map = node.as<Map>(); map && map->op <= Op::kErfc) found.costly = true;
      pending.insert(node.operands.begin(), node.operands.end());
    }
    return found;
  }

  // The preferred side of a boundary at this node, if one there could pay.
  std::optional<std::string> BoundaryAt(NodeId id) const {
    if (boundaries_.stored.contains(id) || !uses_[id].spreads || !IsOperator(id))
      return std::nullopt;
    if (products_.decided.contains(id) || boundaries_.tiled.contains(id)) return std::nullopt;
    if (FoldedExtent(graph_, id) > 1) return "fuse";
    if (uses_[id].reuse <= 1 || graph_[id].type.elements() == 1) return std::nullopt;
    const Arithmetic arithmetic = ArithmeticBelow(id);
    if (!arithmetic.pointwise || (!arithmetic.loads && !arithmetic.costly)) return std::nullopt;
    // A launch costs less than repeating costly work over a large tensor.
    const bool repeated = uses_[id].reuse >= 4 && graph_[id].type.elements() >= 65536;
    return arithmetic.costly && repeated ? "store" : "fuse";
  }

  void ChooseBoundaries() {
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      const std::optional<std::string> preferred = BoundaryAt(id);
      if (preferred && ChoosesCut(id, *preferred)) {
        Cut(id);
        Settle();
      }
    }
  }

  // Stage `later` joined to stage `earlier`, where that is legal and saves a trip to memory.
  std::optional<Stage> Merged(size_t earlier, size_t later) const {
    const std::set<NodeId> needs = stages_[later].LoadedNodes();
    for (size_t between = earlier + 1; between < later; ++between) {
      if (Intersect(needs, TargetsOf(stages_[between]))) return std::nullopt;
    }
    std::set<NodeId> targets = TargetsOf(stages_[earlier]);
    for (NodeId target : targets) {
      if (!needs.contains(target)) continue;
      const int64_t results = graph_[stages_[later].stores.back().node].type.elements();
      const bool last_pass =
          statistics_.contains(target) && results > graph_[target].type.elements();
      if (last_pass || chosen_cuts_.contains(target)) return std::nullopt;
    }
    if (!Intersect(needs, targets) && !Intersect(needs, stages_[earlier].LoadedNodes())) {
      return std::nullopt;
    }
    targets.merge(TargetsOf(stages_[later]));
    StageAttempt attempt = BuildStage(task_, boundaries_, targets);
    if (!attempt.fits || !attempt.unfusable.empty()) return std::nullopt;
    if (!TiledLoops(attempt.stage).empty()) {
      const std::optional<TiledProduct> tiled = FindTiledProduct(attempt.stage);
      if (!tiled || MixesSides(graph_, attempt.stage, *tiled)) return std::nullopt;
    }
    return std::move(attempt.stage);
  }

  void MergeStages() {
    for (size_t later = 1; later < stages_.size(); ++later) {
      for (size_t earlier = later; earlier-- > 0;) {
        std::optional<Stage> merged = Merged(earlier, later);
        if (!merged) continue;
        if (genes_.Word(labels_[stages_[later].stores.back().node] + ".launch", {"own", "joint"},
                        "joint", Trait::kAlgorithm) == "joint") {
          stages_[earlier] = *std::move(merged);
          stages_.erase(stages_.begin() + static_cast<ptrdiff_t>(later--));
        }
        break;
      }
    }
  }

  // The one stage that needs what this one stores.
  std::optional<size_t> SoleReader(const Stage& stage) const {
    const std::set<NodeId> targets = TargetsOf(stage);
    std::vector<size_t> readers;
    for (size_t i = 0; i < stages_.size(); ++i) {
      if (Intersect(stages_[i].LoadedNodes(), targets)) readers.push_back(i);
    }
    // A sweep could overwrite an updated input that its row still needs.
    const auto needed = [&](const TaskOutput& output) {
      return targets.contains(output.node) ||
             (output.updates && TargetsOf(stages_[readers[0]]).contains(output.node));
    };
    if (readers.size() != 1 || std::any_of(task_.outputs.begin(), task_.outputs.end(), needed))
      return std::nullopt;
    return readers[0];
  }

  void FuseRows() {
    for (size_t i = stages_.size(); i-- > 0;) {
      if (TiledLoops(stages_[i]).size() != 1) continue;
      const std::optional<size_t> reader = SoleReader(stages_[i]);
      std::optional<Stage> joined =
          reader ? WithRowsInTiles(stages_[i], stages_[*reader], machine_) : std::nullopt;
      if (joined && genes_.Word(labels_[joined->stores.back().node] + ".rows_in_tiles",
                                {"no", "yes"}, "yes", Trait::kAlgorithm) == "yes") {
        stages_[*reader] = *std::move(joined);
        stages_.erase(stages_.begin() + static_cast<ptrdiff_t>(i));
      }
    }
  }

  const Task& task_;
  const Graph& graph_;
  const Machine& machine_;
  std::vector<std::string> labels_;
  GeneReader& genes_;
  std::vector<NodeUses> uses_;
  Boundaries boundaries_;
  std::set<NodeId> chosen_cuts_;
  ProductCuts products_;
  std::set<NodeId> statistics_;  // They may share a stage with each other, but not with their rows.
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> CutIntoStages(const Task& task, const RunTimeScale& scale,
                                 const Machine& machine, bool plain, GeneReader& genes) {
  return Partitioner(task, scale, machine, genes).Run(plain);
}

}  // namespace landrace
