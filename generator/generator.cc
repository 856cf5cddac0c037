// A reading guide. Generate runs these steps, of which the last and storage.h read no gene:
//
//   rewrites.h     changes the graph in ways that keep its value
//   partition.h    cuts the graph into stages, with stage.h and lowering.h inlining each one into a
//                  scalar program (program.h)
//   storage.h      gives what is stored its memory
//   cut_cache.h    runs those three, and keeps what they gave
//   stage_plans.h  deals each stage's elements out to threads, by map_plan.h, fold_plan.h,
//                  attention_plan.h, or the form of a product that tiling.h picks; access.h plans
//                  their loads, and passes.h the order of reductions
//   map_printer.h, fold_printer.h and the other families' printers
//                  write the plan down, in either dialect.h, and decide nothing
#include "generator/generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <utility>
#include <variant>

#include "generator/attention_printer.h"
#include "generator/cut_cache.h"
#include "generator/direct_printer.h"
#include "generator/fold_printer.h"
#include "generator/halo_printer.h"
#include "generator/map_printer.h"
#include "generator/product_printer.h"
#include "generator/stage_plans.h"
#include "generator/task_generator.h"
#include "generator/term_formats.h"
#include "task/batching.h"
#include "task/mistake.h"

namespace landrace {
namespace {

Machine DescribeMachine(const proto::Device& device) {
  const bool shares_tiles = !device.is_cpu() && device.max_threads_per_block() >= 256;
  return {.cuda = device.target() == proto::TARGET_CUDA,
          .cpu = device.is_cpu(),
          .tiles = true,
          .shares_tiles = shares_tiles,
          .attends = device.target() == proto::TARGET_CUDA && device.compute_capability() >= 80,
          .tile_shared = shares_tiles ? device.max_shared_per_block() : 0,
          .compute_capability = device.compute_capability(),
          .sm_count = std::max(1, device.sm_count()),
          .max_threads = std::max(1, device.max_threads_per_block()),
          .max_shared = device.max_shared_per_block(),
          .max_cluster = std::max(1, device.max_cluster_size())};
}

class FileAssembler {
 public:
  FileAssembler(const CutTask& cut, const Machine& machine, Storage storage)
      : cut_(cut),
        machine_(machine),
        dialect_(machine.cuda ? MakeCudaDialect() : MakeOpenClDialect()),
        storage_(std::move(storage)) {}

  // Gives the source and the summary.
  absl::StatusOr<Generated> Run(const std::vector<StagePlan>& plans) {
    for (size_t i = 0; i < plans.size(); ++i) AddStage(cut_.stages[i], plans[i]);
    for (const PrintedKernel& kernel : kernels_) {
      if (kernel.blocks > std::numeric_limits<int32_t>::max()) {
        return absl::FailedPreconditionError(
            fmt::format("too_many_blocks: a launch needs {} blocks, and a device takes 2^31 - 1",
                        kernel.blocks));
      }
    }
    Generated generated{.source = Header() + dialect_->LibraryText()};
    for (const PrintedKernel& kernel : kernels_) {
      generated.source.append(kernel.text).append(&kernel == &kernels_.back() ? "" : "\n");
    }
    generated.summary =
        cut_.plain ? "plain program" : fmt::format("{}", fmt::join(summaries_, "; "));
    return generated;
  }

 private:
  std::string KernelName(const std::string& family, const Stage& stage) {
    std::string name = family + "_";
    for (unsigned char c : stage.label) name += std::isalnum(c) ? static_cast<char>(c) : '_';
    // A split stage adds suffixes, so no name may start another.
    const auto clashes = [&](const std::string& other) {
      return name == other || name.starts_with(other + "_") || other.starts_with(name + "_");
    };
    if (std::any_of(names_.begin(), names_.end(), clashes))
      name.insert(family.size(), std::to_string(names_.size()));
    names_.push_back(name);
    return name;
  }

  std::vector<PrintedKernel> Print(const Stage& stage, const StagePlan& plan) {
    if (const auto* attention = std::get_if<AttentionPlan>(&plan)) {
      return PrintAttention(*attention, KernelName("attend", stage), storage_, *dialect_);
    }
    if (const auto* product = std::get_if<ProductPlan>(&plan)) {
      return PrintProduct(*product, KernelName("product", stage), storage_, *dialect_);
    }
    if (const auto* halo = std::get_if<HaloPlan>(&plan)) {
      return PrintHalo(*halo, KernelName("product", stage), storage_, *dialect_);
    }
    if (const auto* direct = std::get_if<DirectPlan>(&plan)) {
      return PrintDirect(*direct, KernelName("product", stage), storage_, *dialect_);
    }
    const std::string name = KernelName(stage.frame.folds ? "fold" : "map", stage);
    if (const auto* fold = std::get_if<FoldPlan>(&plan)) {
      return PrintFold(*fold, name, storage_, *dialect_);
    }
    return {PrintMap(std::get<MapPlan>(plan), name, storage_, *dialect_)};
  }

  void AddStage(const Stage& stage, const StagePlan& plan) {
    for (PrintedKernel& kernel : Print(stage, plan)) kernels_.push_back(std::move(kernel));
    const std::string summary = std::visit([](const Layout& any) { return any.summary; }, plan);
    summaries_.push_back(cut_.stages.size() > 1 ? stage.label + ": " + summary : summary);
  }

  std::string GridOf(const PrintedKernel& kernel) const {
    if (!kernel.growing_blocks) return std::to_string(kernel.blocks);
    const auto [each, over, times] = *kernel.growing_blocks;
    const std::string& dim = storage_.scale.dim;
    if (each % over == 0) return fmt::format("\"{} * {}\"", dim, each / over * times);
    return fmt::format("\"cdiv({} * {}, {}) * {}\"", dim, each, over, times);
  }

