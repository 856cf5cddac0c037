// Insights as a prompt takes them: a line each.
#pragma once

#include <string>
#include <vector>

#include "proto/evaluation.pb.h"

namespace landrace {

struct Tip {
  std::string id;    // For Proposal.advice, as in "insight:00c0ffee00c0ffee".
  std::string text;  // The technique, when it applies, and its measured gain or loss.
  bool pitfall = false;
  proto::Bottleneck bottleneck = proto::BOTTLENECK_UNSPECIFIED;
  std::string subject;  // Equal for alternatives to one another.
  double score = 0;
};

// At most `count`, one for each subject: the best first, and then up to a third that are pitfalls.
// Those from kernels with this bottleneck count most. It takes microseconds.
std::vector<Tip> TopTips(const std::vector<Tip>& tips, proto::Bottleneck bottleneck, int count);

}  // namespace landrace
