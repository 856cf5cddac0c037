#include "generator/schedule.h"

#include <algorithm>
#include <utility>

#include "generator/access.h"

#include "generator/fused_functions.h"

namespace landrace {

int64_t Stream::Stride(int variable) const {
  const auto at = [&](int64_t value) {
    return address.Substitute([&](int id, const Index&) { return id == variable ? value : 0; })
        .constant();
  };
  return at(1) - at(0);
}

bool IsStreamed(const Stage& stage, const Tensor& tensor) {
  return tensor.type.elements() > stage.frame.rows * stage.frame.columns / 4;
}

std::vector<Stream> FindStreams(const Stage& stage, const Storage& storage) {
  std::vector<std::pair<const Tensor*, Stream>> accesses;
  for (ValueId id : stage.program.Reachable(stage.roots())) {
    const Value& value = stage.program[id];
    if (value.kind != Value::Kind::kLoad) continue;
    const Tensor& tensor = storage.home(value.node);
    accesses.push_back({&tensor, {value.index, tensor.type.dtype}});
  }
  for (const StageStore& store : stage.stores) {
    const Tensor& tensor = storage.tensors[store.tensor];
    if (!store.per_row) accesses.push_back({&tensor, {store.address, tensor.type.dtype}});
  }
  std::stable_sort(accesses.begin(), accesses.end(), [](const auto& a, const auto& b) {
    return a.first->type.bytes() > b.first->type.bytes();
  });
  std::vector<Stream> streams;
  for (const auto& [tensor, stream] : accesses) {
    if (streams.empty() || IsStreamed(stage, *tensor)) streams.push_back(stream);
  }
  return streams;
}

int64_t FullVector(const std::vector<Stream>& streams, const Machine& machine) {
  int narrowest = 8;
  // Sixteen bools would make the wider tensors beside them stride badly.
  for (const Stream& stream : streams) {
    narrowest = std::min(narrowest, std::max(2, ByteSize(stream.dtype)));
  }
  return std::min(16, machine.widest_access() / narrowest);
}

bool ChooseFastMath(const Stage& stage, StageGenes& genes) {
  bool gains = false;
  const Program& program = stage.program;
  const std::vector<ValueId> values = program.Reachable(stage.roots());
  std::vector<bool> approximate(program.size());
  for (ValueId id : values) {
    const Value& value = program[id];
    for (ValueId operand : value.operands)
      approximate[id] = approximate[id] || approximate[operand];
    // A last-place error ahead of a step function would be a whole step after it.
    const bool steps = value.is(Op::kFloor) || value.is(Op::kCeil) || value.is(Op::kTrunc) ||
                       value.is(Op::kRound) || value.is(Op::kFmod) ||
                       (value.kind == Value::Kind::kOperation && !IsFloat(value.type));
    if (steps && approximate[id]) return false;
    const bool per_element = stage.frame.folds ? value.variables.contains(kColumnVariable) : true;
    if (value.type == DType::kF32 && per_element &&
        (value.is(Op::kExp) || value.is(Op::kDiv) || FindFusedFunction(program, id))) {
      gains = approximate[id] = true;
    }
  }
  return gains && genes.machine.cuda &&
         genes.Word("math", {"precise", "fast"}, genes.plain ? "precise" : "fast") == "fast";
}

CacheHint ChooseLoadHint(bool wide, StageGenes& genes) {
  if (!genes.machine.cuda) return CacheHint::kCached;
  std::vector<std::string> values = {"cached", "streaming"};
  if (wide && genes.machine.compute_capability >= 80) values.emplace_back("prefetching");
  const std::string hint = genes.Word("loads", values, "cached");
  if (hint == "cached") return CacheHint::kCached;
  return hint == "streaming" ? CacheHint::kStreaming : CacheHint::kPrefetching;
}

CacheHint ChooseStoreHint(const Stage& stage, int vector, StageGenes& genes) {
  const bool vector_stores =
      std::any_of(stage.stores.begin(), stage.stores.end(), [&](const StageStore& store) {
        return !store.per_row &&
               StoreWidth(store.address, genes.storage.tensors[store.tensor].type.dtype, vector,
                          genes.machine.widest_access()) > 1;
      });
  return genes.machine.cuda && vector_stores &&
                 genes.Word("stores", {"cached", "streaming"}, "cached") == "streaming"
             ? CacheHint::kStreaming
             : CacheHint::kCached;
}

bool NeedsWideIndices(const Stage& stage) {
  // The margin is for threads past the end, whose numbers are computed before they are tested.
  return LargestIndex(stage) >= (int64_t{1} << 31) - (int64_t{1} << 27);
}

}  // namespace landrace
