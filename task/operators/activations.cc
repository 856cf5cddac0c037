// Activations, in PyTorch's own formulas wherever those cannot overflow.

#include <cmath>
#include <numbers>

#include "task/operators/compositions.h"

namespace landrace::front {

Tensor Sigmoid(const Tensor& x) { return 1.0 / (1.0 + Exp(-Floating(x))); }

Tensor Softplus(const Tensor& x) { return Max(x, 0.0) + Apply(Op::kLog1p, Exp(-Abs(x))); }

namespace {

Tensor Activated(const Call& call) { return Floating(call.operand("input")); }

Tensor Relu6(const Tensor& x) { return Min(Max(x, 0), 6); }

Tensor Elu(const Tensor& x, const Tensor& alpha, const Tensor& width) {
  return Where(Less(0, x), x, alpha * Apply(Op::kExpm1, Min(x, 0) / width));
}

Tensor Gelu(const Call& call) {
  const Tensor x = Activated(call);
  if (call.choice("approximate", {"none", "tanh"}) == "none") {
    return 0.5 * x * (1.0 + Apply(Op::kErf, x * std::sqrt(0.5)));
  }
  const Tensor inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * (x * x * x));
  return 0.5 * x * (1.0 + Apply(Op::kTanh, inner));
}

Tensor ScaledSoftplus(const Call& call) {
  const Tensor x = Activated(call);
  const Tensor beta = call.operand("beta");
  return Where(Less(call.operand("threshold"), x * beta), x, Softplus(x * beta) / beta);
}

Tensor Leaky(const Tensor& x, const Tensor& slope) { return Where(Less(0, x), x, x * slope); }

Tensor Prelu(const Call& call) {
  const Tensor x = call.input();
  const Tensor weight = call.tensor("weight");
  const bool shared = ElementCount(weight.shape()) == 1;
  return Leaky(x, shared ? Reshape(weight, {}) : AlongAxis(weight, x, ResolveAxis(1, x.rank())));
}

Tensor Glu(const Call& call) {
  const Tensor x = call.input();
  const int axis = call.axis("dim", x.rank());
  if (x.size(axis) % 2 != 0) Fail("axis {} of {} has an odd size", axis, x.Describe());
  const int64_t half = x.size(axis) / 2;
  return Slice(x, axis, 0, half) * Sigmoid(Slice(x, axis, half, half));
}

Tensor Threshold(const Call& call) {
  const Tensor x = call.operand("input");
  return Where(Apply(Op::kLessEqual, x, call.operand("threshold")), call.operand("value"), x);
}

Tensor Hardshrink(const Call& call) {
  const Tensor x = Activated(call);
  return Where(Apply(Op::kLessEqual, Abs(x), call.operand("lambd")), 0.0, x);
}

Tensor Softshrink(const Call& call) {
  const Tensor x = Activated(call);
  return x - Min(Max(x, -call.operand("lambd")), call.operand("lambd"));
}

Tensor Dropout(const Call& call) {
  if (call.flag("training") && call.real("p") != 0) {
    Fail(
        "a random result cannot be checked; pass training=False, or multiply by a mask that is an "
        "input");
  }
  return call.input();
}

}  // namespace

std::span<const Function> ActivationFunctions() {
  using C = const Call&;
  static constexpr Function kTable[] = {
      {"relu", "input", [](C c) { return Max(c.operand("input"), 0); }},
      {"relu6", "input", [](C c) { return Relu6(c.operand("input")); }},
      {"leaky_relu", "input, negative_slope=0.01",
       [](C c) { return Leaky(Activated(c), c.operand("negative_slope")); }},
      {"prelu", "input, weight", Prelu},
      {"elu", "input, alpha=1.0", [](C c) { return Elu(Activated(c), c.operand("alpha"), 1); }},
      {"celu", "input, alpha=1.0",
       [](C c) { return Elu(Activated(c), c.operand("alpha"), c.operand("alpha")); }},
      {"selu", "input",
       [](C c) { return 1.0507009873554805 * Elu(Activated(c), 1.6732632423543772, 1); }},
      {"gelu", "input, approximate='none'", Gelu},
      {"sigmoid", "input", [](C c) { return Sigmoid(Activated(c)); }},
      {"logsigmoid", "input", [](C c) { return -Softplus(-Activated(c)); }},
      {"silu", "input", [](C c) { return Activated(c) / (1.0 + Exp(-Activated(c))); }},
      {"mish", "input",
       [](C c) { return Activated(c) * Apply(Op::kTanh, Softplus(Activated(c))); }},
      {"softplus", "input, beta=1.0, threshold=20.0", ScaledSoftplus},
      {"softsign", "input", [](C c) { return Activated(c) / (1.0 + Abs(Activated(c))); }},
      {"hardtanh", "input, min_val=-1.0, max_val=1.0",
       [](C c) { return Min(Max(Activated(c), c.operand("min_val")), c.operand("max_val")); }},
      {"hardsigmoid", "input", [](C c) { return Relu6(Activated(c) + 3) / 6; }},
      {"hardswish", "input", [](C c) { return Activated(c) * Relu6(Activated(c) + 3) / 6; }},
      {"hardshrink", "input, lambd=0.5", Hardshrink},
      {"softshrink", "input, lambd=0.5", Softshrink},
      {"tanhshrink", "input", [](C c) { return Activated(c) - Apply(Op::kTanh, Activated(c)); }},
      {"threshold", "input, threshold, value", Threshold},
      {"glu", "input, dim=-1", Glu},
      {"dropout", "input, p=0.5, training=True", Dropout},
  };
  return kTable;
}

}  // namespace landrace::front
