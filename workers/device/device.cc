#include "workers/device/device.h"

namespace landrace {

void AddFact(proto::TargetFacts* facts, const std::string& name, const std::string& value) {
  if (facts == nullptr) return;
  proto::TargetFacts::Fact* fact = facts->add_facts();
  fact->set_name(name);
  fact->set_value(value);
}

}  // namespace landrace
