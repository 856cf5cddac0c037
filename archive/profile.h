// Says where a correct kernel's time goes, from its measurements. Pure.
#pragma once

#include "proto/device.pb.h"
#include "proto/evaluation.pb.h"
#include "task/roofline.h"
#include "task/task.h"

namespace landrace {

class Profiler {
 public:
  // `device` has its ceilings.
  Profiler(const Task& task, proto::Device device);

  // Fills in the rates and the bottleneck of a profile that has its occupancy and any counters.
  void Complete(const proto::Features& features, double ms, proto::Profile& profile) const;
  // The same for a result, with its `too_fast`. One that is not correct stays as it is.
  void Complete(proto::Result& result) const;

 private:
  proto::Device device_;
  Cost cost_;
  double operations_ = 0;  // 0 if they are not known.
  double flops_ceiling_ = 0;
  double least_ms_ = 0;
};

}  // namespace landrace
