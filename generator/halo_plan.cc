#include "generator/halo_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "generator/epilogue_plan.h"
#include "generator/halo_box.h"

namespace landrace {
namespace {

constexpr int64_t kMostRows = 512;
constexpr int64_t kMostSums = 128;     // Of a thread.
constexpr int64_t kMostPlaces = 2048;  // Two parts of each, in two planes, then take 128 KiB.

using BoxesByHeight = std::map<int64_t, std::vector<HaloBox>>;

// Those that fit, and in which a place serves several pixels. A height with none is left out.
BoxesByHeight UsefulBoxes(const HaloAxes& halo) {
  BoxesByHeight useful;
  for (const int64_t rows : PowersOfTwo(64, kMostRows)) {
    std::vector<HaloBox> boxes = HaloBox::Choices(halo, rows);
    std::erase_if(boxes, [&](const HaloBox& box) {
      return box.places() > kMostPlaces || 4 * box.places() > 3 * rows * halo.taps();
    });
    if (!boxes.empty()) useful[rows] = std::move(boxes);
  }
  return useful;
}

// The heights at which 256 threads can hold the sums, if each takes this many registers.
std::vector<int64_t> HeightsFor(const BoxesByHeight& useful, int64_t columns, int64_t registers) {
  std::vector<int64_t> heights;
  for (const auto& [rows, boxes] : useful) {
    if (rows * columns * registers <= 256 * kMostSums) heights.push_back(rows);
  }
  return heights;
}

// With one part a step takes two taps, and the second must lie after the first.
int64_t LeastDepth(const HaloAxes& halo, int64_t terms_in_part) {
  const bool ascend = std::all_of(halo.axes.begin(), halo.axes.end(),
                                  [](const HaloAxis& axis) { return axis.stride == 1; });
  return ascend && halo.channels.size() <= terms_in_part ? 1 : 2;
}

class HaloPlanner {
 public:
  HaloPlanner(const Stage& stage, ValueId loop, ProductAxes axes, HaloAxes halo, StageGenes& genes)
      : stage_(stage),
        loop_(loop),
        halo_(std::move(halo)),
        genes_(genes),
        machine_(genes.machine),
        axes_(std::move(axes)) {
    if (halo_.side == 1) axes_.SwapSides();
  }

  HaloPlan Run() {
    plan_.cuda = plan_.ring = true;
    plan_.engine = Engine::kWgmma;
    plan_.batches = axes_.batch.size();
    plan_.fast_math = ChooseFastMath(stage_, genes_);
    ChooseTerms(stage_, loop_, genes_, plan_);
    const HaloBox box = ChooseBox();
    plan_.overlaps = !plan_.flushes;
    NumberRows(box);
    MeasureSides(stage_, axes_, plan_);
    if (halo_.grows) plan_.operands[0].per_slice = plan_.halo().extent / genes_.capacity;
    ChooseDepth(box);
    NumberTerms(box);
    LayOutEpilogue(stage_, axes_, genes_.storage, plan_);
    LayOutWeights();
    LayOutHalo(box);
    FinishProductPlan(stage_, Registers(), genes_, plan_);
    plan_.summary = fmt::format(
        "product by wgmma in {}, halos of {}{} pixels x {} channels, {} packed columns, {} strips "
        "a warp, {} stages{}{}",
        NameOf(plan_.format), fmt::join(box.pixels(), " x "), box.flat() ? " flat" : "",
        ChunkChannels(), plan_.operands[1].tile, plan_.strips, plan_.stages,
        plan_.unrolled ? ", unrolled" : "", DescribeEnd(axes_, plan_));
    plan_.axes = std::move(axes_);
    return std::move(plan_);
  }

 private:
  int64_t RegistersOfASum() const { return plan_.flushes ? 2 : 1; }
  int64_t Sums() const {
    return plan_.operands[0].tile * plan_.operands[1].tile / plan_.threads * RegistersOfASum();
  }
  int64_t Registers() const { return Sums() + 40; }
  int64_t ChunkChannels() const { return plan_.halo().lines * TermsInPart(plan_.format); }

  int64_t ResultsInStore() const { return stage_.sweeps() ? 1 : axes_.WindowSize(); }

