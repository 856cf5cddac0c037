// Holds generated programs against the interpreter. LANDRACE_TEST_ROUNDS sets how many random
// genomes each case gets, and LANDRACE_TEST_SEED which ones.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "proto/kernel.pb.h"
#include "tests/generator/cases.h"

namespace landrace {

int Setting(const char* name, int otherwise);
std::mt19937_64 RandomFor(const std::string& name);
proto::Kernel AsKernel(const Generated& generated, proto::Target target);

// `floor` is added to the scale of errors, for graphs whose results may cancel to nothing.
void ExpectAgreement(const Case& example, const Task& task, proto::Target target,
                     const std::vector<Generated>& programs, double floor = 0);

}  // namespace landrace
