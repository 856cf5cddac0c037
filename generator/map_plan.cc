#include "generator/map_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace landrace {
namespace {

int LastAxis(const Stage& stage) { return static_cast<int>(stage.shape.size()) - 1; }

// The axis along which a large load is contiguous, if that is not the output's last.
std::optional<int> TransposedAxis(const Stage& stage, const std::vector<Stream>& streams) {
  for (const Stream& stream : streams) {
    if (std::abs(stream.Stride(kFirstAxisVariable + LastAxis(stage))) <= 2) continue;
    for (int axis = 0; axis < LastAxis(stage); ++axis) {
      if (std::abs(stream.Stride(kFirstAxisVariable + axis)) == 1) return axis;
    }
  }
  return std::nullopt;
}

// The trips of the longest loop within a thread; 1 if there is none.
int64_t LongestLoop(const Stage& stage) {
  int64_t trips = 1;
  for (ValueId id : stage.program.Reachable(stage.roots())) {
    trips = std::max(trips, stage.program[id].trips());
  }
  return trips;
}

// Whether some load needs the position taken apart into axes.
bool HasBroadcast(const Stage& stage) {
  const Index& position = stage.stores[0].address;
  const std::vector<ValueId> values = stage.program.Reachable(stage.roots());
  return std::any_of(values.begin(), values.end(), [&](ValueId id) {
    const Value& value = stage.program[id];
    return value.kind == Value::Kind::kLoad && !value.index.is_constant() &&
           value.index != position;
  });
}

std::map<int, Index> AxisReplacements(const std::vector<Index>& index) {
  std::map<int, Index> replacements;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    replacements[kFirstAxisVariable + static_cast<int>(axis)] = index[axis];
  }
  return replacements;
}

// Reads the vector gene, and gives an element's place along an axis of `extent`.
Index ChooseVector(int64_t extent, int64_t full, int64_t preferred, MapPlan& plan,
                   StageGenes& genes) {
  plan.vector = static_cast<int>(genes.Number("vector", PowersOfTwo(1, std::min(full, extent)),
                                              genes.plain ? 1 : preferred, Trait::kMemory));
  plan.vectors = CeilDiv(extent, plan.vector);
  Index place = Index::Variable(kColumnVariable, plan.vectors) * plan.vector +
                Index::Variable(kElementVariable, plan.vector);
  plan.valid = SimplifyMask({extent - 1 - place});
  return place;
}

void ChooseThreads(int64_t work, MapPlan& plan, StageGenes& genes) {
  const Machine& machine = genes.machine;
  const int64_t least = std::min<int64_t>(machine.cpu ? 8 : 64, machine.max_threads);
  const int64_t most = std::min({machine.max_threads, int64_t{1024}, NextPowerOfTwo(work)});
  plan.threads = genes.Number("threads", PowersOfTwo(least, most), 256);
}

