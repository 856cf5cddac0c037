// What samples that two kernels took in turn say about their speeds. Pure.
#pragma once

#include <vector>

#include "proto/evaluation.pb.h"

namespace landrace {

// A slow rival that takes this many times as long as the kernel needs only so many rounds.
constexpr double kOutclassing = 8;
constexpr int kFewestRounds = 3;

// One sample of the rival, and beside it one or more of the kernel.
struct Round {
  double rival_ms = 0;
  std::vector<double> own_ms;
};

proto::Timing OwnTiming(const std::vector<Round>& rounds);
proto::Timing RivalTiming(const std::vector<Round>& rounds);

// The speed-up is the ratio of the two medians. Its interval is that of the median of the rounds'
// ratios, so a drift that moves both kernels does not widen it.
proto::Comparison Compare(const std::vector<Round>& rounds, bool on_cpu);

// The time to report for a challenger, whose rival holds a place with a time of `record_ms`. It is
// the measured one, unless that beats the record although the rounds do not put the challenger
// ahead. It is then scaled to the record's conditions, with an interval that reaches the record.
proto::Timing ChallengerTiming(const std::vector<Round>& rounds, double record_ms);

}  // namespace landrace
