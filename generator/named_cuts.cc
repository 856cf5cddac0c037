#include "generator/named_cuts.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "generator/partition.h"
#include "generator/rewrites.h"
#include "generator/task_generator.h"
#include "task/batching.h"

namespace landrace {

Genome DefaultRewrites(const Task& task, const proto::Device& device) {
  constexpr std::array kKinds = {".join",     ".split_terms", ".last_pass",
                                 ".products", ".in_tiles",    ".attention"};
  Genome genome;
  for (const Gene& gene : TaskGenerator(task, device).GenesOf({})) {
    if (std::any_of(kKinds.begin(), kKinds.end(),
                    [&](const char* kind) { return gene.name.ends_with(kind); }))
      genome[gene.name] = gene.values[gene.chosen];
  }
  return genome;
}

CutTask CutAsNamed(const Task& task, const Genome& genome) {
  const auto names = [&](std::string_view kind) {
    return std::any_of(genome.begin(), genome.end(),
                       [&](const auto& gene) { return gene.first.ends_with(kind); });
  };
  // It offers the choices that the genome has made.
  Machine machine{.cpu = !names(".join"),
                  .tiles = names(".split_terms"),
                  .attends = names(".attention"),
                  .tile_shared = names(".in_tiles") || names(".attention") ? 1 << 20 : 0,
                  .sm_count = 1 << 16,
                  .max_shared = 32 << 10};
  GeneReader reader(genome);
  std::optional<Task> changed;
  RunTimeScale scale;
  if (task.run_time == nullptr) {
    changed = RewriteGraph(task, machine, reader);
  } else if (absl::StatusOr<Batched> batched = AsBatched(task); batched.ok()) {
    changed = std::move(batched->task);
    scale = {batched->dim, batched->capacity, batched->tuned, batched->growth};
  }
  machine.cpu = !names(".last_pass");
  machine.tiles = names(".products");
  const Task& made = changed ? *changed : task;
  CutTask cut{.stages = CutIntoStages(made, scale, machine, /*plain=*/false, reader)};
  cut.storage = AssignStorage(made, scale, cut.stages);
  cut.genes = std::move(reader).TakeGenes();
  return cut;
}

}  // namespace landrace
