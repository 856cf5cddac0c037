#include "knowledge/recipes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "archive/content_hash.h"
#include "generator/generator.h"
#include "generator/named_cuts.h"
#include "knowledge/measures.h"
#include "knowledge/outline.h"
#include "task/kernels/kernel_params.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

// Nothing unless the task offers the same cuts in the same order.
std::optional<Genome> SameCuts(const proto::Recipe& recipe, Fit fit, const Task& task,
                               Genome genome) {
  for (int i = 0; i < recipe.cuts_size(); ++i) {
    const std::vector<Gene> cuts = OutlineOf(task, genome).cuts;
    if (i >= std::ssize(cuts)) return std::nullopt;
    const std::string prefix = GeneKind(cuts[i].name) + "=";
    if (!recipe.cuts(i).starts_with(prefix)) return std::nullopt;
    if (prefix == "split_terms=" && fit != Fit::kWhole) continue;
    genome[cuts[i].name] = recipe.cuts(i).substr(prefix.size());
  }
  if (std::ssize(OutlineOf(task, genome).cuts) != recipe.cuts_size()) return std::nullopt;
  return genome;
}

// Of other cuts, only this carries over: that a reduction had a launch of its own.
Genome FitCuts(const proto::Recipe& recipe, Fit fit, const Task& task,
               const proto::Device& device) {
  Genome genome = DefaultRewrites(task, device);
  if (std::optional<Genome> same = SameCuts(recipe, fit, task, genome)) return *std::move(same);
  if (std::count(recipe.cuts().begin(), recipe.cuts().end(), "boundary=store") == 0) return genome;
  const std::vector<Gene> cuts = OutlineOf(task, genome).cuts;
  const auto last = std::find_if(cuts.rbegin(), cuts.rend(),
                                 [](const Gene& cut) { return GeneKind(cut.name) == "boundary"; });
  if (last != cuts.rend()) genome[last->name] = "store";
  return genome;
}

double Doublings(double a, double b) {
  return std::abs(std::log2((std::abs(a) + 0.5) / (std::abs(b) + 0.5)));
}

// Those of a tiled product or an attention. A gene with only one value is not listed, so any of
// these may be missing.
constexpr std::array<const char*, 4> kTileKinds = {"tiling", "engine", "tile_rows", "tile_columns"};

// `genes` has the stage's. Tiles mean the same however the operands lie.
bool HasLikeGenes(const StageOutline& stage, const Genome& genes,
                  const proto::StageSchedule& other) {
  bool tiled = false;
  bool other_tiled = false;
  for (const char* kind : kTileKinds) {
    tiled |= genes.contains(stage.label + "." + kind);
    other_tiled |= other.genes().contains(kind);
  }
  if (tiled || other_tiled) return tiled && other_tiled;
  return other.folds() == stage.schedule.folds() && other.strided() == stage.schedule.strided();
}

// The recipe's stage that is most like this one, or null.
const proto::StageSchedule* ModelFor(const StageOutline& outline, const Genome& genes,
                                     const proto::Recipe& recipe) {
  const proto::StageSchedule& stage = outline.schedule;
  const proto::StageSchedule* model = nullptr;
  double nearest = std::numeric_limits<double>::infinity();
  for (const proto::StageSchedule& other : recipe.stages()) {
    if (!HasLikeGenes(outline, genes, other) ||
        (other.share() < kMinorStageShare) != (stage.share() < kMinorStageShare)) {
      continue;
    }
    const double distance = Doublings(static_cast<double>(other.row_length()),
                                      static_cast<double>(stage.row_length())) +
                            4 * std::abs(other.share() - stage.share());
    if (distance < nearest) {
      nearest = distance;
      model = &other;
    }
  }
  return model;
}

