// The device memory that a task's kernels run in. It stays from one kernel to the next.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "task/task.h"
#include "workers/device/guarded_buffer.h"
#include "workers/device/loaded_plan.h"

namespace landrace {

class Workspace {
 public:
  Workspace() = default;  // Empty, until one is moved into it.

  static int64_t BytesFor(const Task& task);
  // `device` and `task` must outlive it. Scalar inputs start at the task's values.
  static absl::StatusOr<Workspace> Allocate(Device& device, const Task& task);

  // A tensor input. For one that is updated, this is the copy that kernels never see.
  Span input(size_t position) const { return inputs_[position]->span(); }
  Span output(size_t position) const { return outputs_[position].span(); }
  std::vector<Span> inputs() const;  // With an empty span for a scalar.
  std::vector<Span> outputs() const;
  const Scalar& scalar(size_t position) const { return scalars_[position]; }
  uint8_t poison() const { return poison_; }  // That of the last Prepare.
  void set_scalar(size_t position, const Scalar& value) { scalars_[position] = value; }

  // Makes room for the plan's scratch, poisons that and the outputs, and restores the updated
  // inputs. It allocates only when the scratch outgrows that of earlier plans.
  absl::StatusOr<Bindings> Prepare(const proto::LaunchPlan& plan, uint8_t poison);
  // DataLoss if the plan, which is the one last prepared, wrote outside any tensor.
  absl::Status CheckBands(const proto::LaunchPlan& plan) const;
  absl::Status ReleaseScratch();

 private:
  Workspace(Device& device, const Task& task) : device_(&device), task_(&task) {}
  absl::Status FitScratch(const proto::LaunchPlan& plan);

  Device* device_ = nullptr;
  const Task* task_ = nullptr;
  std::vector<std::optional<GuardedBuffer>> inputs_;  // Empty for a scalar.
  std::vector<Scalar> scalars_;
  std::vector<GuardedBuffer> outputs_;
  std::vector<std::optional<GuardedBuffer>> scratch_;
  uint8_t poison_ = kNanPoison;
};

}  // namespace landrace
