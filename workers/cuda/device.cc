#include "workers/cuda/device.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "task/device_fit.h"
#include "workers/cuda/compiler.h"
#include "workers/cuda/driver.h"
#include "workers/cuda/timer.h"

namespace landrace {
namespace {

class CudaBuffer : public Buffer {
 public:
  CudaBuffer(CudaSession cuda, CUdeviceptr address) : cuda_(cuda), address_(address) {}
  ~CudaBuffer() override { cuda_->cuMemFree(address_); }

  static CUdeviceptr Address(Span span) {
    return static_cast<const CudaBuffer*>(span.buffer)->address_ + span.offset;
  }

 private:
  CudaSession cuda_;
  CUdeviceptr address_;
};

class CudaModule : public Module {
 public:
  CudaModule(CudaSession cuda, CUmodule module) : cuda_(cuda), module_(module) {}
  ~CudaModule() override {
    cuda_->cuStreamSynchronize(cuda_.stream);
    cuda_->cuModuleUnload(module_);
  }

  absl::Status Find(const std::string& kernel, const std::string& symbol) {
    return cuda_.Check(
        cuda_->cuModuleGetFunction(&functions_[kernel].handle, module_, symbol.c_str()),
        fmt::format("loading `{}`", kernel));
  }

  KernelResources Resources(const std::string& kernel) const override {
    CUfunction function = functions_.at(kernel).handle;
    return {.registers = Attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS),
            .spill_bytes = Attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
            .static_shared_bytes = Attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)};
  }

  int BlocksPerSm(const proto::Launch& launch) const override {
    Function& function = functions_.at(launch.kernel());
    int blocks = 0;
    if (!OptIn(launch, function).ok()) return 0;
    cuda_->cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &blocks, function.handle, launch.block(0) * launch.block(1) * launch.block(2),
        launch.shared_bytes());
    return blocks;
  }

  absl::Status Launch(const proto::Launch& launch,
                      const std::vector<LaunchArgument>& arguments) override {
    Function& function = functions_.at(launch.kernel());
    LR_RETURN_IF_ERROR(OptIn(launch, function));
    std::vector<std::string> values;
    std::vector<void*> pointers;
    values.reserve(arguments.size());
    for (const LaunchArgument& argument : arguments) {
      const Span* span = std::get_if<Span>(&argument);
      values.push_back(span != nullptr ? BytesOf(CudaBuffer::Address(*span))
                                       : std::get<std::string>(argument));
      pointers.push_back(values.back().data());
    }
    std::vector<CUlaunchAttribute> attributes = LaunchAttributes(launch);
    CUlaunchConfig config{};
    config.gridDimX = launch.grid(0).size();
    config.gridDimY = launch.grid(1).size();
    config.gridDimZ = launch.grid(2).size();
    config.blockDimX = launch.block(0);
    config.blockDimY = launch.block(1);
    config.blockDimZ = launch.block(2);
    config.sharedMemBytes = launch.shared_bytes();
    config.hStream = cuda_.stream;
    config.attrs = attributes.data();
    config.numAttrs = attributes.size();
    const CUresult result =
        cuda_->cuLaunchKernelEx(&config, function.handle, pointers.data(), nullptr);
    if (result == CUDA_SUCCESS) return absl::OkStatus();
    return cuda_.Check(
        result, fmt::format("launching `{}` with {} threads a block (its code allows {})",
                            launch.kernel(), launch.block(0) * launch.block(1) * launch.block(2),
                            Attribute(function.handle, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)));
  }

 private:
  struct Function {
    CUfunction handle = nullptr;
    int64_t shared_bytes = 0;  // Opted in to so far.
    bool large_clusters = false;
  };

  static int ClusterSize(const proto::Launch& launch) {
    return launch.cluster().empty() ? 1 : launch.cluster(0) * launch.cluster(1) * launch.cluster(2);
  }

  static std::vector<CUlaunchAttribute> LaunchAttributes(const proto::Launch& launch) {
    std::vector<CUlaunchAttribute> attributes;
    if (ClusterSize(launch) > 1) {
      CUlaunchAttribute& cluster = attributes.emplace_back();
      cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      cluster.value.clusterDim.x = launch.cluster(0);
      cluster.value.clusterDim.y = launch.cluster(1);
      cluster.value.clusterDim.z = launch.cluster(2);
    }
    if (launch.cooperative()) {
      CUlaunchAttribute& cooperative = attributes.emplace_back();
      cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
      cooperative.value.cooperative = 1;
    }
    return attributes;
  }

  int Attribute(CUfunction function, CUfunction_attribute attribute) const {
    int value = 0;
    cuda_->cuFuncGetAttribute(&value, attribute, function);
    return value;
  }

  absl::Status OptIn(const proto::Launch& launch, Function& function) const {
    if (launch.shared_bytes() > function.shared_bytes) {
      LR_RETURN_IF_ERROR(cuda_.Check(
          cuda_->cuFuncSetAttribute(function.handle,
                                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    static_cast<int>(launch.shared_bytes())),
          fmt::format("giving `{}` {} bytes of dynamic shared memory beside its {} static",
                      launch.kernel(), launch.shared_bytes(),
                      Attribute(function.handle, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES))));
      function.shared_bytes = launch.shared_bytes();
    }
    if (ClusterSize(launch) > 8 && !function.large_clusters) {
      LR_RETURN_IF_ERROR(cuda_.Check(
          cuda_->cuFuncSetAttribute(function.handle,
                                    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
          fmt::format("allowing `{}` clusters of {}", launch.kernel(), ClusterSize(launch))));
      function.large_clusters = true;
    }
    return absl::OkStatus();
  }

  CudaSession cuda_;
  CUmodule module_;
  mutable std::map<std::string, Function> functions_;  // Opting in changes no result.
};