  HaloBox ChooseBox() {
    BoxesByHeight boxes = UsefulBoxes(halo_);
    std::vector<int64_t> widths =
        PowersOfTwo(std::max<int64_t>(16, axes_.windows[1].rows),
                    std::min<int64_t>(NextPowerOfTwo(axes_.sides[1].size()), 128));
    std::erase_if(
        widths, [&](int64_t count) { return HeightsFor(boxes, count, RegistersOfASum()).empty(); });
    const int64_t columns = genes_.Number("tile_columns", widths, 128, Trait::kWorkPerThread);
    const int64_t sums = columns / 2 * RegistersOfASum();  // For each strip.
    // Several blocks on an SM keep it busy while one of them loads or stores.
    int64_t preferred = std::min<int64_t>(256, 64 * kMostSums / sums);
    while (preferred > 64 &&
           axes_.products() * genes_.tuned_share() / static_cast<double>(axes_.terms.size()) <
               static_cast<double>(2 * machine_.sm_count * preferred * columns)) {
      preferred /= 2;
    }
    const int64_t rows = genes_.Number("tile_rows", HeightsFor(boxes, columns, RegistersOfASum()),
                                       preferred, Trait::kWorkPerThread);
    std::vector<int64_t> strips = PowersOfTwo(rows / 128, rows / 64);
    std::erase_if(strips, [&](int64_t count) { return count * sums > kMostSums; });
    // Phases and sweeps are written one result at a time, which takes more warps.
    const bool scattered = (axes_.phased || stage_.sweeps()) && ResultsInStore() == 1;
    plan_.strips = genes_.Number("strips", strips, scattered ? strips[0] : strips.back(),
                                 Trait::kWorkPerThread);
    plan_.threads = 2 * rows / plan_.strips;
    plan_.operands[0].tile = rows;
    plan_.operands[1].tile = columns;

    return ChooseShape(std::move(boxes.at(rows)));
  }

  // A guess at an SM's cycles for all boxes. Stores that start or end within a sector are slow.
  double CostOf(const HaloBox& box) const {
    const int64_t columns = plan_.operands[1].tile;
    const int64_t terms = TermsInPart(plan_.format);
    const int64_t channels = CeilDiv(halo_.channels.size(), terms) * terms;
    const int64_t products = plan_.halo().tile / 64 * halo_.taps() * channels / (2 * terms) *
                             std::max(columns / 2, 32 + columns / 4) * ProductsOf(plan_.format);
    const int64_t line = halo_.axes.back().pixels();
    const bool whole = box.flat() || box.width() >= line || (line % 8 == 0 && !axes_.phased);
    const int64_t results = plan_.halo().tile * columns / ResultsInStore();
    const int64_t loads =
        CeilDiv(box.places(), plan_.threads) * plan_.threads * halo_.channels.size() / 5;
    const int64_t stores =
        results / 4 + (box.flat() ? 200 : 0) + (whole ? 0 : 10 * results / box.width());
    return static_cast<double>(ElementCount(box.Counts())) *
           static_cast<double>(products + loads + stores);
  }

  HaloBox ChooseShape(std::vector<HaloBox> boxes) {
    std::stable_sort(boxes.begin(), boxes.end(),
                     [&](const HaloBox& a, const HaloBox& b) { return CostOf(a) < CostOf(b); });
    const auto name_of = [](const HaloBox& box) {
      return box.flat() ? "flat" : std::to_string(box.width());
    };
    std::map<int64_t, const HaloBox*> best;  // The flat one comes last.
    for (const HaloBox& box : boxes) best.emplace(box.flat() ? 2 * kMostRows : box.width(), &box);
    std::vector<std::string> names;
    names.reserve(best.size());
    for (const auto& [width, box] : best) names.push_back(name_of(*box));
    const std::string name = genes_.Word("box", names, name_of(boxes[0]), Trait::kMemory);
    return *std::find_if(boxes.begin(), boxes.end(),
                         [&](const HaloBox& box) { return name_of(box) == name; });
  }