void LayOutFlat(const Stage& stage, int64_t full, MapPlan& plan, StageGenes& genes) {
  const int64_t elements = stage.frame.columns;
  const bool loops = LongestLoop(stage) > 1;
  // A vector that straddles the last axis cannot load a window as a patch.
  int64_t preferred = full;
  while (loops && !stage.shape.empty() && stage.shape.back() % preferred != 0) preferred /= 2;
  const Index place = ChooseVector(elements, full, preferred, plan, genes);
  if (stage.frame.grows) {
    plan.per_slice = elements / genes.capacity;
    plan.vectors = CeilDiv(plan.per_slice * genes.tuned, plan.vector);
    if (plan.per_slice % plan.vector != 0) {
      plan.valid = {Index::Variable(kSizeVariable, genes.capacity + 1) * plan.per_slice - 1 -
                    place};
    }
  }
  const Index position = Index::Variable(kColumnVariable, elements);
  plan.stage = stage.Substituted(AxisReplacements(Unflatten(position, stage.shape)))
                   .Substituted({{kColumnVariable, place}});

  ChooseThreads(plan.vectors, plan, genes);
  const bool large = plan.vectors >= 4 * genes.machine.threads_to_fill();
  const int64_t in_flight =
      genes.plain || genes.machine.cpu || loops || !large ? 1 : 2 * full / plan.vector;
  plan.steps =
      genes.Number("steps", PowersOfTwo(1, std::min<int64_t>(8, plan.vectors / plan.threads)),
                   in_flight, Trait::kWorkPerThread);
  plan.blocks = CeilDiv(plan.vectors, plan.threads * plan.steps);

  // Blocks for each SM, or 0 for as many as there are tiles.
  std::vector<int64_t> grids = {0};
  for (int64_t per_sm : {8, 32}) {
    if (per_sm * genes.machine.sm_count < plan.blocks) grids.push_back(per_sm);
  }
  if (const int64_t per_sm = genes.Number("grid", grids, 0, Trait::kWorkPerThread); per_sm > 0) {
    plan.grid_stride = true;
    plan.blocks = per_sm * genes.machine.sm_count;
  }
  plan.summary = fmt::format(
      "flat map, {} threads x {} steps x {} elements{}", plan.threads, plan.steps, plan.vector,
      plan.grid_stride ? fmt::format(", {} striding blocks", plan.blocks) : "");
}

void LayOutLines(const Stage& stage, const std::vector<Stream>& streams, int64_t full,
                 MapPlan& plan, StageGenes& genes) {
  const bool tiles = plan.form == MapForm::kTiles;
  const int last = LastAxis(stage);
  const int second = tiles ? TransposedAxis(stage, streams).value_or(last - 1) : last - 1;
  int64_t preferred = full;
  while (stage.shape[last] % preferred != 0) preferred /= 2;
  const Index place = ChooseVector(stage.shape[last], full, preferred, plan, genes);

  const int64_t height = stage.shape[second];
  std::vector<int64_t> lines =
      tiles ? PowersOfTwo(1, 16) : std::vector<int64_t>{1, 2, 3, 4, 7, 8, 16};
  std::erase_if(lines, [&](int64_t count) { return count > height || count * plan.vector > 64; });
  plan.lines = genes.Number("lines", lines, tiles ? full : std::max(2, 8 / plan.vector),
                            Trait::kWorkPerThread);
  plan.bands = CeilDiv(height, plan.lines);
  const Index line = Index::Variable(kBandVariable, plan.bands) * plan.lines +
                     Index::Variable(kLineVariable, plan.lines);
  plan.line_valid = SimplifyMask({height - 1 - line});

  Shape outer = stage.shape;
  outer[last] = outer[second] = 1;
  plan.planes = ElementCount(outer);
  std::vector<Index> index = Unflatten(Index::Variable(kRowVariable, plan.planes), outer);
  if (stage.frame.grows) {
    plan.per_slice = plan.planes / genes.capacity;
    plan.planes = plan.per_slice * genes.tuned;
  }
  index[last] = place;
  index[second] = line;
  plan.stage = stage.Substituted(AxisReplacements(index));

  const int64_t work = plan.vectors * plan.bands;
  ChooseThreads(tiles ? NextPowerOfTwo(plan.vectors) * plan.bands : work * plan.planes, plan,
                genes);
  plan.blocks = CeilDiv(work * plan.planes, plan.threads);
  plan.summary = fmt::format("map in {}, {} threads x {} lines x {} elements",
                             tiles ? "tiles" : "strips", plan.threads, plan.lines, plan.vector);
  if (!tiles) return;
  const int64_t most = std::min(plan.threads, NextPowerOfTwo(plan.vectors));
  const int64_t least = std::clamp<int64_t>(plan.threads / NextPowerOfTwo(plan.bands),
                                            std::min<int64_t>(4, most), most);
  plan.across = genes.Number("across", PowersOfTwo(least, most), std::max(8, 32 / plan.vector));
  plan.blocks = plan.planes * CeilDiv(plan.vectors, plan.across) *
                CeilDiv(plan.bands, plan.threads / plan.across);
  plan.summary += fmt::format(", {} threads across", plan.across);
}