class CudaDevice : public Device {
 public:
  CudaDevice(CudaSession cuda, proto::Device info) : cuda_(cuda), info_(std::move(info)) {}
  ~CudaDevice() override {
    timer_.reset();
    cuda_->cuStreamDestroy(cuda_.stream);
  }

  const proto::Device& info() const override { return info_; }

  int64_t FreeBytes() override {
    size_t free = 0;
    size_t total = 0;
    cuda_->cuMemGetInfo(&free, &total);
    return static_cast<int64_t>(free);
  }

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes) override {
    CUdeviceptr address = 0;
    const CUresult result = cuda_->cuMemAlloc(&address, bytes);
    if (result == CUDA_SUCCESS) return std::make_unique<CudaBuffer>(cuda_, address);
    return cuda_.Check(result, fmt::format("allocating {} with {} free", FormatBytes(bytes),
                                           FormatBytes(FreeBytes())));
  }

  absl::StatusOr<std::unique_ptr<Module>> Load(const proto::Binary& binary) override {
    CUmodule handle = nullptr;
    LR_RETURN_IF_ERROR(
        cuda_.Check(cuda_->cuModuleLoadData(&handle, binary.code().data()), "loading the code"));
    auto module = std::make_unique<CudaModule>(cuda_, handle);
    for (const auto& entry : binary.entries()) {
      LR_RETURN_IF_ERROR(module->Find(entry.first, entry.second.symbol()));
    }
    return module;
  }

  absl::Status Fill(Span span, uint8_t byte) override {
    const CUdeviceptr address = CudaBuffer::Address(span);
    const bool words = address % 4 == 0 && span.bytes % 4 == 0;
    return cuda_.Check(
        words ? cuda_->cuMemsetD32Async(address, byte * 0x01010101U, span.bytes / 4, cuda_.stream)
              : cuda_->cuMemsetD8Async(address, byte, span.bytes, cuda_.stream),
        kRunningOnCuda);
  }

  absl::Status Copy(Span to, Span from) override {
    return cuda_.Check(cuda_->cuMemcpyDtoDAsync(CudaBuffer::Address(to), CudaBuffer::Address(from),
                                                from.bytes, cuda_.stream),
                       kRunningOnCuda);
  }

  absl::Status Write(Span to, std::string_view bytes) override {
    LR_RETURN_IF_ERROR(cuda_.Check(
        cuda_->cuMemcpyHtoDAsync(CudaBuffer::Address(to), bytes.data(), bytes.size(), cuda_.stream),
        kRunningOnCuda));
    return Synchronize();
  }

  absl::StatusOr<std::string> Read(Span from) override {
    std::string bytes(from.bytes, '\0');
    LR_RETURN_IF_ERROR(cuda_.Check(
        cuda_->cuMemcpyDtoHAsync(bytes.data(), CudaBuffer::Address(from), from.bytes, cuda_.stream),
        kRunningOnCuda));
    LR_RETURN_IF_ERROR(Synchronize());
    return bytes;
  }

  absl::Status Synchronize() override {
    return cuda_.Check(cuda_->cuStreamSynchronize(cuda_.stream), kRunningOnCuda);
  }

  absl::StatusOr<double> Time(const std::function<absl::Status()>& queue) override {
    if (timer_ == nullptr) {
      LR_ASSIGN_OR_RETURN(timer_, CudaTimer::Create(cuda_, *this));
    }
    return timer_->Time(queue);
  }

  double LastClockHz() const override { return timer_ != nullptr ? timer_->last_clock_hz() : 0; }

 private:
  CudaSession cuda_;
  proto::Device info_;
  std::unique_ptr<CudaTimer> timer_;
};