  // The product's rows become the boxes, then the windows in a box, and then a window's pixels.
  void NumberRows(const HaloBox& box) {
    const Shape counts = box.Counts();
    std::vector<Index> pixel = box.PlaceOfRow(Index::Variable(kRowVariable, plan_.halo().tile));
    if (box.flat()) {
      const auto [gaps, exists] =
          box.GapsBefore(Index::Variable(kColumnVariable, ElementCount(counts)), pixel.back());
      pixel.back() = pixel.back() - gaps;
      plan_.row_exists = exists;
    }
    AxisGroup boxes;
    AxisGroup within;
    std::map<int, Index> change;
    std::map<int, Index> at;
    for (size_t i = 0; i < halo_.axes.size(); ++i) {
      const HaloAxis& axis = halo_.axes[i];
      const bool joined = box.flat() && i + 2 >= halo_.axes.size();
      if (joined && i + 2 == halo_.axes.size()) continue;
      const int64_t windows = box.pixels()[i] / axis.window.size();
      const Index outer = axes_.AddVariable(boxes, counts[i]);
      const Index inner = axes_.AddVariable(within, windows);
      const Index place = outer * (joined ? box.width() : windows) + inner;
      AxisGroup kept = joined ? halo_.axes[i - 1].kept : axis.kept;
      if (joined) {
        kept.Add(axis.kept.variables[0], axis.kept.size());
        axes_.result_exists.push_back(box.width() - 1 - inner);
      }
      kept.Place(place, change);
      axes_.result_exists.push_back(kept.size() - 1 - place);
      if (windows > 1) at[within.variables.back()] = pixel[i] / axis.window.size();
      axis.window.Place(pixel[i] % axis.window.size(), at);
    }
    axes_.Change(change);
    const AxisGroup& window = axes_.windows[0].variables;
    plan_.row_order = within.PositionAt(at) * window.size() + window.PositionAt(at);
    plan_.boxes = boxes;
    for (size_t i = 0; i < within.variables.size(); ++i)
      boxes.Add(within.variables[i], within.extents[i]);
    if (window.size() > 1) boxes.Add(axes_.sides[0].variables.back(), window.size());
    axes_.sides[0] = std::move(boxes);

    const Index strip = Index::Variable(kRowVariable, plan_.halo().tile / 64);
    plan_.strip_start = box.StartOfRow(strip * 64);
    plan_.eight_rows = box.StartOfRow(8).constant();
  }

  void SetDepth(int64_t parts, int64_t stages) {
    OperandPlan& halo = plan_.operands[0];
    halo.lines = parts;
    halo.slots = 1;
    halo.slot_words = PlanesOf(plan_.format) * parts * plan_.places * 4;
    plan_.chunks = CeilDiv(halo_.channels.size(), ChunkChannels());
    plan_.chunk_parts = halo_.taps() * parts;
    plan_.turns = plan_.chunks * CeilDiv(plan_.chunk_parts, kTileRowParts);
    plan_.stages = plan_.operands[1].slots = std::min(stages, plan_.turns);
  }

  void ChooseDepth(const HaloBox& box) {
    plan_.places = box.places();
    const int64_t terms = TermsInPart(plan_.format);
    const int64_t parts = CeilDiv(halo_.channels.size(), terms);
    std::vector<int64_t> depths =
        PowersOfTwo(LeastDepth(halo_, terms), std::min(NextPowerOfTwo(parts), 32 / terms));
    const auto blocks_with = [&](int64_t depth, int64_t stages) {
      SetDepth(depth, stages);
      return BlocksOnAnSm(Registers(), plan_.threads, plan_.SharedBytes(), machine_);
    };
    std::erase_if(depths, [&](int64_t depth) { return blocks_with(depth, 2) == 0; });
    const int64_t least_stages = std::clamp<int64_t>(3072 / plan_.operands[1].TileWords(), 3, 6);
    const int64_t wanted = std::min<int64_t>(4, blocks_with(depths[0], least_stages));
    int64_t preferred = depths[0];
    for (int64_t depth : depths) {
      const bool whole = CeilDiv(parts, depth) * depth < parts + 2;
      if (whole && blocks_with(depth, least_stages) >= wanted) preferred = depth;
      // Short chunks leave the shortest gaps, once each has work enough to hide another's loads.
      if (halo_.taps() * depth >= 18) break;
    }
    const int64_t depth = genes_.Number("depth", depths, preferred, Trait::kMemory);

    std::vector<int64_t> counts;
    const int64_t blocks = blocks_with(depth, least_stages);
    preferred = 2;
    for (const int64_t count : {2, 3, 4, 6, 8, 12}) {
      if (blocks_with(depth, count) == 0) break;
      counts.push_back(count);
      if (blocks_with(depth, count) >= blocks) preferred = count;
      if (count >= plan_.turns) break;
    }
    SetDepth(depth, genes_.Number("stages", counts, preferred, Trait::kMemory));
  }

  // A chunk's terms are its channels for each tap, and fill whole turns.
  void NumberTerms(const HaloBox& box) {
    const int64_t each = plan_.turns / plan_.chunks * TermsInTurn(plan_.format);
    axes_.terms = {};
    const Index term = axes_.AddVariable(axes_.terms, plan_.chunks * each);
    const Index tap = term % each / ChunkChannels();
    const Index channel = term / each * ChunkChannels() + term % ChunkChannels();
    std::map<int, Index> change;
    halo_.channels.Place(channel, change);
    const std::vector<Index> taps = Unflatten(tap, TapShape(halo_));
    for (size_t i = 0; i < taps.size(); ++i) {
      const HaloAxis& axis = halo_.axes[i];
      axis.tap.Place(axis.reversed ? axis.tap.size() - 1 - taps[i] : taps[i], change);
    }
    axes_.Change(change);
    axes_.term_exists.push_back(halo_.taps() - 1 - tap);
    axes_.term_exists.push_back(halo_.channels.size() - 1 - channel);

    const int64_t depth = plan_.halo().lines;
    const Index part = Index::Variable(kColumnVariable, plan_.chunk_parts);
    plan_.part_start = part % depth * plan_.places + box.StartOfTap(part / depth);
    const int64_t instructions = plan_.chunk_parts / 2 * plan_.strips * ProductsOf(plan_.format);
    plan_.unrolled =
        plan_.chunk_parts >= 2 * kTileRowParts && instructions <= 640 &&
        genes_.Word("unroll", {"no", "yes"}, instructions <= 320 ? "yes" : "no") == "yes";
  }

