// A device and a module that pass every call on, for tests that change or watch a few of them.
#pragma once

#include "workers/device/device.h"

namespace landrace {

class ForwardingModule : public Module {
 public:
  explicit ForwardingModule(std::unique_ptr<Module> real) : real_(std::move(real)) {}
  KernelResources Resources(const std::string& kernel) const override {
    return real_->Resources(kernel);
  }
  int BlocksPerSm(const proto::Launch& launch) const override { return real_->BlocksPerSm(launch); }
  absl::Status Launch(const proto::Launch& launch,
                      const std::vector<LaunchArgument>& arguments) override {
    return real_->Launch(launch, arguments);
  }

 private:
  std::unique_ptr<Module> real_;
};

class ForwardingDevice : public Device {
 public:
  explicit ForwardingDevice(Device& real) : real_(real) {}
  const proto::Device& info() const override { return real_.info(); }
  int64_t FreeBytes() override { return real_.FreeBytes(); }
  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes) override {
    return real_.Allocate(bytes);
  }
  absl::StatusOr<std::unique_ptr<Module>> Load(const proto::Binary& binary) override {
    return real_.Load(binary);
  }
  absl::Status Fill(Span span, uint8_t byte) override { return real_.Fill(span, byte); }
  absl::Status Copy(Span to, Span from) override { return real_.Copy(to, from); }
  absl::Status Write(Span to, std::string_view bytes) override { return real_.Write(to, bytes); }
  absl::StatusOr<std::string> Read(Span from) override { return real_.Read(from); }
  absl::Status Synchronize() override { return real_.Synchronize(); }
  absl::StatusOr<double> Time(const std::function<absl::Status()>& queue) override {
    return real_.Time(queue);
  }

 private:
  Device& real_;
};

}  // namespace landrace
