#include "workers/oracle/product_block.h"

#include <fmt/format.h>

#include <algorithm>

#include "workers/oracle/product_tile.h"

namespace landrace {
namespace {

constexpr int kWarps = 8;
constexpr int64_t kWarpSide = 32;
constexpr int64_t kMostPositions = int64_t{1} << 30;  // So that each fits an int.

// The index variables of the printed loop.
constexpr int kBatchVariable = 0;
constexpr int kTermVariable = 1;
constexpr int kSideVariable = 2;  // The row, and then the column.

Shape ExtentsAlong(const Shape& shape, const std::vector<int>& axes) {
  Shape extents;
  for (const int axis : axes) extents.push_back(shape[axis]);
  return extents;
}

int64_t CountAlong(const Shape& shape, const std::vector<int>& axes) {
  return ElementCount(ExtentsAlong(shape, axes));
}

// Sets the part of a result's index that one variable runs over.
void Spread(int variable, const Shape& shape, const std::vector<int>& axes,
            std::vector<Index>& index) {
  const std::vector<Index> parts =
      Unflatten(Index::Variable(variable, CountAlong(shape, axes)), ExtentsAlong(shape, axes));
  for (size_t k = 0; k < axes.size(); ++k) index[axes[k]] = parts[k];
}

// Past the last term, the factors are -0 and 0, whose product changes no sum.
constexpr std::string_view kLoop = R"(
    ROLLED for (i64 job = THREAD / 256; job < {blocks}L * step.parts; job += THREADS / 256) {{
      const int part = (int)(job / {blocks}L), lane = part % (int)step.lanes;
      const i64 block = part / (int)step.lanes, span = step.lanes * step.run;
      const int first = (int)lesser(block * span + lane, {length}), stride = (int)step.lanes;
      const int end = (int)lesser((block + 1) * span, {length});
      const u32 place = (u32)(job % {blocks}L), i0 = place / {blocks_a_matrix}u;
      const int top = place % {blocks_a_matrix}u / {blocks_across}u * {height};
      const int left = place % {blocks_across}u * {width};
      const int own_row = WARP % {warps_down} * 32, own_column = WARP / {warps_down} * 32;
      LOCAL {real}* lines = (LOCAL {real}*)factors;
      {real} sums[4][8];
      FOR_EACH_SUM sums[i][j] = -0.0f;
      ROLLED for (int start = first; start < end; start += {depth} * stride) {{
        {real} read[{depth} / 8][({height} + {width}) / 32];
        const int line = WARP / 4 * 4 + MEMBER, slot = WARP % 4 * 8 + GROUP;
        UNROLLED for (int k = 0; k < {depth} / 8; ++k) {{
          const int term = start + (line + 8 * k) * stride;
          const u32 i1 = min(term, {length} - 1);
          UNROLLED for (int n = 0; n < {height} / 32; ++n) {{
            const u32 i2 = min(top + slot + 32 * n, {rows} - 1);
            const {real} factor = {a};
            read[k][n] = term < end ? factor : -0.0f;
          }}
          UNROLLED for (int n = 0; n < {width} / 32; ++n) {{
            const u32 i3 = min(left + column_in(slot) + 32 * n, {columns} - 1);
            const {real} factor = {b};
            read[k][{height} / 32 + n] = term < end ? factor : 0.0f;
          }}
        }}
        BARRIER;
        UNROLLED for (int k = 0; k < {depth} / 8; ++k) {{
          UNROLLED for (int n = 0; n < ({height} + {width}) / 32; ++n)
            lines[(line + 8 * k) * {pitch} + slot + 32 * n] = read[k][n];
        }}
        BARRIER;
        add_{real}s(sums, lines + own_row, lines + {height} + own_column, {depth}, {pitch},
                    {jitter});
      }}
      FOR_EACH_SUM {{
        const u32 i2 = top + own_row + ROW_SLOT, i3 = left + own_column + column_in(COLUMN_SLOT);
        if (i2 >= {rows} || i3 >= {columns}) continue;
        const i64 cell = {cell};
        KEEP_SUM({results}L, {store}, {offset}L, cell, (double)sums[i][j])
      }}
    }}
)";

}  // namespace

