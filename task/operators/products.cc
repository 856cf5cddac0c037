// Matrix products, and attention.

#include <cmath>

#include "task/operators/compositions.h"

namespace landrace::front {

Tensor Contracted(const Call& call, const Tensor& a, const Tensor& b,
                  const std::vector<int>& axes) {
  const std::vector<Tensor> pair = {a, b};
  const DType dtype = CommonType(pair);
  if (dtype == DType::kBool) Fail("it does not take bool values; cast them first, as in f32(x)");
  GraphBuilder& graph = *a.graph;
  const bool allow_tf32 = call.has("allow_tf32") ? call.flag("allow_tf32") : graph.allow_tf32();
  Node node{Contract{axes, allow_tf32 && dtype == DType::kF32}, {dtype, BroadcastShape(pair)}};
  for (const Tensor& x : pair)
    node.operands.push_back(BroadcastTo(Convert(x, dtype), node.type.shape).id);
  for (int axis : axes) node.type.shape[axis] = 1;
  return {graph, graph.Add(std::move(node))};
}

namespace {

// Both are viewed as [batch..., row, column, term].
Tensor MatrixProduct(const Call& call, const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0 || a.shape().back() != b.size(std::max(b.rank() - 2, 0))) {
    Fail("the shapes {} and {} do not make a matrix product", ShapeText(a.shape()),
         ShapeText(b.shape()));
  }
  const DType dtype = CommonType(std::vector{a, b});
  const Tensor left = a.rank() == 1 ? Unsqueeze(Convert(a, dtype), 0) : Convert(a, dtype);
  const Tensor right = b.rank() == 1 ? Unsqueeze(Convert(b, dtype), 0)
                                     : Transpose(Convert(b, dtype), b.rank() - 2, b.rank() - 1);
  const int term = std::max(left.rank(), right.rank());
  std::vector<int> dropped = {term};
  if (a.rank() == 1) dropped.push_back(term - 2);
  if (b.rank() == 1) dropped.push_back(term - 1);
  return Squeeze(Contracted(call, Unsqueeze(left, left.rank() - 1),
                            Unsqueeze(right, right.rank() - 2), {term}),
                 dropped);
}

template <int kLeftRank, int kRightRank>
Tensor ProductOfRanks(const Call& call) {
  const Tensor a = call.input();
  const Tensor b = call.tensor("other");
  if (a.rank() != kLeftRank || b.rank() != kRightRank) {
    Fail("it takes tensors of {} and {} axes, but got {} and {}", kLeftRank, kRightRank,
         a.Describe(), b.Describe());
  }
  return call.name() == "outer" ? Unsqueeze(Widened(a), 1) * b : MatrixProduct(call, a, b);
}

Tensor Linear(const Call& call) {
  const Tensor weight = call.tensor("weight");
  if (weight.rank() != 2)
    Fail("the weight must be [outputs, inputs], but is {}", weight.Describe());
  const Tensor y = MatrixProduct(call, call.input(), Transpose(Widened(weight), 0, 1));
  return call.has("bias") ? y + call.tensor("bias") : y;
}

Tensor AddProduct(const Call& call) {
  const Tensor product =
      MatrixProduct(call, call.tensor("mat1"), call.tensor("mat2")) * call.operand("alpha");
  if (call["beta"].is_number() && call.real("beta") == 0) return product;
  return call.input() * call.operand("beta") + product;
}

Tensor Attention(const Call& call) {
  const Tensor query = Floating(call.tensor("query"));
  const Tensor key = Floating(call.tensor("key"));
  if (call.real("dropout_p") != 0) Fail("a random result cannot be checked; 'dropout_p' must be 0");
  Tensor scores =
      MatrixProduct(call, query, Transpose(key, ResolveAxis(-2, key.rank()), key.rank() - 1));
  scores = scores *
           (call.has("scale") ? call.operand("scale") : Apply(Op::kRsqrt, query.shape().back()));
  const double never = -INFINITY;
  if (call.flag("is_causal")) {
    const std::vector<Index> at = AxisVariables(scores.shape());
    scores =
        Read(scores, scores.shape(), at, never, {at[ResolveAxis(-2, scores.rank())] - at.back()});
  }
  if (!call.has("attn_mask"))
    return MatrixProduct(call, Softmax(scores, scores.rank() - 1), call.tensor("value"));
  const Tensor mask = call.tensor("attn_mask");
  scores = mask.dtype() == DType::kBool ? Where(mask, scores, never) : scores + mask;
  // As in PyTorch, a query that may attend to nothing gives zeros.
  const int axis = scores.rank() - 1;
  const Tensor empty = Equal(Reduced(Combiner::kMax, scores, {axis}), never);
  return MatrixProduct(call, Where(empty, 0.0, Softmax(scores, axis)), call.tensor("value"));
}

}  // namespace

std::span<const Function> ProductFunctions() {
  using C = const Call&;
  constexpr std::string_view kPair = "input, other, *, allow_tf32=None";
  static constexpr Function kTable[] = {
      {"matmul", kPair, [](C c) { return MatrixProduct(c, c.input(), c.tensor("other")); }},
      {"mm", kPair, ProductOfRanks<2, 2>},
      {"bmm", kPair, ProductOfRanks<3, 3>},
      {"mv", kPair, ProductOfRanks<2, 1>},
      {"dot", kPair, ProductOfRanks<1, 1>},
      {"outer", "input, other", ProductOfRanks<1, 1>},
      {"linear", "input, weight, bias=None, *, allow_tf32=None", Linear},
      {"addmm", "input, mat1, mat2, *, beta=1, alpha=1, allow_tf32=None", AddProduct},
      {"scaled_dot_product_attention",
       "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, *, scale=None, "
       "allow_tf32=None",
       Attention},
  };
  return kTable;
}

}  // namespace landrace::front
