#include "generator/access.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace landrace {
namespace {

constexpr int64_t kMostPatchElements = 192;
constexpr int kMostAccessElements = 16;

// An address, as what is the same for the whole thread plus terms that vary within it.
struct Separated {
  Index base;
  std::vector<Index::Term> local;
};

std::optional<Separated> Separate(const Program& program, const Index& address,
                                  const VariableSet& unrolled) {
  Separated parts{address.constant(), {}};
  for (const Index::Term& term : address.terms()) {
    const Index atom = Index::Atom(term);
    const VariableSet direct = atom.Variables();
    if (std::includes(unrolled.begin(), unrolled.end(), direct.begin(), direct.end())) {
      parts.local.push_back(term);
      continue;
    }
    const VariableSet all = program.VariablesOf(atom);
    if (Intersect(all, unrolled) || all.lower_bound(kFirstLoopVariable) != all.end()) {
      return std::nullopt;
    }
    parts.base = parts.base + atom * term.coefficient;
  }
  return parts;
}

// One side of the box. The first has stride 1.
struct Side {
  int64_t stride = 1;
  int64_t count = 1;
  Index offset;
};

// Terms whose positions overlap or abut share a side, so that each element is loaded once.
std::vector<Side> FindSides(Separated& parts) {
  std::sort(parts.local.begin(), parts.local.end(), [](const Index::Term& a, const Index::Term& b) {
    return std::abs(a.coefficient) < std::abs(b.coefficient);
  });
  std::vector<Side> sides(1);
  for (const Index::Term& term : parts.local) {
    const int64_t stride = std::abs(term.coefficient);
    const Index atom = Index::Atom(term);
    const Index rising = term.coefficient > 0 ? atom - term.min : term.max - atom;
    parts.base = parts.base + term.coefficient * (term.coefficient > 0 ? term.min : term.max);
    // A gap of one element is cheaper to load than to skip.
    const int64_t reach = sides.back().count + (sides.size() == 1 ? 1 : 0);
    if (stride % sides.back().stride != 0 || stride / sides.back().stride > reach) {
      sides.push_back({stride, 1, 0});
    }
    Side& side = sides.back();
    side.offset = side.offset + rising * (stride / side.stride);
    side.count += (term.max - term.min) * (stride / side.stride);
  }
  return sides;
}

// The widest access at which every run of the box starts equally far past an aligned address.
int PatchWidth(const Index& base, const std::vector<Side>& sides, int most) {
  int width = most;
  const auto aligned = [&] {
    return width <= sides[0].count + 1 && width < 2 * sides[0].count &&
           (base % width).is_constant() &&
           std::all_of(sides.begin() + 1, sides.end(),
                       [&](const Side& side) { return side.stride % width == 0; });
  };
  while (width > 1 && !aligned()) width /= 2;
  return width;
}

std::optional<std::pair<Patch, Index>> PlanPatch(const Program& program, const Value& load,
                                                 const Storage& storage, int widest,
                                                 const PatchOptions& options) {
  const VariableSet& unrolled = options.unrolled;
  if (!options.gathers && IsGathered(load.index, load.mask)) return std::nullopt;
  std::optional<Separated> parts = Separate(program, load.index, unrolled);
  if (!parts) return std::nullopt;
  std::vector<Side> sides = FindSides(*parts);
  const TensorType& type = storage.home(load.node).type;

  Patch patch{.tensor = storage.homes.at(load.node)};
  const int most = std::min(kMostAccessElements, widest / ByteSize(type.dtype));
  patch.width = PatchWidth(parts->base, sides, most);
  const auto fitting =
      static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(most, sides[0].count)));
  patch.unaligned = options.unaligned && patch.width < fitting;
  if (patch.unaligned) patch.width = fitting;
  const int64_t lead = patch.unaligned ? 0 : (parts->base % patch.width).constant();
  sides[0].offset = sides[0].offset + lead;
  sides[0].count = CeilDiv(sides[0].count + lead, patch.width) * patch.width;

  Shape box;
  std::vector<Index> offsets;
  for (const Side& side : sides) {
    box.insert(box.begin(), side.count);
    offsets.insert(offsets.begin(), side.offset);
  }
  if (ElementCount(box) > kMostPatchElements) return std::nullopt;
  patch.chunks = ElementCount(box) / patch.width;
  const std::vector<Index> place =
      Unflatten(Index::Variable(kChunkVariable, patch.chunks) * patch.width, box);
  patch.address = parts->base - lead;
  for (size_t i = 0; i < sides.size(); ++i) {
    patch.address = patch.address + place[sides.size() - 1 - i] * sides[i].stride;
  }
  patch.may_overhang =
      patch.address.min() < 0 || patch.address.max() + patch.width > type.elements();

  VariableSet varies = program.VariablesOf(patch.address);
  for (const Index& condition : load.mask) {
    // A condition that varies within the thread is relaxed to "for some element".
    const std::optional<Separated> split = Separate(program, condition, unrolled);
    if (!split) continue;
    patch.mask.push_back(split->base + (condition - split->base).max());
    varies.merge(program.VariablesOf(split->base));
  }
  patch.mask = SimplifyMask(std::move(patch.mask));
  patch.per_step = varies.contains(kColumnVariable);
  return std::pair(std::move(patch), Flatten(offsets, box));
}

