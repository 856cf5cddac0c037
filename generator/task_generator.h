// The generator for one task and device, for those who ask it for many genomes.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "generator/generator.h"

namespace landrace {

// Asked of a schedule's genes before its text is printed, which is most of the work.
using ScheduleFilter = std::function<bool(const std::vector<Gene>&)>;

// For one thread at a time. What it was asked before changes its speed, and never its answers.
class TaskGenerator {
 public:
  // The task outlives it.
  TaskGenerator(const Task& task, const proto::Device& device);
  ~TaskGenerator();

  // As the function of generator.h, but Cancelled if `wanted` is given and says no.
  absl::StatusOr<Generated> Generate(const Genome& genome, std::vector<Gene>* genes_read = nullptr,
                                     const ScheduleFilter& wanted = nullptr);
  // What Generate would read, whether or not the schedule can run.
  std::vector<Gene> GenesOf(const Genome& genome);

 private:
  struct Prepared;
  std::unique_ptr<Prepared> prepared_;
};

}  // namespace landrace