// Nothing leaves the gene to the generator. In `stage`, it has the generator's guess.
std::optional<std::string> FittedValue(const proto::StageSchedule& model,
                                       const proto::StageSchedule& stage, const std::string& kind,
                                       Fit fit) {
  // Terms that were guessed otherwise were for other types, or another precision.
  if (kind == "terms" && model.genes().contains(kind)) {
    const auto& guessed = model.guesses().contains(kind) ? model.guesses() : model.genes();
    if (guessed.at(kind) != stage.genes().at(kind)) return std::nullopt;
  }
  if (fit == Fit::kRelative) return RelativeValue(model, stage, kind);
  if (fit == Fit::kScaled) return ScaledValue(model, stage, kind);
  return model.genes().contains(kind) ? std::optional(model.genes().at(kind)) : std::nullopt;
}

// Settles one gene after another, as the generator may not offer the value that is asked for, and
// what the later genes should be depends on the one that it takes.
void FitStage(const proto::StageSchedule& model, StageOutline stage, Fit fit, const Task& task,
              const proto::Device& device, Genome& genome) {
  const std::string prefix = stage.label + ".";
  for (bool changed = true; changed;) {
    changed = false;
    std::vector<Gene> genes;
    Generate(task, device, genome, &genes).IgnoreError();
    stage.schedule.clear_genes();
    for (const Gene& gene : genes) {
      if (!gene.name.starts_with(prefix)) continue;
      const std::string kind = GeneKind(gene.name);
      const std::string& chosen = gene.values[gene.chosen];
      (*stage.schedule.mutable_genes())[kind] = chosen;
      if (genome.contains(gene.name)) continue;
      genome[gene.name] = FittedValue(model, stage.schedule, kind, fit).value_or(chosen);
      changed = genome[gene.name] != chosen;
      if (changed) break;
    }
  }
}

// The generator's choice for each gene in which the genome departs from it.
Genome GuessesBehind(const Genome& genome, const Task& task, const proto::Device& device) {
  Genome guesses;
  Genome departures;
  while (true) {
    std::vector<Gene> genes;
    Generate(task, device, departures, &genes).IgnoreError();
    const auto next = std::find_if(genes.begin(), genes.end(), [&](const Gene& gene) {
      return !guesses.contains(gene.name) && genome.contains(gene.name) &&
             genome.at(gene.name) != gene.values[gene.chosen];
    });
    if (next == genes.end()) return guesses;
    guesses[next->name] = next->values[next->chosen];
    departures[next->name] = genome.at(next->name);
  }
}

// Its values, nearest to `wanted` first.
std::vector<int64_t> ValuesNear(const KernelParam& param, int64_t wanted) {
  std::vector<int64_t> values = param.values;
  const auto distance = [&](int64_t value) {
    return value == wanted ? -1
                           : Doublings(static_cast<double>(value), static_cast<double>(wanted));
  };
  std::stable_sort(values.begin(), values.end(),
                   [&](int64_t a, int64_t b) { return distance(a) < distance(b); });
  return values;
}

// Constants stay, as a check could miss a file's own epsilon; but for a size, as a mean divides by.
proto::Node WithoutSizes(proto::Node node, const Task& task) {
  for (proto::Extent& extent : *node.mutable_type()->mutable_shape()) extent.Clear();
  node.clear_name();
  if (node.has_view()) node.mutable_view()->Clear();
  if (!node.has_constant()) return node;
  const proto::Scalar& value = node.constant().value();
  const double number = value.has_real() ? value.real() : static_cast<double>(value.integer());
  for (const auto& [name, size] : task.dims) {
    if (size > 2 && number == static_cast<double>(size)) node.mutable_constant()->Clear();
  }
  return node;
}

}  // namespace

