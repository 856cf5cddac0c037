// Tasks that exercise every schedule, and random genomes for them.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "generator/generator.h"
#include "task/task.h"

namespace landrace {

enum class Inputs {
  kSigned,
  kOffset,     // Around 1000.
  kMasked,     // Runs of -inf, some longer than a row.
  kNonFinite,  // A few NaNs and infinities, and many ties.
};

struct Case {
  std::string name;
  std::string inputs;  // The inside of a YAML flow map.
  std::string compute;
  std::string rest = "outputs: [y]";
  Inputs values = Inputs::kSigned;
  double bound = 0;  // On each element's error, where that of its type is too tight.

  std::string Text() const;
  Task Parse() const;
};

const std::vector<Case>& Cases();
// Each has the run-time dim `n`.
const std::vector<Case>& RunTimeCases();
const Case& CaseNamed(const std::string& name);
// A chain of random operators over prime sizes and sizes of one.
Case RandomCase(std::mt19937_64& random);

// Each gene in turn keeps its preferred value, or takes a random one. The result is never rejected.
Generated RandomProgram(const Task& task, const proto::Device& device, std::mt19937_64& random);

// Descriptions of devices, for generating without one.
proto::Device FakeCudaDevice(int compute_capability);
proto::Device FakeOpenClGpu();

}  // namespace landrace
