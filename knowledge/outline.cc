#include "knowledge/outline.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "generator/named_cuts.h"

namespace landrace {
namespace {

constexpr int64_t kWidestAccess = 16;

// How many steps of `variable` pass before the address first jumps.
int64_t RunLength(const Index& address, int variable, int64_t extent) {
  for (const Index::Term& term : address.terms()) {
    if (term.kind == Index::Term::Kind::kVariable) continue;
    if (!term.numerator->Variables().contains(variable)) continue;
    extent = std::min({extent, term.divisor, RunLength(*term.numerator, variable, extent)});
  }
  return extent;
}

void AlignTo(int64_t elements, const Stream& stream, proto::WorkloadFacts& facts) {
  facts.set_alignment(
      static_cast<int>(std::gcd<int64_t>(facts.alignment(), elements * ByteSize(stream.dtype))));
}

void DescribeFoldRows(const Stage& stage, const Stream& stream, proto::WorkloadFacts& facts) {
  const int64_t down = std::abs(stream.Stride(kRowVariable));
  const int64_t along = std::abs(stream.Stride(kColumnVariable));
  facts.set_rows(stage.frame.rows);
  facts.set_row_length(stage.frame.columns);
  facts.set_strided(down != 0 && (along == 0 || down < along));
  const int64_t run = facts.strided()
                          ? RunLength(stream.address, kRowVariable, stage.frame.rows)
                          : RunLength(stream.address, kColumnVariable, stage.frame.columns);
  facts.set_segmented(!facts.strided() && run < stage.frame.columns);
  if (stage.frame.rows > 1) AlignTo(run, stream, facts);
}

void DescribeMapRows(const Stage& stage, const std::vector<Stream>& streams,
                     proto::WorkloadFacts& facts) {
  const int axes = static_cast<int>(stage.shape.size());
  const bool flat = axes < 2 || !facts.broadcasts();
  facts.set_row_length(flat ? stage.frame.columns : stage.shape.back());
  facts.set_rows(stage.frame.columns / facts.row_length());
  if (flat) return;
  for (const Stream& stream : streams) {
    const bool leaps = std::abs(stream.Stride(kFirstAxisVariable + axes - 1)) > 2;
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t stride = std::abs(stream.Stride(kFirstAxisVariable + axis));
      if (stride > 2) AlignTo(stride, stream, facts);
      if (stride == 1 && leaps) facts.set_strided(true);
    }
  }
}

// At most how many elements a load reads, which for a gather or a slice is not its whole tensor.
double ElementsLoaded(const Stage& stage, const Value& load, double trips) {
  const bool per_element = !stage.frame.folds || load.variables.contains(kColumnVariable);
  const auto loop = load.variables.lower_bound(kFirstLoopVariable);
  const bool in_loop = loop != load.variables.end() && *loop < kFirstDataVariable;
  return static_cast<double>(stage.frame.rows) *
         static_cast<double>(per_element ? stage.frame.columns : 1) * (in_loop ? trips : 1);
}

// Also gives the bytes that the stage moves.
int64_t DescribeValues(const Stage& stage, const Storage& storage, StageOutline& outline) {
  proto::WorkloadFacts& facts = outline.facts;
  const std::vector<ValueId> values = stage.program.Reachable(stage.roots());
  double trips = 1;  // As if all loops were nested.
  for (const ValueId id : values) trips *= static_cast<double>(stage.program[id].trips());
  std::map<const Tensor*, double> loaded;  // Elements.
  for (const ValueId id : values) {
    const Value& value = stage.program[id];
    facts.set_window(std::max(facts.window(), value.trips()));
    if (value.kind == Value::Kind::kFold) facts.set_reductions(facts.reductions() + 1);
    if (value.kind == Value::Kind::kScan) facts.set_family("scan");
    if (value.kind != Value::Kind::kLoad) continue;
    loaded[&storage.home(value.node)] += ElementsLoaded(stage, value, trips);
    if (!stage.frame.folds && !value.index.is_constant() &&
        value.index != stage.stores[0].address) {
      facts.set_broadcasts(true);
    }
  }
  int64_t bytes = 0;
  for (const auto& [tensor, elements] : loaded) {
    bytes += static_cast<int64_t>(std::min(elements * ByteSize(tensor->type.dtype),
                                           static_cast<double>(tensor->type.bytes())));
    if (!IsStreamed(stage, *tensor)) continue;
    facts.set_streams(facts.streams() + 1);
    outline.schedule.set_loaded_bytes(outline.schedule.loaded_bytes() +
                                      ByteSize(tensor->type.dtype));
  }
  for (const auto& store : stage.stores) bytes += storage.tensors[store.tensor].type.bytes();
  return bytes;
}

std::string FamilyOf(const Stage& stage, const proto::WorkloadFacts& facts) {
  if (stage.frame.folds) return stage.writes_elements() ? "normalisation" : "reduction";
  if (facts.window() > 1) return "window";
  return facts.strided() ? "transpose" : "elementwise";
}

// Its share is left as a number of bytes.
StageOutline OutlineStage(const Stage& stage, const Storage& storage) {
  StageOutline outline{.label = stage.label};
  proto::WorkloadFacts& facts = outline.facts;
  proto::StageSchedule& schedule = outline.schedule;
  schedule.set_share(static_cast<double>(DescribeValues(stage, storage, outline)));
  std::vector<Stream> streams = FindStreams(stage, storage);
  if (streams.empty()) streams.emplace_back();
  facts.set_alignment(kWidestAccess);
  facts.set_dtype(std::string(DTypeName(streams[0].dtype)));
  if (stage.frame.folds) {
    DescribeFoldRows(stage, streams[0], facts);
  } else {
    DescribeMapRows(stage, streams, facts);
  }
  if (facts.family().empty()) facts.set_family(FamilyOf(stage, facts));

  schedule.set_folds(stage.frame.folds);
  schedule.set_strided(facts.strided());
  schedule.set_row_length(facts.row_length());
  schedule.set_element_bytes(static_cast<int>(kWidestAccess / FullVector(streams, Machine())));
  schedule.set_loaded_bytes(std::max(schedule.loaded_bytes(), schedule.element_bytes()));
  return outline;
}

}  // namespace

