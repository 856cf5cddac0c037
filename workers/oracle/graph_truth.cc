// The truth of a task with a graph: the fp64 oracle, and plain f32 evaluations around it.
#include <algorithm>
#include <cmath>

#include "task/interpreter.h"
#include "workers/oracle/sensitivity.h"
#include "workers/oracle/truth.h"

namespace landrace {
namespace {

// The order matters: pushes come first as they mark, and then the cheapest.
std::vector<PlainVariant> PlainVariants(bool any_jumps, bool any_long_sum) {
  std::vector<PlainVariant> variants;
  if (any_jumps) variants = {{.arithmetic = {.push = 1}}, {.arithmetic = {.push = -1}}};
  variants.push_back({.arithmetic = {.narrow = 1}});
  variants.push_back({.arithmetic = {.narrow = 1}, .accumulators = 1});
  // A lone sum's error is one random draw, so several are needed. Jitter would tip steps that no
  // kernel tips; there, only the order varies.
  for (int k = 1; k <= 5; ++k) {
    variants.push_back(
        {.arithmetic = {.narrow = 1, .jitter = any_jumps ? 0 : static_cast<uint64_t>(k) << 40},
         .accumulators = any_jumps ? k + 1 : 1});
  }
  if (!any_long_sum) return variants;
  // An atomic for each block or warp. What nearly equal blocks lose hangs on their size, and what
  // is lost beside a huge one on when that arrives.
  for (const int block : {256, 100, 1000, 32, 45, 256, 32, 45}) {
    const bool backwards = !variants.back().backwards && variants.back().block != 0;
    variants.push_back({.arithmetic = {.narrow = 1}, .block = block, .backwards = backwards});
  }
  return variants;
}

class GraphTruth : public Truth {
 public:
  GraphTruth(const Task& task, Workspace& workspace, std::unique_ptr<Oracle> oracle,
             OwnCompiler compile)
      : task_(task),
        sensitivity_(task),
        workspace_(workspace),
        oracle_(std::move(oracle)),
        compile_(std::move(compile)) {
    const auto has_long_sum = [&](const TaskOutput& output) {
      return sensitivity_.longest_sum(output.node) > kLongestPlainRun;
    };
    variants_ = PlainVariants(sensitivity_.any_jumps(),
                              std::any_of(task.outputs.begin(), task.outputs.end(), has_long_sum));
  }

  absl::StatusOr<std::vector<std::string>> Vet(const std::vector<InputFamily>&,
                                               const InputMaker&) override {
    return std::vector<std::string>();
  }

  OutputTraits Traits(size_t output) const override {
    const TaskOutput& declared = task_.outputs[output];
    const std::optional<NodeId> choice = sensitivity_.ComputedChoice(declared.node);
    return {.judged_type = choice ? task_.graph[task_.graph[*choice].operands[0]].type.dtype
                                  : declared.type.dtype,
            .after_tf32 = sensitivity_.after_tf32(declared.node),
            .exact = sensitivity_.exact(declared.node),
            .longest_sum = sensitivity_.longest_sum(declared.node),
            .free_slope = FreeSlope(declared)};
  }

  absl::Status Evaluate(const std::string&) override {
    std::vector<LaunchArgument> inputs;
    for (size_t k = 0; k < task_.inputs.size(); ++k) {
      const DType dtype = task_.inputs[k].type.dtype;
      if (!task_.inputs[k].value) {
        inputs.emplace_back(workspace_.input(k));
        continue;
      }
      // Through the type's own bytes, so that it is the value that kernels get.
      const HostTensor held = Decode({.dtype = dtype}, ScalarBytes(dtype, workspace_.scalar(k)));
      inputs.emplace_back(IsFloat(dtype) ? BytesOf(held.reals[0]) : BytesOf(held.integers[0]));
    }
    return oracle_->Evaluate(std::move(inputs));
  }

  absl::Status Erase() override { return oracle_->Erase(); }
  Oracle& oracle() override { return *oracle_; }
  bool Overflowed(size_t) const override { return false; }

  size_t variants() const override { return variants_.size(); }
  size_t marking_variants() const override { return sensitivity_.any_jumps() ? 2 : 0; }
  absl::StatusOr<std::vector<Errors>> MeasureVariant(size_t number) override {
    return Measure(variants_[number]);
  }

  absl::StatusOr<Leeway> FindLeeway(size_t output, const InputFamily& family,
                                    const Mismatch& mismatch) override {
    Leeway leeway;
    if (!IsFloat(task_.outputs[output].type.dtype)) return leeway;
    if (family.pattern == Pattern::kNormal && family.scale < 1 && Uses(Op::kExpm1, Op::kLog1p))
      leeway.advice = "near 0, exp(x) - 1 and log(1 + x) lose digits that expm1 and log1p keep";
    if (!std::isfinite(mismatch.errors.error_norm)) return leeway;
    if (Uses(Op::kTanh, Op::kErf)) LR_RETURN_IF_ERROR(AllowForRoughFunctions(output, leeway));
    if (mismatch.errors.l2() <= mismatch.bounds.l2)
      LR_RETURN_IF_ERROR(AllowForHalvedFactors(output, leeway));
    return leeway;
  }

