// Device memory between two bands of a known byte, which show a write past either end.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "workers/device/device.h"

namespace landrace {

// Outputs and scratch are filled with one of these before a run. The first is NaN in every floating
// type, and the others huge finite values, which a maximum or a minimum does not swallow.
constexpr uint8_t kNanPoison = 0xff;
constexpr uint8_t kHugePoison = 0x7b;
constexpr uint8_t kHugeNegativePoison = 0xfb;

class GuardedBuffer {
 public:
  static constexpr int64_t kBandBytes = int64_t{32} * 1024;

  // Bands should differ between tensors, or a copy that runs off the end would leave no trace.
  static absl::StatusOr<GuardedBuffer> Allocate(Device& device, int64_t bytes, uint8_t band);
  // A band for the k-th tensor that kernels write. Inputs take kNanPoison.
  static uint8_t BandFor(size_t k) { return 0xa1 + k % 64; }

  Span span() const { return {buffer_.get(), kBandBytes, bytes_}; }
  int64_t capacity() const { return capacity_; }
  // Moves the upper band; `bytes` is at most the capacity.
  absl::Status Resize(int64_t bytes);
  // DataLoss, which names the tensor and the place, if a band was written to.
  absl::Status CheckBands(const std::string& name) const;

 private:
  GuardedBuffer(Device& device, std::unique_ptr<Buffer> buffer, int64_t capacity, uint8_t band)
      : device_(&device), buffer_(std::move(buffer)), capacity_(capacity), band_(band) {}

  Device* device_;
  std::unique_ptr<Buffer> buffer_;
  int64_t capacity_;
  int64_t bytes_ = -1;
  uint8_t band_;
};

}  // namespace landrace
