// One interface over CUDA and OpenCL: compile, allocate, launch, time.
//
// Statuses: NotFound for a missing library or device, InvalidArgument for a compile error,
// FailedPrecondition for a launch that the device turns down, ResourceExhausted for memory, and
// Aborted for a fault, after which only a new process can use the device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "proto/runner.pb.h"
#include "task/status.h"

namespace landrace {

// Device memory. Like a Module, it must not outlive its Device.
class Buffer {
 public:
  virtual ~Buffer() = default;
};

// Part of a buffer. One that is passed to a kernel starts at a multiple of 4096 bytes.
struct Span {
  const Buffer* buffer = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;
};

// A pointer, or the bytes of a value.
using LaunchArgument = std::variant<Span, std::string>;

template <typename Value>
std::string BytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(Value)};
}

struct KernelResources {
  int registers = 0;  // 0 where the compiler does not say.
  int64_t spill_bytes = 0;
  int64_t static_shared_bytes = 0;
};

// A loaded Binary. Kernels go by the names that its launches gave them.
class Module {
 public:
  virtual ~Module() = default;
  virtual KernelResources Resources(const std::string& kernel) const = 0;
  // The blocks of this launch that one SM holds at once; 0 where the driver does not say.
  virtual int BlocksPerSm(const proto::Launch& /*launch*/) const { return 0; }
  // Queues a kernel. `arguments` stands in for launch.args().
  virtual absl::Status Launch(const proto::Launch& launch,
                              const std::vector<LaunchArgument>& arguments) = 0;
};

// Work runs in the order in which it was queued. One thread at a time may use a device.
class Device {
 public:
  virtual ~Device() = default;

  virtual const proto::Device& info() const = 0;
  virtual int64_t FreeBytes() = 0;
  virtual absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes) = 0;
  virtual absl::StatusOr<std::unique_ptr<Module>> Load(const proto::Binary& binary) = 0;

  // These two only queue their work.
  virtual absl::Status Fill(Span span, uint8_t byte) = 0;
  virtual absl::Status Copy(Span to, Span from) = 0;

  // These wait for all that is queued.
  virtual absl::Status Write(Span to, std::string_view bytes) = 0;
  virtual absl::StatusOr<std::string> Read(Span from) = 0;
  virtual absl::Status Synchronize() = 0;
  // Milliseconds, by the device's clock, for the work that `queue` queues. The device is held back
  // until all of it is queued, so the host's delays do not count.
  virtual absl::StatusOr<double> Time(const std::function<absl::Status()>& queue) = 0;
  // The SMs' clock just after the last timed work; 0 where it cannot be read.
  virtual double LastClockHz() const { return 0; }
};

void AddFact(proto::TargetFacts* facts, const std::string& name, const std::string& value);

}  // namespace landrace