proto::Device DescribeCudaDevice(const CudaDriver& driver, CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  driver.cuDeviceGetName(name.data(), name.size() - 1, device);
  CUuuid uuid{};
  driver.cuDeviceGetUuid(&uuid, device);
  size_t memory = 0;
  driver.cuDeviceTotalMem(&memory, device);
  const int major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);

  proto::Device info;
  info.set_target(proto::TARGET_CUDA);
  info.set_name(name.data());
  for (char byte : uuid.bytes) *info.mutable_card() += fmt::format("{:02x}", byte & 0xff);
  info.set_compute_capability(major * 10 + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  info.set_sm_count(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  info.set_max_threads_per_block(attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  info.set_max_shared_per_block(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  info.set_shared_per_sm(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
  // Only the data-centre chips take clusters of 16.
  const int cluster = major == 9 || major == 10 ? 16 : 8;
  info.set_max_cluster_size(attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0 ? cluster : 1);
  info.set_l2_bytes(attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  info.set_max_threads_per_sm(attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR));
  // The clock is in kHz, the bus in bits, and each cycle has two transfers.
  info.set_peak_bytes_per_second(2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                                 attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8);
  info.set_memory_bytes(static_cast<int64_t>(memory));
  info.set_max_allocation_bytes(static_cast<int64_t>(memory));
  return info;
}

absl::StatusOr<std::unique_ptr<Device>> StartCuda(proto::TargetFacts* facts) {
  const absl::StatusOr<int> nvrtc_major = FindNvrtc(facts);
  LR_RETURN_IF_ERROR(TheCudaDriver().status());
  const CudaDriver& driver = *TheCudaDriver();
  int version = 0;
  driver.cuDriverGetVersion(&version);
  const std::string driver_version = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  AddFact(facts, "driver", fmt::format("{} ({})", driver_version, driver.path));
  LR_RETURN_IF_ERROR(nvrtc_major.status());
  if (*nvrtc_major > version / 1000) {
    return absl::NotFoundError(fmt::format(
        "the driver runs {}, which is too old for NVRTC {}; update the driver, or point "
        "CUDA_HOME at an older toolkit",
        driver_version, *nvrtc_major));
  }

  constexpr std::string_view kAction = "opening the GPU";
  CUdevice device = 0;
  CudaSession cuda{.driver = &driver};
  LR_RETURN_IF_ERROR(driver.Check(driver.cuInit(0), kAction));
  LR_RETURN_IF_ERROR(driver.Check(driver.cuDeviceGet(&device, 0), kAction));
  LR_RETURN_IF_ERROR(driver.Check(driver.cuDevicePrimaryCtxRetain(&cuda.context, device), kAction));
  LR_RETURN_IF_ERROR(
      driver.Check(cuda->cuStreamCreate(&cuda.stream, CU_STREAM_NON_BLOCKING), kAction));
  proto::Device info = DescribeCudaDevice(driver, device);
  info.set_driver(driver_version);
  AddFact(facts, "fp64", "yes");
  return std::make_unique<CudaDevice>(cuda, std::move(info));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(proto::TargetFacts* facts) {
  auto device = StartCuda(facts);
  if (!device.ok()) return absl::NotFoundError(device.status().message());
  return device;
}

}  // namespace landrace