  void LayOutWeights() {
    OperandPlan& weights = plan_.operands[1];
    const Value& product = stage_.program[stage_.program[loop_].operands[0]];
    weights.TakeSettings(plan_);
    LayOutOperand(stage_, product.operands[1 - halo_.side], axes_, 1, genes_.storage, weights);
    weights.source = TileSource::kPacked;
  }

  void LayOutHalo(const HaloBox& box) {
    OperandPlan& halo = plan_.operands[0];
    halo.TakeSettings(plan_);
    halo.vector = TermsInPart(plan_.format);
    const Index channel = Index::Variable(kRunVariable, plan_.chunks) * ChunkChannels() +
                          Index::Variable(kLineVariable, halo.lines) * halo.vector +
                          Index::Variable(kElementVariable, halo.vector);
    std::map<int, Index> placed;
    axes_.batch.Place(Index::Variable(kBandVariable, plan_.batches), placed);
    halo_.channels.Place(channel, placed);
    std::vector<Index> exists = {halo_.channels.size() - 1 - channel};
    const std::vector<Index> at = box.ImagePlace(Index::Variable(kRowVariable, halo.tiles()),
                                                 Index::Variable(kColumnVariable, plan_.places));
    for (size_t i = 0; i < at.size(); ++i) {
      const HaloAxis& axis = halo_.axes[i];
      axis.Place(at[i], placed);
      exists.push_back(axis.stride * (axis.pixels() - 1) + axis.reach() - at[i]);
    }
    halo.stage = halo_.image.Substituted(placed);
    halo.valid = SimplifyMask(std::move(exists));
    PlanOperandLoads(genes_.storage, /*gathers=*/false, halo);

    // The first chunk's loads may use the registers of the sums.
    const int64_t registers = plan_.chunks == 1 ? std::clamp<int64_t>(Sums(), 32, 64) : 32;
    const int64_t steps = CeilDiv(plan_.places, plan_.threads);
    plan_.rounds = CeilDiv(steps, registers / std::min(halo_.channels.size(), ChunkChannels()));
    halo.steps = CeilDiv(steps, plan_.rounds);
  }

  const Stage& stage_;
  ValueId loop_;
  const HaloAxes halo_;
  StageGenes& genes_;
  const Machine& machine_;
  ProductAxes axes_;
  HaloPlan plan_;
};

}  // namespace

std::optional<HaloAxes> AxesForHalo(const Stage& stage, ValueId loop, const ProductAxes& axes,
                                    const Machine& machine) {
  constexpr int64_t kMostWeights = int64_t{1} << 26;  // With their padding, in 32-bit indices.
  if (EnginesOf(machine).back() != Engine::kWgmma || machine.tile_shared < 208 << 10)
    return std::nullopt;
  std::optional<HaloAxes> halo = FindHaloAxes(stage, loop, axes);
  if (!halo) return std::nullopt;
  const int other = 1 - halo->side;
  const int64_t columns = std::max<int64_t>(16, axes.windows[other].rows);
  const int64_t weights = axes.batch.size() * std::max(columns, axes.sides[other].size()) *
                          std::max<int64_t>(32, axes.terms.size());
  if (weights > kMostWeights || HeightsFor(UsefulBoxes(*halo), columns, 2).empty())
    return std::nullopt;
  return halo;
}

bool FillsHaloParts(const HaloAxes& halo, const Storage& storage) {
  const int64_t terms =
      16 / ByteSize(ExactType(halo.image.program, storage, halo.image.stores[0].value));
  return 2 * halo.channels.size() >= LeastDepth(halo, terms) * terms;
}

HaloPlan PlanHalo(const Stage& stage, ValueId loop, ProductAxes axes, HaloAxes halo,
                  StageGenes& genes) {
  return HaloPlanner(stage, loop, std::move(axes), std::move(halo), genes).Run();
}

}  // namespace landrace
