#include "workers/oracle/product_tile.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace landrace {
namespace {

// Index variables 0 and 1 are the tile and the term. These two follow, one for each side.
constexpr int kLastOfSide = 2;

// Whether reading an element takes more than a load and a cast.
bool IsComputed(const Graph& graph, NodeId id, const std::map<NodeId, int64_t>& stored) {
  if (stored.contains(id)) return false;
  const auto* map = graph[id].as<Map>();
  if (map != nullptr && map->op != Op::kCast) return true;
  return !graph[id].operands.empty() && IsComputed(graph, graph[id].operands[0], stored);
}

// The outermost of the longest axes that `other` does not vary with, counting up to `most`. In a
// convolution that is the batch, whose results share their padding.
TileSide SideBeside(const Node& other, const Shape& results, int64_t most) {
  TileSide side;
  int64_t longest = 1;
  for (int axis = 0; axis < std::ssize(results); ++axis) {
    if (std::min(results[axis], most) <= longest || MayVaryAlong(other, axis)) continue;
    longest = std::min(results[axis], most);
    const int64_t spacing = CeilDiv(results[axis], most);
    side = {axis, CeilDiv(results[axis], spacing), spacing};
  }
  return side;
}

class ProductPrinter {
 public:
  ProductPrinter(const Graph& graph, NodeId id, const ProductTile& tile, NodePrinter& nodes)
      : id_(id), results_(graph[id].type), tile_(tile), nodes_(nodes) {
    Shape tiles = results_.shape;
    for (const TileSide& side : tile) {
      if (side.axis >= 0) tiles[side.axis] = side.spacing;
    }
    tiles_ = ElementCount(tiles);
    first_ = Unflatten(Index::Variable(0, tiles_), tiles);
    length_ = graph[graph[id].operands[0]].type.elements() / results_.elements();
  }

  std::string Print(int64_t offset) {
    std::string before;
    std::string step;
    std::string after;
    for (int k = 0; k < 2; ++k) {
      before += LastOf(k);
      for (int64_t n = 0; n < tile_[k].count; ++n) {
        const std::vector<Index> result = k == 0 ? Result(n, 0) : Result(0, n);
        step += fmt::format("        const double {}{} = {};\n", "ab"[k], n,
                            nodes_.Factor(id_, k, result, Index::Variable(1, length_)));
      }
    }
    for (int64_t a = 0; a < tile_[0].count; ++a) {
      for (int64_t b = 0; b < tile_[1].count; ++b) {
        const std::string sum = fmt::format("sum{}_{}", a, b);
        // Adding to this zero changes no term, not even a zero's sign.
        before += fmt::format("      double {} = -0.0;\n", sum);
        step += fmt::format("        {0} = add({1}, {2}, {0}, {3});\n", sum, nodes_.arithmetic(),
                            DialectType(results_.dtype),
                            nodes_.Product(id_, fmt::format("a{}", a), fmt::format("b{}", b)));
        after += fmt::format("      KEEP_SUM({}L, {}, {}L, {}, {})\n", results_.elements(),
                             nodes_.store(), offset,
                             IndexText(Flatten(Result(a, b), results_.shape)), sum);
      }
    }
    return fmt::format(R"(    FOR_EACH(job, {0}L * step.parts) {{
      SHARE_OF_JOB({0}L, {1}L)
{2}      ROLLED for (i64 i1 = block * span + lane; i1 < end; i1 += step.lanes) {{
{3}      }}
{4}    }}
)",
                       tiles_, length_, before, step, after);
  }

 private:
  // Only a side's last result can lie beyond its axis. It is then the axis's last once more, and
  // gets the same value.
  std::string LastOf(int k) const {
    const TileSide& side = tile_[k];
    if (side.axis < 0) return "";
    return fmt::format("      const i64 i{} = lesser({}, {}L);\n", kLastOfSide + k,
                       IndexText(first_[side.axis] + (side.count - 1) * side.spacing),
                       results_.shape[side.axis] - 1);
  }

  std::vector<Index> Result(int64_t a, int64_t b) const {
    std::vector<Index> index = first_;
    for (const auto& [k, n] : {std::pair(0, a), std::pair(1, b)}) {
      const TileSide& side = tile_[k];
      if (side.axis < 0) continue;
      index[side.axis] = n + 1 < side.count
                             ? first_[side.axis] + n * side.spacing
                             : Index::Variable(kLastOfSide + k, results_.shape[side.axis]);
    }
    return index;
  }

  NodeId id_;
  const TensorType& results_;
  const ProductTile& tile_;
  NodePrinter& nodes_;
  int64_t tiles_;
  int64_t length_;
  std::vector<Index> first_;  // The tile's first result.
};

}  // namespace

bool MayVaryAlong(const Node& operand, int axis) {
  const View* view = operand.as<View>();
  if (view == nullptr || !view->gather_extents.empty()) return true;
  const auto uses = [&](const Index& index) { return index.Variables().contains(axis); };
  return std::ranges::any_of(view->index, uses) || std::ranges::any_of(view->mask, uses);
}

bool IsLargeProduct(const Graph& graph, NodeId id) {
  // Below this, compiling a tile takes longer than it saves.
  constexpr int64_t kFewestTerms = int64_t{1} << 20;
  const Node& node = graph[id];
  return node.as<Contract>() != nullptr && IsFloat(node.type.dtype) &&
         graph[node.operands[0]].type.elements() >= kFewestTerms;
}

std::optional<ProductTile> ProductTileFor(const Graph& graph, NodeId id,
                                          const std::map<NodeId, int64_t>& stored) {
  if (!IsLargeProduct(graph, id)) return std::nullopt;
  const Node& node = graph[id];
  const Node& a = graph[node.operands[0]];
  const Node& b = graph[node.operands[1]];

  // 32 sums fit a thread's registers. An operand that is computed, as attention's weights are, is
  // read the least.
  const bool a_costs = IsComputed(graph, node.operands[0], stored);
  const bool b_costs = IsComputed(graph, node.operands[1], stored);
  const int64_t most_of_a = a_costs == b_costs ? 8 : (a_costs ? 2 : 16);
  ProductTile tile = {SideBeside(b, node.type.shape, most_of_a),
                      SideBeside(a, node.type.shape, 32 / most_of_a)};
  if (tile[1].axis == tile[0].axis) tile[1] = {};  // Neither operand varies with it.
  if (tile[0].count * tile[1].count == 1) return std::nullopt;
  return tile;
}

std::string PrintProduct(const Graph& graph, NodeId id, const ProductTile& tile, int64_t offset,
                         NodePrinter& nodes) {
  return ProductPrinter(graph, id, tile, nodes).Print(offset);
}

}  // namespace landrace
