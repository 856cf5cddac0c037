// What a gene's value means whatever the sizes: 256 lanes on a row of 64 KB are 256 bytes a thread.
#pragma once

#include <optional>
#include <string>

#include "proto/knowledge.pb.h"

namespace landrace {

struct Measure {
  std::string name;  // The gene's own, where its value already means the same at any size.
  double amount = 0;
};

// A gene's number, and at least 1. One that the stage lacks had one value on offer, which is nearly
// always 1.
double CountIn(const proto::StageSchedule& stage, const std::string& kind);

// Of the gene `kind` at `value`, among the stage's other genes. Only those that the generator reads
// before it have a say. Nothing for a value that is not a number.
std::optional<Measure> MeasureOf(const proto::StageSchedule& stage, const std::string& kind,
                                 const std::string& value);

// The value of `kind` that does for the stage `to` what its value does for `from`. The generator
// then takes the nearest that it offers. Nothing if `from` has no such gene.
std::optional<std::string> ScaledValue(const proto::StageSchedule& from,
                                       const proto::StageSchedule& to, const std::string& kind);

// The same, for a value that is to the one in `to` as that of `from` is to the generator's guess.
// Nothing if `from` kept to the guess.
std::optional<std::string> RelativeValue(const proto::StageSchedule& from,
                                         const proto::StageSchedule& to, const std::string& kind);

}  // namespace landrace