std::optional<ProductBlock> ProductBlockFor(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (!IsLargeProduct(graph, id) || node.type.dtype != DType::kF32) return std::nullopt;
  const Shape& shape = node.type.shape;
  const Node& a = graph[node.operands[0]];
  ProductBlock block;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!MayVaryAlong(graph[node.operands[1]], axis)) {
      block.side_axes[0].push_back(axis);
    } else {
      (MayVaryAlong(a, axis) ? block.batch_axes : block.side_axes[1]).push_back(axis);
    }
  }
  const int64_t rows = CountAlong(shape, block.side_axes[0]);
  const int64_t columns = CountAlong(shape, block.side_axes[1]);
  const int64_t batches = CountAlong(shape, block.batch_axes);
  if (std::max({batches * rows, batches * columns, node.type.elements() / kWarpSide,
                a.type.elements() / node.type.elements()}) > kMostPositions) {
    return std::nullopt;
  }
  const auto blocks = [&](int down) {
    return CeilDiv(rows, kWarpSide * down) * CeilDiv(columns, kWarpSide * kWarps / down);
  };
  // A squarer block reads fewer factors, so it goes first.
  block.warps_down = std::ranges::min(
      {4, 2, 8, 1}, {}, [&](int down) { return blocks(down) * (down == 4 || down == 2 ? 4 : 5); });
  const int64_t made = blocks(block.warps_down) * kWarps * kWarpSide * kWarpSide;
  if (made > 4 * rows * columns) return std::nullopt;
  return block;
}

std::string_view ProductBlockFunctions() {
  return
#include "workers/oracle/product_block.cl.inc"
      ;
}

std::string PrintProduct(const Graph& graph, NodeId id, const ProductBlock& block, int64_t offset,
                         NodePrinter& nodes) {
  using fmt::arg;
  const TensorType& results = graph[id].type;
  const Shape& shape = results.shape;
  const int64_t length = graph[graph[id].operands[0]].type.elements() / results.elements();
  std::vector<Index> result(shape.size());
  Spread(kBatchVariable, shape, block.batch_axes, result);
  std::array<std::string, 2> factors;
  for (int k = 0; k < 2; ++k) {
    std::vector<Index> index = result;
    Spread(kSideVariable + k, shape, block.side_axes[k], index);
    factors[k] = nodes.Factor(id, k, index, Index::Variable(kTermVariable, length));
  }
  for (int k = 0; k < 2; ++k) Spread(kSideVariable + k, shape, block.side_axes[k], result);
  const std::string cell = Flatten(result, shape).ToString([&](int variable) {
    return fmt::format("{}i{}", results.elements() > kMostPositions ? "(i64)" : "", variable);
  });

  const int64_t rows = CountAlong(shape, block.side_axes[0]);
  const int64_t columns = CountAlong(shape, block.side_axes[1]);
  const int64_t height = kWarpSide * block.warps_down;
  const int64_t width = kWarpSide * kWarps / block.warps_down;
  const int64_t blocks_a_matrix = CeilDiv(rows, height) * CeilDiv(columns, width);
  // Lines that start 32 bytes apart in the banks are read without conflict.
  const auto loop = [&](std::string_view real, int padding, std::string_view jitter) {
    return fmt::format(
        fmt::runtime(kLoop), arg("real", real), arg("jitter", jitter), arg("a", factors[0]),
        arg("b", factors[1]), arg("cell", cell), arg("length", length), arg("rows", rows),
        arg("columns", columns), arg("height", height), arg("width", width),
        arg("depth", height + width > 192 ? 8 : 16), arg("pitch", height + width + padding),
        arg("warps_down", block.warps_down), arg("blocks_across", CeilDiv(columns, width)),
        arg("blocks_a_matrix", blocks_a_matrix),
        arg("blocks", blocks_a_matrix * CountAlong(shape, block.batch_axes)),
        arg("results", results.elements()), arg("store", nodes.store()), arg("offset", offset));
  };
  std::string wide = loop("double", 4, "0");
  if (!nodes.plain()) return wide;
  return fmt::format("    if (how.narrow) {{{}    }} else {{{}    }}\n",
                     loop("float", 8, "(u32)(how.jitter >> 32)"), wide);
}

}  // namespace landrace
