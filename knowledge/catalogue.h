// All insights in a few bytes each: enough to rank them without the records.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "knowledge/edits.h"
#include "knowledge/insights.h"

namespace landrace {

// Many insights share a situation or a technique, so a query is held against each of those once.
struct Catalogue {
  struct Situation {
    uint64_t id = 0;
    proto::WorkloadFacts facts;
    int text = 0;
  };
  struct Technique {
    int subject = 0;
    int text = 0;
  };
  struct DeviceTally {
    int device = 0;
    Tally tally;
  };
  struct Entry {
    uint64_t id = 0;
    int situation = 0;
    int technique = 0;
    int state_text = 0;
    proto::Bottleneck bottleneck = proto::BOTTLENECK_UNSPECIFIED;
    int first_tally = 0;
    int end_tally = 0;
  };

  static absl::StatusOr<Catalogue> Read(const Records& records, const Overlay& overlay);

  std::vector<Entry> entries;
  std::vector<Situation> situations;
  std::unordered_map<uint64_t, int> situation_by_id;
  std::vector<Technique> techniques;
  std::vector<DeviceTally> tallies;
  std::vector<proto::DeviceModel> devices;
  std::vector<std::string> texts;
  std::unordered_map<std::string, std::vector<int>> texts_by_term;
};

}  // namespace landrace
