// The sizes in a text query, as in "softmax over 400k columns" or "layer norm on [8192, 768]".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/knowledge.pb.h"

namespace landrace {

// Each is 0 unless the text gives it.
struct QuerySizes {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t length = 0;  // Of whichever the operator runs along.
  std::string rest;    // The text without them.

  bool empty() const { return rows == 0 && columns == 0 && length == 0; }
  // The row length that they mean for such a workload, or 0.
  int64_t LengthFor(const proto::WorkloadFacts& situation) const;
  // From 1, for a situation of these sizes, down toward 0.
  double Nearness(const proto::WorkloadFacts& situation) const;
};

QuerySizes ReadQuerySizes(std::string_view text);

}  // namespace landrace
