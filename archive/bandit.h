// A bandit over the ways to propose, rewarded by gain per second. Pure.
#pragma once

#include <map>
#include <string>

#include "proto/store.pb.h"

namespace landrace {

// "schedule/step"
std::string ArmName(const std::string& emitter, const std::string& arm);

class Bandit {
 public:
  void Reward(const std::string& arm, double gain, double seconds);

  // What to multiply an arm's usual share by: its recent gain per second over that of all arms.
  // It is 1 without evidence, and bounded, so that no arm starves.
  double Advantage(const std::string& arm) const;

  void Load(const proto::TaskRecord& record);
  void Save(proto::TaskRecord& record) const;

 private:
  std::map<std::string, proto::ArmRecord> arms_;
};

}  // namespace landrace
