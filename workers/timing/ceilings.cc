#include "workers/timing/ceilings.h"

#include <algorithm>

#include "workers/oracle/families.h"
#include "workers/timing/sampling.h"

namespace landrace {
namespace {

constexpr std::string_view kCeilingKernelsText =
#include "workers/timing/ceilings.cl.inc"
    ;

constexpr int64_t kMebibyte = int64_t{1} << 20;

// Raises `rate` to `amount` a second, if the work is done that fast.
absl::Status RaiseRate(Device& device, int64_t amount, const std::function<absl::Status()>& work,
                       double& rate) {
  LR_RETURN_IF_ERROR(work());
  std::vector<double> samples(device.info().is_cpu() ? 3 : 9);
  for (double& sample : samples) {
    LR_ASSIGN_OR_RETURN(sample, device.Time(work));
  }
  // Other processes disturb a CPU, and only ever slow it.
  const proto::Timing timing = MedianTiming(samples);
  const double ms = device.info().is_cpu() ? timing.low_ms() : timing.ms();
  rate = std::max(rate, static_cast<double>(amount) / ms * 1e3);
  return absl::OkStatus();
}

int64_t CeilingBufferBytes(Device& device) {
  const proto::Device& info = device.info();
  const int64_t wanted = info.is_cpu()
                             ? std::clamp(4 * info.l2_bytes(), 128 * kMebibyte, 512 * kMebibyte)
                             : 1024 * kMebibyte;
  const int64_t bytes = std::min({wanted, device.FreeBytes() / 4, info.max_allocation_bytes()});
  return std::max(bytes / kMebibyte, int64_t{16}) * kMebibyte;
}

absl::Status MeasureMemory(const OwnKernels& kernels, Span to, Span from,
                           proto::Ceilings& ceilings) {
  Device& device = kernels.device();
  const int64_t vectors = from.bytes / 16;
  // A GPU does best with one short job a thread, or else with a grid that fills it once.
  const auto timed = [&](const char* kernel, int64_t jobs, bool job_a_thread, int64_t bytes,
                         double& rate) {
    const int64_t threads = job_a_thread ? jobs : 2 * kernels.threads();
    return RaiseRate(
        device, bytes,
        [&] {
          return kernels.RunOn(threads, kernel, {to, from, BytesOf(jobs)});
        },
        rate);
  };
  double copy = 0;
  double read = 0;
  LR_RETURN_IF_ERROR(RaiseRate(
      device, 2 * from.bytes, [&] { return device.Copy(to, from); }, copy));
  LR_RETURN_IF_ERROR(timed("copy_four", vectors / 4, false, 2 * from.bytes, copy));
  LR_RETURN_IF_ERROR(timed("read_four", vectors / 4, false, from.bytes, read));
  if (!device.info().is_cpu()) {
    LR_RETURN_IF_ERROR(timed("copy", vectors, true, 2 * from.bytes, copy));
    LR_RETURN_IF_ERROR(timed("copy_four", vectors / 4, true, 2 * from.bytes, copy));
    LR_RETURN_IF_ERROR(timed("read_four", vectors / 4, true, from.bytes, read));
  }
  ceilings.set_copy_bytes_per_second(copy);
  ceilings.set_read_bytes_per_second(read);
  return absl::OkStatus();
}

absl::Status MeasureArithmetic(const OwnKernels& kernels, Span results, proto::Ceilings& ceilings) {
  Device& device = kernels.device();
  const bool cpu = device.info().is_cpu();
  const auto timed = [&](const char* kernel, int lanes, int rounds, double& rate) {
    return RaiseRate(
        device, kernels.threads() * lanes * rounds * 6 * 2,
        [&] { return kernels.Run(kernel, results, rounds, 0.999F, 0.001F); }, rate);
  };
  double f32 = 0;
  double f64 = 0;
  double launches = 0;
  LR_RETURN_IF_ERROR(timed("multiply_add", cpu ? 16 : 1, cpu ? 32768 : 8192, f32));
  LR_RETURN_IF_ERROR(timed("multiply_add_f64", cpu ? 8 : 1, cpu ? 32768 : 2048, f64));
  LR_RETURN_IF_ERROR(RaiseRate(
      device, 1, [&] { return kernels.Run("copy_four", results, results, int64_t{0}); }, launches));
  ceilings.set_f32_flops_per_second(f32);
  ceilings.set_f64_flops_per_second(f64);
  ceilings.set_launch_ms(1e3 / launches);
  return absl::OkStatus();
}

}  // namespace

proto::LaunchPlan CeilingsPlan(const proto::Device& device) {
  return DialectPlan(device, std::string(kCeilingKernelsText),
                     {"copy", "copy_four", "read_four", "multiply_add", "multiply_add_f64"});
}

absl::StatusOr<proto::Ceilings> MeasureCeilings(const OwnKernels& own,
                                                const proto::Binary& binary) {
  Device& device = own.device();
  LR_ASSIGN_OR_RETURN(const OwnKernels kernels, OwnKernels::Load(device, binary));
  const int64_t bytes = CeilingBufferBytes(device);
  LR_ASSIGN_OR_RETURN(const auto source, device.Allocate(bytes));
  LR_ASSIGN_OR_RETURN(const auto destination, device.Allocate(bytes));
  const Span from{source.get(), 0, bytes};
  const Span to{destination.get(), 0, bytes};
  // Constant data draws less power on a GPU, and may run faster than real data does.
  const Filling normal{.dtype = static_cast<int64_t>(DType::kF32), .low = -10, .high = 10};
  LR_RETURN_IF_ERROR(device.info().is_cpu() ? own.Run("sweep", from, bytes / 16, 1.0F)
                                            : own.Run("generate", from, bytes / 4, normal, normal));
  proto::Ceilings ceilings;
  LR_RETURN_IF_ERROR(MeasureMemory(kernels, to, from, ceilings));
  LR_RETURN_IF_ERROR(MeasureArithmetic(kernels, from, ceilings));
  return ceilings;
}

}  // namespace landrace