  // At an offset, TF32 rounds each weight once for all rows, so the variants show one draw of
  // its error. Where a near tie decides a softmax, another draw may give quite another result.
  absl::StatusOr<bool> MayTip(size_t output, const InputFamily& family,
                              const Errors& own) override {
    constexpr uint64_t kDraws = 4;
    if (!IsAtAnOffset(family) || !Traits(output).after_tf32 || sensitivity_.any_jumps() ||
        !std::isfinite(own.error_norm)) {
      return false;
    }
    for (uint64_t draw = 1; draw <= kDraws; ++draw) {
      LR_ASSIGN_OR_RETURN(const std::vector<Errors> shaken,
                          Measure({.arithmetic = {.narrow = 1, .shake = draw << 40}}));
      if (IsAsFarOff(shaken[output], own)) return true;
    }
    return false;
  }

  std::vector<PlainVariant> RoundingVariants(size_t output) const override {
    const auto half_type = static_cast<int64_t>(task_.outputs[output].type.dtype);
    std::vector<PlainVariant> variants = {{.arithmetic = {.narrow = 1}, .accumulators = 1}};
    for (NodeId id = 0; id <= task_.outputs[output].node; ++id) {
      if (sensitivity_.may_be_halved(id))
        variants.push_back({.arithmetic = {.halved = id, .half_type = half_type}});
    }
    return variants;
  }

  absl::StatusOr<std::vector<Errors>> Measure(const PlainVariant& variant) override {
    auto errors = oracle_->MeasurePlain(variant, compile_);
    if (!absl::IsResourceExhausted(errors.status())) return errors;
    LR_RETURN_IF_ERROR(workspace_.ReleaseScratch());
    return oracle_->MeasurePlain(variant, compile_);
  }

 private:
  absl::Status AllowForRoughFunctions(size_t output, Leeway& leeway) {
    LR_ASSIGN_OR_RETURN(const std::vector<Errors> rough,
                        Measure({.arithmetic = {.narrow = 1, .rough = 1}}));
    const double norm = rough[output].error_norm;
    if (norm > 0)
      leeway.unseen.push_back({rough[output], "tanh and erf may be a few last places off"});
    if (std::isfinite(norm) && 16 * norm > rough[output].expected_norm)
      leeway.noise_norm = 4 * norm;
    return absl::OkStatus();
  }

  // Tensor cores take a computed factor, such as an attention's weights, in the output's 16 bits.
  // That shows in the rare element whose terms cancel, so it does not widen the L2 bound.
  absl::Status AllowForHalvedFactors(size_t output, Leeway& leeway) {
    const TaskOutput& declared = task_.outputs[output];
    if (!IsHalfWidth(declared.type.dtype)) return absl::OkStatus();
    const auto half_type = static_cast<int64_t>(declared.type.dtype);
    for (const NodeId factor : sensitivity_.ComputedFactors(declared.node)) {
      LR_ASSIGN_OR_RETURN(
          std::vector<Errors> errors,
          Measure({.arithmetic = {.narrow = 1, .halved = factor, .half_type = half_type}}));
      errors[output].error_norm = 0;
      leeway.unseen.push_back({errors[output], "a product's computed factor may have 16 bits"});
    }
    return absl::OkStatus();
  }

  bool Uses(Op one, Op other) const {
    return std::any_of(task_.graph.begin(), task_.graph.end(), [&](const Node& node) {
      const auto* map = node.as<Map>();
      return map != nullptr && (map->op == one || map->op == other);
    });
  }

  std::optional<double> FreeSlope(const TaskOutput& output) const {
    if (!IsHalfWidth(output.type.dtype) || sensitivity_.after_tf32(output.node) ||
        task_.tolerance.l2 || task_.tolerance.element) {
      return std::nullopt;
    }
    // Tensor cores truncate as they accumulate.
    const double slope =
        2e-5 + 0x1p-27 * static_cast<double>(sensitivity_.longest_contraction(output.node));
    if (!sensitivity_.after_transcendental(output.node)) return slope;
    return std::max(slope, output.type.dtype == DType::kBF16 ? 0x1p-9 : 0x1p-10);
  }

  const Task& task_;
  Sensitivity sensitivity_;
  Workspace& workspace_;
  std::unique_ptr<Oracle> oracle_;
  OwnCompiler compile_;
  std::vector<PlainVariant> variants_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Truth>> MakeGraphTruth(const Task& task, const OwnKernels& shared,
                                                      Workspace& workspace,
                                                      const TruthSource& source) {
  LR_ASSIGN_OR_RETURN(auto oracle,
                      Oracle::Create(task, shared, workspace.outputs(), source.oracle));
  return std::make_unique<GraphTruth>(task, workspace, std::move(oracle), source.compile);
}

}  // namespace landrace
