#include <vector>

#include "bench/ablation/designs.h"
#include "emitters/schedule.h"

namespace landrace {
namespace {

class ScheduleWithoutSums final : public Emitter {
 public:
  explicit ScheduleWithoutSums(const SearchView& view) : schedule_(MakeScheduleEmitter(view)) {}

  std::vector<Arm> Arms() const override { return schedule_->Arms(); }
  Emission Propose(const std::string& arm, Rng& rng) override {
    if (arm == "sum") return std::nullopt;
    return schedule_->Propose(arm, rng);
  }
  bool UsedUp() const override { return schedule_->UsedUp(); }

 private:
  std::unique_ptr<Emitter> schedule_;
};

}  // namespace

std::unique_ptr<Emitter> MakeScheduleWithoutSums(const SearchView& view) {
  return std::make_unique<ScheduleWithoutSums>(view);
}

}  // namespace landrace
