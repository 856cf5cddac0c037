// The built-in generator: graph + genome -> kernel file. Pure, and safe to call from any thread.
#pragma once

#include <string>
#include <vector>

#include "generator/genome.h"
#include "proto/device.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

struct Generated {
  std::string source;   // A kernel file for the device's target.
  std::string summary;  // The schedule, in one line.
  // Every gene that had a say, in the order in which they were read. Which genes exist, and their
  // values, depend only on the genes before them, so a depth-first walk enumerates the space.
  std::vector<Gene> genes;
  Genome genome;             // The chosen value of each of `genes`; it gives the same source again.
  bool approximate = false;  // As a proto::Kernel's.
};

// Any genome is legal input. A missing gene takes the value that suits the genes before it, and a
// number that is not on offer becomes the nearest that is; so an empty genome gives the best guess,
// and erasing a gene lets it follow the others. A schedule that the device cannot run gives
// FailedPrecondition with the rule's name. `genes_read`, if given, is filled even then.
absl::StatusOr<Generated> Generate(const Task& task, const proto::Device& device,
                                   const Genome& genome, std::vector<Gene>* genes_read = nullptr);

// The plain program: one simple kernel for each operator. It is the anchor of a task's fitness.
Genome PlainGenome(const Task& task, const proto::Device& device);

// Good guesses of different kinds, the likeliest first. Some may be rejected, or coincide.
std::vector<Genome> SeedGenomes(const Task& task, const proto::Device& device);

}  // namespace landrace