std::string GeneKind(const std::string& gene) { return gene.substr(gene.rfind('.') + 1); }

bool IsPlainGenome(const Genome& genome) {
  const auto style = genome.find("program.style");
  return style != genome.end() && style->second == "plain";
}

double WeightOfStage(const proto::StageSchedule& stage) {
  return stage.share() * (stage.folds() ? 3 : 1);
}

const StageOutline& Outline::Main() const {
  return *std::max_element(stages.begin(), stages.end(), [](const auto& a, const auto& b) {
    return WeightOfStage(a.schedule) < WeightOfStage(b.schedule);
  });
}

const StageOutline* Outline::StageOf(const std::string& gene) const {
  if (std::any_of(cuts.begin(), cuts.end(), [&](const Gene& cut) { return cut.name == gene; })) {
    return nullptr;
  }
  const std::string owner = gene.substr(0, gene.rfind('.'));
  for (const StageOutline& stage : stages) {
    if (stage.label == owner) return &stage;
  }
  return nullptr;
}

Outline OutlineOf(const Task& task, const Genome& genome) {
  const CutTask cut = CutAsNamed(task, genome);
  const RunTimeScale& scale = cut.storage.scale;
  Outline outline{.cuts = cut.genes};
  double bytes = 0;
  for (const Stage& stage : cut.stages) {
    bytes += outline.stages.emplace_back(OutlineStage(stage, cut.storage)).schedule.share();
  }
  for (StageOutline& stage : outline.stages) {
    stage.schedule.set_share(stage.schedule.share() / std::max(bytes, 1.0));
    stage.facts.set_rows(std::max<int64_t>(stage.facts.rows() * scale.tuned / scale.capacity, 1));
    for (const auto& [name, value] : genome) {
      if (outline.StageOf(name) == &stage)
        (*stage.schedule.mutable_genes())[GeneKind(name)] = value;
    }
  }
  return outline;
}

}  // namespace landrace
