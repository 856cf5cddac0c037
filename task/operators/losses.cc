// Losses and distances. A reduced loss keeps its axes, as every reduction does.

#include "task/operators/compositions.h"

namespace landrace::front {
namespace {

const std::string& ReductionOf(const Call& call) {
  return call.choice("reduction", {"mean", "sum", "none"});
}

Tensor SumOfAll(const Tensor& x) { return Sum(x, AxisRange(0, x.rank())); }

Tensor ReducedLoss(const Call& call, const Tensor& loss) {
  if (ReductionOf(call) == "none") return loss;
  return ReductionOf(call) == "sum" ? SumOfAll(loss) : Mean(loss, AxisRange(0, loss.rank()));
}

// Scores of shape [C], [N, C] or [N, C, ...], and what is asked of them.
struct Classification {
  explicit Classification(const Call& of_call)
      : call(of_call),
        scores(call.input()),
        axis(ResolveAxis(scores.rank() == 1 ? 0 : 1, scores.rank())) {
    if (call.has("weight")) weights = AlongAxis(call.tensor("weight"), scores, axis);
  }

  // Reads the labels, shaped like the scores but for size 1 on the class axis.
  void ReadLabels() {
    const Tensor target = call.tensor("target");
    Shape shape = scores.shape();
    shape.erase(shape.begin() + axis);
    if (!IsInteger(target.dtype()) || target.shape() != shape) {
      Fail("for the scores {} the target must be i32 or i64 with the shape {}, but is {}",
           scores.Describe(), ShapeText(shape), target.Describe());
    }
    const int64_t ignored = call.has("ignore_index") ? call.integer("ignore_index") : -100;
    if (call.has("ignore_index")) call.graph().NoteIndex(target.id, scores.size(axis), ignored);
    labels = Unsqueeze(target, axis);
    counts = Apply(Op::kNotEqual, labels, ignored);
    if (call.has("weight")) {
      label_weights = Gather(Floating(call.tensor("weight")), labels.shape(), {0}, {0}, {labels});
    }
  }

  Tensor Picked() const { return Floating(GatherAlong(scores, axis, labels)); }

  // `loss` is shaped like the labels. The mean is over the weights of those that count.
  Tensor Finish(const Tensor& loss) const {
    const Tensor kept = Where(counts, loss, 0.0);
    if (ReductionOf(call) == "none") return Squeeze(kept, {axis});
    if (ReductionOf(call) == "sum") return SumOfAll(kept);
    return SumOfAll(kept) / SumOfAll(Where(counts, label_weights, 0.0));
  }

