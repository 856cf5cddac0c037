// What a prompt says of a device, and the units that it speaks in. Pure.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "task/task.h"

namespace landrace {

std::string DeviceInPrompt(const proto::Device& device);

// The names of the texts with advice for this device and task, the most useful first.
std::vector<std::string> AdviceTextNames(const proto::Device& device, const Task& task);

std::string FenceLanguage(proto::Target target);  // "cuda", "opencl"
std::string BytesInPrompt(int64_t bytes);
std::string TimeInPrompt(double ms);

}  // namespace landrace
