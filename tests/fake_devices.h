// Descriptions of devices that are not there: enough to generate, resolve and compile for.
#pragma once

#include <cstdint>
#include <string>

#include "proto/device.pb.h"

namespace landrace {

inline proto::Device FakeHopper() {
  proto::Device device;
  device.set_target(proto::TARGET_CUDA);
  device.set_name("a made-up Hopper card");
  device.set_compute_capability(90);
  device.set_sm_count(132);
  device.set_max_threads_per_block(1024);
  device.set_max_shared_per_block(232448);
  device.set_shared_per_sm(233472);
  device.set_max_cluster_size(16);
  device.set_l2_bytes(int64_t{50} << 20);
  device.set_memory_bytes(int64_t{80} << 30);
  device.set_max_allocation_bytes(int64_t{80} << 30);
  return device;
}

// A small OpenCL device, with ceilings.
inline proto::Device FakeDevice(const std::string& name = "fake device") {
  proto::Device device;
  device.set_target(proto::TARGET_OPENCL);
  device.set_name(name);
  device.set_sm_count(8);
  device.set_max_threads_per_block(1024);
  device.set_max_shared_per_block(49152);
  device.set_shared_per_sm(49152);
  device.set_max_cluster_size(1);
  device.set_l2_bytes(int64_t{1} << 25);
  device.set_memory_bytes(int64_t{1} << 32);
  device.set_max_allocation_bytes(int64_t{1} << 31);
  device.mutable_ceilings()->set_copy_bytes_per_second(1e12);
  device.mutable_ceilings()->set_read_bytes_per_second(1e12);
  device.mutable_ceilings()->set_f32_flops_per_second(1e13);
  return device;
}

}  // namespace landrace