  std::string Header() const {
    std::string text = "/* landrace\nconstants: false\n";
    const std::string& dim = storage_.scale.dim;
    std::string scratch;
    std::set<int> used;
    for (const PrintedKernel& kernel : kernels_)
      used.insert(kernel.tensors.begin(), kernel.tensors.end());
    for (int number : used) {
      const Tensor& tensor = storage_.tensors[number];
      if (tensor.role != Tensor::Role::kScratch) continue;
      scratch += fmt::format(
          "  \"{}\": \"{}\"\n", tensor.name,
          tensor.growth == 0
              ? tensor.type.ToString()
              : fmt::format("{}[{}, {}]", DTypeName(tensor.type.dtype), dim, tensor.growth));
    }
    if (!scratch.empty()) text += "scratch:\n" + scratch;
    std::vector<std::string> zeroed;
    for (const Tensor& tensor : storage_.tensors) {
      if (tensor.zeroed) zeroed.push_back('"' + tensor.name + '"');
    }
    if (!zeroed.empty()) text += fmt::format("zero: [{}]\n", fmt::join(zeroed, ", "));
    text += "launch:\n";
    for (const PrintedKernel& kernel : kernels_) {
      std::vector<std::string> arguments;
      for (int tensor : kernel.tensors)
        arguments.push_back('"' + storage_.tensors[tensor].name + '"');
      if (!kernel.size_argument.empty())
        arguments.push_back(fmt::format("\"{}({})\"", kernel.size_argument, dim));
      text += fmt::format("  - {{kernel: {}, grid: [{}], block: [{}], {}{}args: [{}]}}\n",
                          kernel.name, GridOf(kernel), kernel.threads,
                          machine_.cuda && kernel.shared_bytes > 0
                              ? fmt::format("shared: {}, ", kernel.shared_bytes)
                              : "",
                          kernel.cluster > 1 ? fmt::format("cluster: [{}], ", kernel.cluster) : "",
                          fmt::join(arguments, ", "));
    }
    text += fmt::format("*/\n// Generated by landrace for {}. The schedule:\n",
                        dim.empty() ? "the task's exact sizes"
                                    : fmt::format("{} up to {}, tuned at {}", dim,
                                                  storage_.scale.capacity, storage_.scale.tuned));
    for (const std::string& summary : summaries_) text += "//   " + summary + '\n';
    return text + '\n';
  }

  const CutTask& cut_;
  const Machine& machine_;
  std::unique_ptr<Dialect> dialect_;
  Storage storage_;  // With the scratch that the printers add.
  std::vector<PrintedKernel> kernels_;
  std::vector<std::string> names_;
  std::vector<std::string> summaries_;
};

}  // namespace

struct TaskGenerator::Prepared {
  Machine machine;
  std::optional<Batched> batched;
  absl::Status status;
  std::optional<CutCache> cuts;  // If the status is OK.
};

TaskGenerator::TaskGenerator(const Task& task, const proto::Device& device)
    : prepared_(std::make_unique<Prepared>()) {
  auto& [machine, batched, status, cuts] = *prepared_;
  machine = DescribeMachine(device);
  if (!task.run_time) {
    cuts.emplace(task, RunTimeScale(), machine);
    return;
  }
  // Neither the direct form nor an Attend stage can stop after the slices that there are.
  machine.tiles = machine.shares_tiles;
  machine.attends = false;
  absl::StatusOr<Batched> made = AsBatched(task);
  status = made.status();
  if (!made.ok()) return;
  batched = *std::move(made);
  cuts.emplace(batched->task,
               RunTimeScale{batched->dim, batched->capacity, batched->tuned, batched->growth},
               machine);
}

TaskGenerator::~TaskGenerator() = default;

absl::StatusOr<Generated> TaskGenerator::Generate(const Genome& genome,
                                                  std::vector<Gene>* genes_read,
                                                  const ScheduleFilter& wanted) try {
  LR_RETURN_IF_ERROR(prepared_->status);
  const CutTask& cut = prepared_->cuts->CutFor(genome);
  GeneReader reader(genome);
  auto plans = PlanStages(cut, prepared_->machine, reader);
  std::vector<Gene> genes = std::move(reader).TakeGenes();
  genes.insert(genes.begin(), cut.genes.begin(), cut.genes.end());
  if (genes_read) *genes_read = genes;
  LR_RETURN_IF_ERROR(plans.status());
  if (wanted && !wanted(genes)) return absl::CancelledError("");
  LR_ASSIGN_OR_RETURN(
      Generated generated,
      FileAssembler(cut, prepared_->machine, std::move(plans->storage)).Run(plans->stages));
  generated.genome = GenomeOf(genes);
  generated.approximate = std::ranges::any_of(genes, ChoseApproximateTerms);
  generated.genes = std::move(genes);
  return generated;
} catch (const front::Mistake& mistake) {
  return absl::FailedPreconditionError(std::string("index_too_large: ") + mistake.what());
}

std::vector<Gene> TaskGenerator::GenesOf(const Genome& genome) {
  std::vector<Gene> genes;
  Generate(genome, &genes, [](const std::vector<Gene>&) { return false; }).IgnoreError();
  return genes;
}

absl::StatusOr<Generated> Generate(const Task& task, const proto::Device& device,
                                   const Genome& genome, std::vector<Gene>* genes_read) {
  return TaskGenerator(task, device).Generate(genome, genes_read);
}

Genome PlainGenome(const Task& /*task*/, const proto::Device& /*device*/) {
  return {{kStyleGene, "plain"}};
}

}  // namespace landrace
