// Translates between a kernel file's params and the tuner's points.
#pragma once

#include <optional>
#include <string>

#include "emitters/tuning/space.h"
#include "task/kernels/kernel_params.h"

namespace landrace::tuning {

Space SpaceOf(const KernelParams& declared);

// A param that the kernel leaves out has its default. Nothing if a value is not one of those
// listed.
std::optional<Point> PointOf(const KernelParams& declared, const proto::Kernel& kernel);

// Gives the kernel a value for every param.
void SetParams(const KernelParams& declared, const Point& point, proto::Kernel& kernel);

// "BLOCK=256 UNROLL=4"
std::string ParamsText(const KernelParams& declared, const Point& point);

}  // namespace landrace::tuning