uint64_t SignatureOf(const Task& task, proto::Target target) {
  std::string text = fmt::format("{} {}", static_cast<int>(target), fmt::join(task.options, " "));
  // With no dim to tell it the sizes, a file can only have them written into it.
  const auto tensor = [&](const std::string& name, const TensorType& type) {
    text += fmt::format(" {} {} {} {}", name, DTypeName(type.dtype), type.shape.size(),
                        task.dims.empty() ? type.elements() : 0);
  };
  for (const auto& [name, size] : task.dims) text += " " + name;
  for (const TaskInput& input : task.inputs) tensor(input.name, input.type);
  for (const TaskOutput& output : task.outputs) tensor(output.name, output.type);
  for (const proto::KernelFile& reference : task.references) text += reference.file().text();
  if (task.run_time != nullptr) text += " at run time " + task.run_time->name();
  const proto::Task wire = task.has_graph() ? ToProto(task) : proto::Task();
  for (const proto::Node& node : wire.graph()) text += WithoutSizes(node, task).SerializeAsString();
  return ContentHash(text);
}

proto::Recipe RecipeOf(const Task& task, const proto::Device& device, const Genome& genome) {
  const Outline outline = OutlineOf(task, genome);
  proto::Recipe recipe;
  const Genome guesses = GuessesBehind(genome, task, device);
  for (const StageOutline& stage : outline.stages) {
    proto::StageSchedule& schedule = *recipe.add_stages() = stage.schedule;
    for (const auto& [name, guess] : guesses) {
      if (outline.StageOf(name) == &stage) (*schedule.mutable_guesses())[GeneKind(name)] = guess;
    }
  }
  for (const Gene& cut : outline.cuts) {
    recipe.add_cuts(GeneKind(cut.name) + "=" + cut.values[cut.chosen]);
  }
  return recipe;
}

std::optional<Genome> FitSchedule(const proto::Recipe& recipe, Fit fit, const Task& task,
                                  const proto::Device& device) {
  if (!task.has_graph() || recipe.stages().empty()) return std::nullopt;
  Genome genome = FitCuts(recipe, fit, task, device);
  const absl::StatusOr<Generated> guess = Generate(task, device, genome);
  const Genome guessed = guess.ok() ? guess->genome : Genome();
  bool fitted = false;
  for (const StageOutline& stage : OutlineOf(task, genome).stages) {
    const proto::StageSchedule* model = ModelFor(stage, guessed, recipe);
    if (model == nullptr) continue;
    FitStage(*model, stage, fit, task, device, genome);
    fitted |= stage.schedule.share() >= kMinorStageShare;
  }
  return fitted ? std::optional(genome) : std::nullopt;
}

std::optional<proto::Kernel> FitParams(const proto::Recipe& recipe, proto::Kernel kernel,
                                       const Task& task, const proto::Device& device) {
  const absl::StatusOr<KernelParams> space = ReadKernelParams(kernel, task, device);
  if (!space.ok()) return std::nullopt;
  std::vector<std::vector<int64_t>> ranked;
  std::vector<int64_t> values;
  size_t shared = 0;
  for (const KernelParam& param : space->params) {
    const auto known = recipe.params().find(param.name);
    shared += known != recipe.params().end() ? 1 : 0;
    ranked.push_back(
        ValuesNear(param, known != recipe.params().end() ? known->second : param.values[0]));
    values.push_back(ranked.back()[0]);
  }
  if (shared == 0 || 2 * shared < std::max<size_t>(values.size(), recipe.params().size())) {
    return std::nullopt;
  }
  if (!space->allows(values)) {
    // The new sizes break a rule. Walk from the defaults toward the recipe, as far as is allowed.
    for (size_t i = 0; i < values.size(); ++i) values[i] = space->params[i].values[0];
    for (size_t step = 0; step < 2 * values.size(); ++step) {
      const size_t i = step % values.size();
      std::vector<int64_t> moved = values;
      if (std::any_of(ranked[i].begin(), ranked[i].end(), [&](int64_t value) {
            moved[i] = value;
            return space->allows(moved);
          })) {
        values = moved;
      }
    }
    if (!space->allows(values)) return std::nullopt;
  }
  kernel.clear_params();
  for (size_t i = 0; i < values.size(); ++i) {
    (*kernel.mutable_params())[space->params[i].name] = values[i];
  }
  return kernel;
}

}  // namespace landrace
