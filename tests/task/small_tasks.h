// Short ways to write a task in a test.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>

#include "task/files/task_file.h"

namespace landrace {

// `inputs` is the inside of a YAML flow map, and `compute` is on line 4 of the file.
inline std::string TaskText(const std::string& inputs, const std::string& compute,
                            const std::string& rest = "outputs: [y]") {
  return fmt::format("dims: {{rows: 6, cols: 10}}\ninputs: {{{}}}\ncompute: |\n  {}\n{}\n", inputs,
                     compute, rest);
}

inline Task MustParse(const std::string& text, const DimOverrides& overrides = {}) {
  const absl::StatusOr<Task> task = ParseTask(text, "t.yaml", overrides);
  if (!task.ok()) throw std::runtime_error(task.status().ToString());
  return *task;
}

inline Task SmallTask(const std::string& inputs, const std::string& compute) {
  return MustParse(TaskText(inputs, compute));
}

// Uses every key of the format and every kind of node.
inline constexpr const char* kRichTask = R"(format: 1
name: rich task, größe
dims: {rows: 6, cols: 2 * rows + 1}
inputs:
  x: bf16[rows, cols]
  residual: {type: "f32[rows, cols]", range: [-2, 2.5], special: -.inf}
  labels: {type: "i32[rows]", range: [0, cols - 1], special: -100}
  eps: {type: f32, value: 1e-5}
compute: |
  residual += roll(x, 3, 1) * arange(cols)
  scores = cumsum(residual, -1) @ pad(x[1:], (0, 0, 4, 4)).T + eps
  loss = cross_entropy(scores, labels, reduction='none')
  a, b = chunk(x.T.reshape(2, -1), 2)
  y = bf16(cat([a, max_pool1d(b, 3, 2, 1)], 1))
outputs: {loss: "f32[rows]", y: bf16}
updates: [residual]
precision: tf32
tolerance: {l2: 1e-3}
cache: warm
notes: |
  - [keep, f(a, b)]: as it is
)";

}  // namespace landrace
