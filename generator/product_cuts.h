// What the partition needs to know about a tiled product.
#pragma once

#include <set>

#include "task/task.h"

namespace landrace {

// The pointwise operators that follow a product, up to the last through which all its uses pass.
struct Epilogue {
  NodeId end = 0;
  bool meets_product = false;  // Another follows, which cannot share its stage.
};

// `products` are all that are tiled.
Epilogue FindEpilogue(const Graph& graph, NodeId product, const std::set<NodeId>& products,
                      const std::set<NodeId>& stored);

// f32; or f16, where the 11 bits of TF32 will do; or bf16, where no output has more.
DType PrecisionOfFactors(const Task& task, NodeId product);

}  // namespace landrace
