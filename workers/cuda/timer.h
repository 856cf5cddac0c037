// Times queued work by the GPU's own clock, and reads the SMs' clock rate after it.
#pragma once

#include <functional>
#include <memory>

#include "workers/cuda/driver.h"
#include "workers/device/device.h"

namespace landrace {

class CudaTimer {
 public:
  // `device` must outlive it.
  static absl::StatusOr<std::unique_ptr<CudaTimer>> Create(CudaSession cuda, Device& device);
  explicit CudaTimer(CudaSession cuda) : cuda_(cuda) {}
  CudaTimer(const CudaTimer&) = delete;
  ~CudaTimer();

  absl::StatusOr<double> Time(const std::function<absl::Status()>& queue);
  double last_clock_hz() const { return mailbox_->clock_hz; }

 private:
  // Host memory that the device reads and writes.
  struct Mailbox {
    int open;
    float clock_hz;
  };

  absl::Status Launch(const std::string& kernel);

  CudaSession cuda_;
  std::unique_ptr<Module> module_;
  Mailbox* mailbox_ = nullptr;
  CUdeviceptr mailbox_address_ = 0;
  CUevent start_ = nullptr;
  CUevent end_ = nullptr;
};

}  // namespace landrace