  const Call& call;
  Tensor scores;
  int axis;
  Tensor weights = 1.0;
  Tensor labels;
  Tensor counts;
  Tensor label_weights = 1.0;
};

Tensor NllLoss(const Call& call) {
  Classification task(call);
  task.ReadLabels();
  return task.Finish(-task.Picked() * task.label_weights);
}

Tensor SoftCrossEntropy(const Classification& task, double smoothing) {
  Tensor target = task.call.tensor("target");
  if (target.shape() != task.scores.shape()) {
    Fail("a floating target must have the shape of the scores {}, but is {}; labels are i32 or i64",
         task.scores.Describe(), target.Describe());
  }
  if (smoothing > 0) target = target * (1 - smoothing) + Tensor(smoothing) / target.size(task.axis);
  const Tensor loss = -Sum(LogSoftmax(task.scores, task.axis) * target * task.weights, {task.axis});
  return ReductionOf(task.call) == "none" ? Squeeze(loss, {task.axis})
                                          : ReducedLoss(task.call, loss);
}

// The label's score is gathered first, so that nothing of full size follows the reductions.
Tensor CrossEntropy(const Call& call) {
  Classification task(call);
  const double smoothing = call.real("label_smoothing");
  if (!(smoothing >= 0 && smoothing <= 1)) Fail("'label_smoothing' must be from 0 to 1");
  if (IsFloat(call.tensor("target").dtype())) return SoftCrossEntropy(task, smoothing);
  task.ReadLabels();
  const Tensor x = Floating(task.scores);
  const Tensor peak = Reduced(Combiner::kMax, x, {task.axis});
  const Tensor log_sum = LogSumShifted(x, peak, {task.axis});
  const Tensor loss = ((peak - task.Picked()) + log_sum) * task.label_weights;
  if (smoothing == 0) return task.Finish(loss);

  // Scores are summed relative to the label's, so that a large common offset cancels exactly.
  const int64_t classes = x.size(task.axis);
  const Tensor pivot = Where(IsFinite(task.Picked()), task.Picked(), 0.0);
  const Tensor total_weight = call.has("weight") ? Sum(task.weights, {task.axis}) : Tensor(classes);
  const Tensor uniform =
      Sum((pivot - x) * task.weights, {task.axis}) + ((peak - pivot) + log_sum) * total_weight;
  return task.Finish(loss * (1 - smoothing) + uniform * (Tensor(smoothing) / classes));
}

Tensor Residual(const Call& call) { return Floating(call.input()) - call.operand("target"); }

// Quadratic within `width` of zero, and of slope 1 beyond.
Tensor SmoothL1(const Tensor& residual, const Tensor& width) {
  const Tensor size = Abs(residual);
  return Where(Less(size, width), 0.5 * size * size / width, size - 0.5 * width);
}

Tensor KlDivergence(const Call& call) {
  const Tensor x = call.input();
  const Tensor target = call.tensor("target");
  const Tensor loss =
      call.flag("log_target") ? Exp(target) * (target - x) : XLogY(target, target) - target * x;
  if (call.choice("reduction", {"mean", "batchmean", "sum", "none"}) != "batchmean") {
    return ReducedLoss(call, loss);
  }
  return SumOfAll(loss) / (x.rank() > 0 ? x.size(0) : 1);
}

Tensor WeightedLoss(const Call& call, const Tensor& loss) {
  return ReducedLoss(call, call.has("weight") ? loss * call.operand("weight") : loss);
}

Tensor BinaryCrossEntropy(const Call& call) {
  const Tensor p = Floating(call.input());
  const Tensor target = Floating(call.operand("target"));
  return WeightedLoss(call,
                      (target - 1) * Max(Apply(Op::kLog1p, -p), -100) - target * Max(Log(p), -100));
}

Tensor BinaryCrossEntropyOfLogits(const Call& call) {
  const Tensor x = Floating(call.input());
  const Tensor target = Floating(call.operand("target"));
  const Tensor positive = call.has("pos_weight") ? target * call.operand("pos_weight") : target;
  return WeightedLoss(call, positive * Softplus(-x) + (1.0 - target) * Softplus(x));
}

Tensor CosineSimilarity(const Call& call) {
  const std::vector<Tensor> pair = {Floating(call.tensor("x1")), Floating(call.tensor("x2"))};
  const Tensor a = BroadcastTo(pair[0], BroadcastShape(pair));
  const Tensor b = BroadcastTo(pair[1], a.shape());
  const std::vector<int> axes = {call.axis("dim", a.rank())};
  const auto length = [&](const Tensor& x) {
    return Max(VectorNorm(x, 2, axes), call.operand("eps"));
  };
  return Squeeze(Sum(a * b, axes) / (length(a) * length(b)), axes);
}

Tensor Distance(const Call& call, std::string_view from, std::string_view to) {
  const Tensor gap = call.tensor(from) - call.tensor(to) + call.operand("eps");
  return VectorNorm(gap, call.real("p"), {ResolveAxis(-1, gap.rank())});
}

Tensor WithoutLastAxis(const Tensor& x) { return Squeeze(x, {x.rank() - 1}); }

Tensor TripletLoss(const Call& call) {
  Tensor apart = Distance(call, "anchor", "negative");
  if (call.flag("swap")) apart = Min(apart, Distance(call, "positive", "negative"));
  const Tensor loss = Max(call.operand("margin") + Distance(call, "anchor", "positive") - apart, 0);
  return ReductionOf(call) == "none" ? WithoutLastAxis(loss) : ReducedLoss(call, loss);
}

Tensor RankingLoss(const Call& call) {
  const Tensor lead = call.tensor("target") * (call.tensor("input1") - call.tensor("input2"));
  return ReducedLoss(call, Max(call.operand("margin") - lead, 0.0));
}

}  // namespace

std::span<const Function> LossFunctions() {
  using C = const Call&;
  constexpr std::string_view kPlain = "input, target, *, reduction='mean'";
  static constexpr Function kTable[] = {
      {"cross_entropy",
       "input, target, weight=None, *, ignore_index=None, reduction='mean', label_smoothing=0.0",
       CrossEntropy},
      {"nll_loss", "input, target, weight=None, *, ignore_index=None, reduction='mean'", NllLoss},
      {"mse_loss", kPlain, [](C c) { return ReducedLoss(c, Residual(c) * Residual(c)); }},
      {"l1_loss", kPlain, [](C c) { return ReducedLoss(c, Abs(Residual(c))); }},
      {"smooth_l1_loss", "input, target, *, reduction='mean', beta=1.0",
       [](C c) { return ReducedLoss(c, SmoothL1(Residual(c), c.operand("beta"))); }},
      {"huber_loss", "input, target, reduction='mean', delta=1.0",
       [](C c) {
         return ReducedLoss(c, SmoothL1(Residual(c), c.operand("delta")) * c.operand("delta"));
       }},
      {"kl_div", "input, target, *, reduction='mean', log_target=False", KlDivergence},
      {"binary_cross_entropy", "input, target, weight=None, *, reduction='mean'",
       BinaryCrossEntropy},
      {"binary_cross_entropy_with_logits",
       "input, target, weight=None, *, reduction='mean', pos_weight=None",
       BinaryCrossEntropyOfLogits},
      {"soft_margin_loss", kPlain,
       [](C c) { return ReducedLoss(c, Softplus(-Floating(c.input()) * c.operand("target"))); }},
      {"margin_ranking_loss", "input1, input2, target, margin=0, *, reduction='mean'", RankingLoss},
      {"triplet_margin_loss",
       "anchor, positive, negative, margin=1.0, p=2, eps=1e-6, swap=False, *, reduction='mean'",
       TripletLoss},
      {"cosine_similarity", "x1, x2, dim=1, eps=1e-8", CosineSimilarity},
      {"pairwise_distance", "x1, x2, p=2.0, eps=1e-6, keepdim=False",
       [](C c) {
         return c.flag("keepdim") ? Distance(c, "x1", "x2")
                                  : WithoutLastAxis(Distance(c, "x1", "x2"));
       }},
  };
  return kTable;
}

}  // namespace landrace::front
