// A reading guide. Generate runs these steps, of which the last and storage.h read no gene:
//
//   rewrites.h     changes the graph in ways that keep its value
//   partition.h    cuts the graph into stages, with stage.h and lowering.h inlining each one into a
//                  scalar program (program.h)
//   storage.h      gives what is stored its memory
//   map_plan.h, fold_plan.h, product_plan.h
//                  deal a stage's elements out to threads; access.h plans their loads, and passes.h
//                  the order of reductions
//   map_printer.h, fold_printer.h, product_printer.h
//                  write the plan down, in either dialect.h, and decide nothing
#include "generator/generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <set>

#include "generator/fold_printer.h"
#include "generator/map_printer.h"
#include "generator/partition.h"
#include "generator/product_printer.h"
#include "generator/rewrites.h"
#include "task/batching.h"

namespace landrace {
namespace {

constexpr const char* kStyleGene = "program.style";

Machine DescribeMachine(const proto::Device& device) {
  return {.cuda = device.target() == proto::TARGET_CUDA,
          .cpu = device.is_cpu(),
          .tiles = !device.is_cpu() && device.max_threads_per_block() >= 256,
          .compute_capability = device.compute_capability(),
          .sm_count = std::max(1, device.sm_count()),
          .max_threads = std::max(1, device.max_threads_per_block()),
          .max_shared = device.max_shared_per_block(),
          .max_cluster = std::max(1, device.max_cluster_size())};
}

class FileAssembler {
 public:
  FileAssembler(const Task& task, const RunTimeScale& scale, const proto::Device& device,
                GeneReader& reader)
      : machine_(DescribeMachine(device)),
        dialect_(machine_.cuda ? MakeCudaDialect() : MakeOpenClDialect()),
        reader_(reader) {
    plain_ = reader.Word(kStyleGene, {"plain", "fused"}, "fused", Trait::kAlgorithm) == "plain";
    if (plain_) reader.Freeze();
    const std::optional<Task> rewritten =
        plain_ || !scale.dim.empty() ? std::nullopt : RewriteGraph(task, machine_, reader);
    stages_ = CutIntoStages(rewritten ? *rewritten : task, scale, machine_, plain_, reader);
    storage_ = AssignStorage(rewritten ? *rewritten : task, scale, stages_);
  }

  absl::StatusOr<Generated> Run() {
    for (const Stage& stage : stages_) LR_RETURN_IF_ERROR(AddStage(stage));
    for (const PrintedKernel& kernel : kernels_) {
      if (kernel.blocks > std::numeric_limits<int32_t>::max()) {
        return absl::FailedPreconditionError("too_many_blocks: a launch has more than 2^31 - 1");
      }
    }
    Generated generated{.source = Header() + dialect_->LibraryText(), .genes = reader_.genes()};
    for (const PrintedKernel& kernel : kernels_) {
      generated.source += kernel.text + (&kernel == &kernels_.back() ? "" : "\n");
    }
    generated.summary = plain_ ? "plain program" : fmt::format("{}", fmt::join(summaries_, "; "));
    for (const Gene& gene : generated.genes) generated.genome[gene.name] = gene.values[gene.chosen];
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

  // Gives the summary.
  absl::StatusOr<std::string> AddKernels(const Stage& stage) {
    StageGenes genes(stage, storage_, machine_, plain_, reader_);
    const auto add = [&](std::vector<PrintedKernel> kernels) {
      for (PrintedKernel& kernel : kernels) kernels_.push_back(std::move(kernel));
    };
    if (const std::optional<ValueId> loop = FindTiledProduct(stage)) {
      LR_ASSIGN_OR_RETURN(const ProductPlan plan, PlanProduct(stage, *loop, genes));
      add(PrintProduct(plan, KernelName("product", stage), storage_, *dialect_));
      return plan.summary;
    }
    const MapForm form = stage.frame.folds ? MapForm::kRows : ChooseMapForm(stage, genes);
    const std::string name = KernelName(stage.frame.folds ? "fold" : "map", stage);
    if (form == MapForm::kRows) {
      LR_ASSIGN_OR_RETURN(const FoldPlan plan,
                          PlanFold(stage.frame.folds ? stage : AsRows(stage), genes));
      add(PrintFold(plan, name, storage_, *dialect_));
      return plan.summary;
    }
    const MapPlan plan = PlanMap(stage, form, genes);
    kernels_.push_back(PrintMap(plan, name, storage_, *dialect_));
    return plan.summary;
  }

  absl::Status AddStage(const Stage& stage) {
    LR_ASSIGN_OR_RETURN(const std::string summary, AddKernels(stage));
    summaries_.push_back(stages_.size() > 1 ? stage.label + ": " + summary : summary);
    return absl::OkStatus();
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
    for (const Tensor& tensor : storage_.tensors) {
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

  Machine machine_;
  std::unique_ptr<Dialect> dialect_;
  GeneReader& reader_;
  bool plain_ = false;
  std::vector<Stage> stages_;
  Storage storage_;
  std::vector<PrintedKernel> kernels_;
  std::vector<std::string> names_;
  std::vector<std::string> summaries_;
};

}  // namespace

absl::StatusOr<Generated> Generate(const Task& task, const proto::Device& device,
                                   const Genome& genome, std::vector<Gene>* genes_read) {
  std::optional<Batched> batched;
  RunTimeScale scale;
  if (task.run_time) {
    LR_ASSIGN_OR_RETURN(batched, AsBatched(task));
    scale = {batched->dim, batched->capacity, batched->tuned, batched->growth};
  }
  GeneReader reader(genome);
  absl::StatusOr<Generated> generated =
      FileAssembler(batched ? batched->task : task, scale, device, reader).Run();
  if (genes_read) *genes_read = reader.genes();
  return generated;
}

Genome PlainGenome(const Task& /*task*/, const proto::Device& /*device*/) {
  return {{kStyleGene, "plain"}};
}

}  // namespace landrace