int64_t Magnitude(const Index& index) {
  int64_t sum = std::abs(index.constant());
  int64_t inner = 0;
  for (const Index::Term& term : index.terms()) {
    sum += std::abs(term.coefficient) * term.max;
    if (term.numerator) inner = std::max(inner, Magnitude(*term.numerator));
  }
  return std::max(sum, inner);
}

}  // namespace

bool IsUnrolled(const Program& program, const Value& loop) {
  if (loop.loops.empty() || loop.trips() > kMostUnrolledTrips) return false;
  VariableSet counters;
  for (const auto& counter : loop.loops) counters.insert(counter.first);
  const auto is_inside = [&](ValueId id) { return Intersect(program[id].variables, counters); };
  return std::ranges::none_of(program.Reachable({loop.operands[0]}, is_inside), [&](ValueId id) {
    return is_inside(id) && program[id].trips() > kMostUnrolledTrips;
  });
}

std::vector<int> PlanPatches(const Program& program, const std::vector<ValueId>& roots,
                             const Storage& storage, int widest,
                             const std::function<bool(ValueId)>& skip, Patches& into,
                             const PatchOptions& options) {
  PatchOptions within = options;
  std::set<int> numbers;
  // Users are visited before their operands, so a loop is met before the loads within it.
  program.Reachable(roots, [&](ValueId id) {
    if (skip && skip(id)) return false;
    const Value& value = program[id];
    if (IsUnrolled(program, value)) {
      for (const auto& loop : value.loops) within.unrolled.insert(loop.first);
    }
    if (value.kind != Value::Kind::kLoad) return true;
    auto planned = PlanPatch(program, value, storage, widest, within);
    if (!planned) return true;
    auto known = std::find(into.patches.begin(), into.patches.end(), planned->first);
    if (known == into.patches.end()) known = into.patches.insert(known, planned->first);
    const int number = static_cast<int>(known - into.patches.begin());
    into.reads[id] = {number, planned->second};
    numbers.insert(number);
    return false;
  });
  return {numbers.rbegin(), numbers.rend()};
}

bool IsGathered(const Index& address, const std::vector<Index>& mask) {
  VariableSet variables = address.Variables();
  for (const Index& condition : mask) variables.merge(condition.Variables());
  return variables.lower_bound(kFirstDataVariable) != variables.end();
}

int StoreWidth(const Index& address, DType dtype, int vector, int widest) {
  const Index first = address - Index::Variable(kElementVariable, vector);
  if (first.Variables().contains(kElementVariable)) return 1;
  int width = std::min(vector, widest / ByteSize(dtype));
  while (width > 1 && first % width != 0) width /= 2;
  return width * ByteSize(dtype) >= 4 ? width : 1;
}

int64_t LargestIndex(const Stage& stage) {
  int64_t largest = std::max(stage.frame.rows, stage.frame.columns);
  for (ValueId id = 0; id < stage.program.size(); ++id) {
    largest = std::max(largest, Magnitude(stage.program[id].index));
    for (const Index& condition : stage.program[id].mask) {
      largest = std::max(largest, Magnitude(condition));
    }
  }
  for (const StageStore& store : stage.stores)
    largest = std::max(largest, Magnitude(store.address));
  return largest;
}

}  // namespace landrace
