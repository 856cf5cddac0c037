#include "workers/cuda/timer.h"

#include <atomic>

#include "workers/cuda/compiler.h"

namespace landrace {
namespace {

constexpr std::string_view kTimerSource = R"(
struct Mailbox { int open; float clock_hz; };

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Holds the stream until the host has queued a whole sample. It gives up after 0.1 s, in case the
// host is itself waiting for the device, as it does when the launch queue is full.
extern "C" __global__ void gate(const volatile Mailbox* mailbox) {
  const unsigned long long start = nanoseconds();
  while (mailbox->open == 0 && nanoseconds() - start < 100000000ull) {}
}

// Counts cycles from one tick of the timer to a later one, as a tick can be a microsecond long.
extern "C" __global__ void read_clock(Mailbox* mailbox) {
  const unsigned long long before = nanoseconds();
  unsigned long long start = before, end = before;
  while (start == before) start = nanoseconds();
  const long long first_cycle = clock64();
  while (end < start + 4000) end = nanoseconds();
  mailbox->clock_hz = 1e9f * float(clock64() - first_cycle) / float(end - start);
})";

proto::Launch OneThreadOf(const std::string& kernel) {
  proto::Launch launch;
  launch.set_kernel(kernel);
  for (int axis = 0; axis < 3; ++axis) {
    launch.add_grid()->set_size(1);
    launch.add_block(1);
  }
  return launch;
}

}  // namespace

absl::StatusOr<std::unique_ptr<CudaTimer>> CudaTimer::Create(CudaSession cuda, Device& device) {
  proto::LaunchPlan plan;
  plan.set_translation_unit(std::string(kTimerSource));
  for (const char* kernel : {"gate", "read_clock"}) *plan.add_launches() = OneThreadOf(kernel);
  LR_ASSIGN_OR_RETURN(const proto::Binary binary,
                      CompileCuda(plan, device.info().compute_capability()));
  auto timer = std::make_unique<CudaTimer>(cuda);
  constexpr std::string_view kAction = "setting up the timer";
  void* mailbox = nullptr;
  LR_RETURN_IF_ERROR(cuda.Check(
      cuda->cuMemHostAlloc(&mailbox, sizeof(Mailbox), CU_MEMHOSTALLOC_DEVICEMAP), kAction));
  timer->mailbox_ = new (mailbox) Mailbox{};
  LR_RETURN_IF_ERROR(
      cuda.Check(cuda->cuMemHostGetDevicePointer(&timer->mailbox_address_, mailbox, 0), kAction));
  LR_RETURN_IF_ERROR(cuda.Check(cuda->cuEventCreate(&timer->start_, CU_EVENT_DEFAULT), kAction));
  LR_RETURN_IF_ERROR(cuda.Check(cuda->cuEventCreate(&timer->end_, CU_EVENT_DEFAULT), kAction));
  LR_ASSIGN_OR_RETURN(timer->module_, device.Load(binary));
  // A kernel's first launch may load it, which would wait for the gate.
  LR_RETURN_IF_ERROR(timer->Launch("read_clock"));
  return timer;
}

CudaTimer::~CudaTimer() {
  module_.reset();
  if (mailbox_ != nullptr) cuda_->cuMemFreeHost(mailbox_);
  if (start_ != nullptr) cuda_->cuEventDestroy(start_);
  if (end_ != nullptr) cuda_->cuEventDestroy(end_);
}

absl::Status CudaTimer::Launch(const std::string& kernel) {
  return module_->Launch(OneThreadOf(kernel), {BytesOf(mailbox_address_)});
}

absl::StatusOr<double> CudaTimer::Time(const std::function<absl::Status()>& queue) {
  std::atomic_ref<int> open(mailbox_->open);
  open = 0;
  absl::Status status = Launch("gate");
  status.Update(cuda_.Check(cuda_->cuEventRecord(start_, cuda_.stream), kRunningOnCuda));
  if (status.ok()) status = queue();
  status.Update(cuda_.Check(cuda_->cuEventRecord(end_, cuda_.stream), kRunningOnCuda));
  status.Update(Launch("read_clock"));
  open = 1;
  status.Update(cuda_.Check(cuda_->cuStreamSynchronize(cuda_.stream), kRunningOnCuda));
  LR_RETURN_IF_ERROR(status);
  // Lines that the work pinned in L2 would outlast the flush. Devices that cannot pin any refuse.
  cuda_->cuCtxResetPersistingL2Cache();
  float ms = 0;
  LR_RETURN_IF_ERROR(cuda_.Check(cuda_->cuEventElapsedTime(&ms, start_, end_), kRunningOnCuda));
  return ms;
}

}  // namespace landrace