// Adjacent threads are adjacent in the output. A transposed input is contiguous the other way, so
// the block may load it with its threads' roles swapped, and hand the patches over.
void ChooseSharedTile(MapPlan& plan, StageGenes& genes) {
  std::set<int> transposed;
  int64_t bytes = 0;
  for (int i = 0; i < std::ssize(plan.patches.patches); ++i) {
    const Stream stream{plan.patches.patches[i].address};
    const int64_t down = std::abs(stream.Stride(kBandVariable));
    if (down == 0 || down >= std::abs(stream.Stride(kColumnVariable))) continue;
    transposed.insert(i);
    bytes += plan.PatchBytes(i, genes.storage, genes.machine) *
             (plan.threads + plan.threads / plan.across);
  }
  if (transposed.empty() || plan.across == plan.threads || bytes > genes.machine.max_shared) return;
  if (genes.Word("staging", {"registers", "shared"}, "registers", Trait::kMemory) == "shared") {
    plan.through_shared = transposed;
    plan.shared_bytes = bytes;
    plan.summary += ", turned in shared memory";
  }
}

}  // namespace

MapForm ChooseMapForm(const Stage& stage, StageGenes& genes) {
  if (stage.shape.size() < 2 || genes.plain) return MapForm::kFlat;
  const std::vector<Stream> streams = FindStreams(stage, genes.storage);
  const int64_t width = stage.shape.back();
  const int64_t trips = LongestLoop(stage);
  const bool broadcast = HasBroadcast(stage);
  if (!broadcast) return MapForm::kFlat;

  std::vector<std::string> forms = {"flat"};
  if (width >= 32) forms.emplace_back("rows");
  // The run-time axis can only be that of the planes.
  const int first_line_axis = stage.frame.grows ? 1 : 0;
  const bool strips = LastAxis(stage) > first_line_axis;
  if (strips) forms.emplace_back("strips");
  std::string preferred = "flat";
  if (width >= 256 && width % FullVector(streams, genes.machine) != 0) preferred = "rows";
  if (strips && trips > 1 && trips <= kMostUnrolledTrips) preferred = "strips";
  if (TransposedAxis(stage, streams).value_or(-1) >= first_line_axis) {
    forms.emplace_back("tiles");
    if (trips == 1) preferred = "tiles";
  }
  const std::string form = genes.Word("form", forms, preferred, Trait::kMemory);
  if (form == "flat") return MapForm::kFlat;
  if (form == "rows") return MapForm::kRows;
  return form == "strips" ? MapForm::kStrips : MapForm::kTiles;
}

Stage AsRows(const Stage& stage) {
  Shape outer = stage.shape;
  outer.back() = 1;
  const Frame frame{ElementCount(outer), stage.shape.back(), true, stage.frame.grows};
  std::vector<Index> index = Unflatten(Index::Variable(kRowVariable, frame.rows), outer);
  index.back() = Index::Variable(kColumnVariable, frame.columns);
  Stage rows = stage.Substituted(AxisReplacements(index));
  rows.frame = frame;
  rows.shape.clear();
  return rows;
}

MapPlan PlanMap(const Stage& stage, MapForm form, StageGenes& genes) {
  MapPlan plan;
  plan.form = form;
  const std::vector<Stream> streams = FindStreams(stage, genes.storage);
  const int64_t full = FullVector(streams, genes.machine);
  if (form == MapForm::kFlat) {
    LayOutFlat(stage, full, plan, genes);
  } else {
    LayOutLines(stage, streams, full, plan, genes);
  }
  PlanPatches(plan.stage.program, plan.stage.roots(), genes.storage, genes.machine.widest_access(),
              nullptr, plan.patches);
  if (form == MapForm::kTiles) ChooseSharedTile(plan, genes);
  plan.fast_math = ChooseFastMath(stage, genes);
  plan.GuardGrowingTensors(genes.storage);
  plan.ChooseHints(true, genes);
  plan.summary += plan.DescribeHints();
  return plan;
}

}  // namespace landrace
