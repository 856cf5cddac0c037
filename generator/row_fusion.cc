#include "generator/row_fusion.h"

#include <algorithm>

#include "generator/halo_plan.h"
#include "generator/product_axes.h"

namespace landrace {
namespace {

using Kind = Value::Kind;

// With one fold and nothing else, it is the reduction of a window, which has a gene of its own.
bool HasSeveralPasses(const Stage& rows) {
  int passes = rows.writes_elements() ? 1 : 0;
  for (ValueId id : rows.program.Reachable(rows.roots())) {
    const Kind kind = rows.program[id].kind;
    if (kind == Kind::kLoop || kind == Kind::kScan) return false;
    passes += kind == Kind::kFold ? 1 : 0;
  }
  return passes > 1;
}

// If the rows lie along this axis of the product's stage.
std::optional<Stage> JoinedAlong(size_t axis, const Stage& product, const Stage& rows) {
  const int64_t length = rows.frame.columns;
  const Index counter = Index::Variable(kSweepVariable, length);
  Shape shape = product.shape;
  shape[axis] /= length;
  Stage joined{.frame = {.columns = rows.frame.rows, .grows = rows.frame.grows}, .shape = shape};
  std::erase(joined.shape, 1);
  const Index row = Flatten(AxisVariables(joined.shape, kFirstAxisVariable), joined.shape);
  std::vector<Index> at = Unflatten(row, shape);
  at[axis] = at[axis] * length + counter;
  std::map<int, Index> placed;
  for (int i = 0; i < std::ssize(at); ++i) placed[kFirstAxisVariable + i] = at[i];
  Substitution first(product.program, joined.program, placed);
  const StageStore& given = product.stores[0];
  const Value element = joined.program[first(given.value)];
  const Index address = first(given.address);

  bool along = true;
  Substitution second(rows.program, joined.program,
                      {{kRowVariable, row}, {kColumnVariable, counter}}, [&](Value& value) {
                        if (value.kind == Kind::kLoad && value.node == given.node) {
                          along = along && value.index == address && value.mask.empty();
                          value = element;
                        } else if (value.kind == Kind::kFold) {
                          value.kind = Kind::kLoop;
                          value.loops = {{kSweepVariable, length}};
                          value.index = counter;
                        }
                      });
  for (const StageStore& store : rows.stores) {
    joined.stores.push_back({.node = store.node,
                             .value = second(store.value),
                             .address = second(store.address),
                             .sweep = store.per_row ? 0 : length});
  }
  return along ? std::optional(std::move(joined)) : std::nullopt;
}

bool KeepsItsTiles(const Stage& joined, const Stage& product, const TiledProduct& before,
                   const Machine& machine) {
  const std::optional<TiledProduct> after = FindTiledProduct(joined);
  if (!after) return false;
  const ProductAxes& axes = after->axes;
  const int longer = axes.sides[0].size() < axes.sides[1].size() ? 1 : 0;
  return axes.windows[longer].rows == 1 && axes.windows[1 - longer].rows > 1 &&
         axes.WindowsFit(before.axes, machine.tile_shared) &&
         (AxesForHalo(joined, after->loop, axes, machine) ||
          !AxesForHalo(product, before.loop, before.axes, machine));
}

}  // namespace

std::optional<Stage> WithRowsInTiles(const Stage& product, const Stage& rows,
                                     const Machine& machine) {
  if (!rows.frame.folds || rows.frame.grows != product.frame.grows ||
      rows.frame.columns > kLargestTileWindow || product.stores.size() != 1 ||
      product.frame.columns != rows.frame.rows * rows.frame.columns || !HasSeveralPasses(rows)) {
    return std::nullopt;
  }
  const std::optional<TiledProduct> tiled = FindTiledProduct(product);
  const std::vector<ValueId> values = product.program.Reachable(product.roots());
  if (!tiled || std::any_of(values.begin(), values.end(), [&](ValueId id) {
        return product.program[id].kind == Kind::kLoop && id != tiled->loop;
      })) {
    return std::nullopt;
  }
  // Threads that each wrote a contiguous row would write far apart.
  for (size_t axis = product.frame.grows ? 1 : 0;
       axis + (rows.writes_elements() ? 1 : 0) < product.shape.size(); ++axis) {
    if (product.shape[axis] % rows.frame.columns != 0) continue;
    std::optional<Stage> joined = JoinedAlong(axis, product, rows);
    if (joined && KeepsItsTiles(*joined, product, *tiled, machine)) return joined;
  }
  return std::nullopt;
}

}  // namespace landrace
