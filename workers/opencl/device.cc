#include "workers/opencl/device.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "task/device_fit.h"
#include "workers/opencl/built_program.h"

namespace landrace {
namespace {

// The command queue, and what buffers and modules share with their device.
struct OpenClSession {
  const OpenClPlatform& api;
  OpenClOwner<cl_command_queue> queue;
  int64_t allocated_bytes = 0;
  bool timing = false;
  std::vector<cl_event> events;  // Of the commands that are being timed.

  // Where the next command leaves its event.
  cl_event* NextEvent() { return timing ? &events.emplace_back() : nullptr; }
};

class OpenClBuffer : public Buffer {
 public:
  OpenClBuffer(OpenClSession& session, cl_mem memory, int64_t bytes)
      : session_(session), memory_(memory), bytes_(bytes) {
    session_.allocated_bytes += bytes_;
  }
  ~OpenClBuffer() override {
    session_.api.clFinish(session_.queue.get());
    for (const auto& part : parts_) session_.api.clReleaseMemObject(part.second);
    session_.api.clReleaseMemObject(memory_);
    session_.allocated_bytes -= bytes_;
  }

  static cl_mem Whole(Span span) { return static_cast<const OpenClBuffer*>(span.buffer)->memory_; }

  // A kernel takes no offset, so it is given a sub-buffer from there to the end.
  static absl::StatusOr<cl_mem> From(Span span) {
    const auto& buffer = *static_cast<const OpenClBuffer*>(span.buffer);
    if (span.offset == 0) return buffer.memory_;
    if (!buffer.parts_.contains(span.offset)) {
      const cl_buffer_region region = {static_cast<size_t>(span.offset),
                                       static_cast<size_t>(buffer.bytes_ - span.offset)};
      cl_int error = CL_SUCCESS;
      cl_mem part = buffer.session_.api.clCreateSubBuffer(
          buffer.memory_, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
      LR_RETURN_IF_ERROR(CheckOpenCl(error, "creating a sub-buffer"));
      buffer.parts_[span.offset] = part;
    }
    return buffer.parts_.at(span.offset);
  }

 private:
  OpenClSession& session_;
  cl_mem memory_;
  int64_t bytes_;
  mutable std::map<int64_t, cl_mem> parts_;
};

class OpenClModule : public Module {
 public:
  OpenClModule(OpenClSession& session, OpenClOwner<cl_program> program)
      : session_(session), program_(std::move(program)) {}
  ~OpenClModule() override { session_.api.clFinish(session_.queue.get()); }

  absl::Status Find(const std::string& name) {
    LR_ASSIGN_OR_RETURN(auto kernel, FindOpenClKernel(session_.api, program_.get(), name));
    kernels_.emplace(name, std::move(kernel));
    const int64_t local_bytes = Resources(name).static_shared_bytes;
    if (local_bytes <= session_.api.info.max_shared_per_block()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        fmt::format("`{}` uses {} bytes of local memory, and the device has {}", name, local_bytes,
                    session_.api.info.max_shared_per_block()));
  }

  KernelResources Resources(const std::string& kernel) const override {
    const OpenClPlatform& api = session_.api;
    return {.static_shared_bytes =
                OpenClInfo<int64_t>(api.clGetKernelWorkGroupInfo, kernels_.at(kernel).get(),
                                    api.device, CL_KERNEL_LOCAL_MEM_SIZE)};
  }

  absl::Status Launch(const proto::Launch& launch,
                      const std::vector<LaunchArgument>& arguments) override {
    const OpenClPlatform& api = session_.api;
    cl_kernel kernel = kernels_.at(launch.kernel()).get();
    const std::string action = fmt::format("launching `{}`", launch.kernel());
    for (cl_uint k = 0; k < arguments.size(); ++k) {
      cl_int error = CL_SUCCESS;
      if (const auto* value = std::get_if<std::string>(&arguments[k])) {
        error = api.clSetKernelArg(kernel, k, value->size(), value->data());
      } else {
        LR_ASSIGN_OR_RETURN(cl_mem memory, OpenClBuffer::From(std::get<Span>(arguments[k])));
        error = api.clSetKernelArg(kernel, k, sizeof(cl_mem), &memory);
      }
      LR_RETURN_IF_ERROR(CheckOpenCl(error, action));
    }
    std::array<size_t, 3> local{};
    std::array<size_t, 3> global{};
    for (int axis = 0; axis < 3; ++axis) {
      local[axis] = launch.block(axis);
      global[axis] = local[axis] * launch.grid(axis).size();
    }
    return CheckOpenCl(
        api.clEnqueueNDRangeKernel(session_.queue.get(), kernel, 3, nullptr, global.data(),
                                   local.data(), 0, nullptr, session_.NextEvent()),
        action);
  }

 private:
  OpenClSession& session_;
  OpenClOwner<cl_program> program_;
  std::map<std::string, OpenClOwner<cl_kernel>> kernels_;
};

class OpenClDevice : public Device {
 public:
  OpenClDevice(const OpenClPlatform& api, cl_command_queue queue)
      : api_(api), queue_(queue), session_{api, {queue, api.clReleaseCommandQueue}} {}

  const proto::Device& info() const override { return api_.info; }
  int64_t FreeBytes() override { return info().memory_bytes() - session_.allocated_bytes; }

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes) override {
    // Drivers allocate at first use, which is too late to say no.
    if (bytes > std::min(FreeBytes(), info().max_allocation_bytes())) {
      return absl::ResourceExhaustedError(
          fmt::format("allocating {} with {} free, and at most {} in one piece", FormatBytes(bytes),
                      FormatBytes(FreeBytes()), FormatBytes(info().max_allocation_bytes())));
    }
    cl_int error = CL_SUCCESS;
    cl_mem memory = api_.clCreateBuffer(api_.context, CL_MEM_READ_WRITE, bytes, nullptr, &error);
    LR_RETURN_IF_ERROR(CheckOpenCl(error, "allocating " + FormatBytes(bytes)));
    return std::make_unique<OpenClBuffer>(session_, memory, bytes);
  }

  absl::StatusOr<std::unique_ptr<Module>> Load(const proto::Binary& binary) override {
    if (binary.code().empty() && binary.entries().empty()) {
      return std::make_unique<OpenClModule>(session_, OpenClOwner<cl_program>(nullptr, nullptr));
    }
    LR_ASSIGN_OR_RETURN(auto program, BuildOpenClProgram(api_, binary.code()));
    auto module = std::make_unique<OpenClModule>(session_, std::move(program));
    for (const auto& entry : binary.entries()) LR_RETURN_IF_ERROR(module->Find(entry.first));
    return module;
  }

  absl::Status Fill(Span span, uint8_t byte) override {
    std::array<uint8_t, 16> pattern{};
    pattern.fill(byte);
    size_t width = pattern.size();
    while ((span.offset | span.bytes) % width != 0) width /= 2;
    return CheckOpenCl(
        api_.clEnqueueFillBuffer(queue_, OpenClBuffer::Whole(span), pattern.data(), width,
                                 span.offset, span.bytes, 0, nullptr, session_.NextEvent()),
        "filling memory");
  }

  absl::Status Copy(Span to, Span from) override {
    return CheckOpenCl(api_.clEnqueueCopyBuffer(queue_, OpenClBuffer::Whole(from),
                                                OpenClBuffer::Whole(to), from.offset, to.offset,
                                                from.bytes, 0, nullptr, session_.NextEvent()),
                       "copying memory");
  }

  absl::Status Write(Span to, std::string_view bytes) override {
    return CheckOpenCl(
        api_.clEnqueueWriteBuffer(queue_, OpenClBuffer::Whole(to), CL_TRUE, to.offset, bytes.size(),
                                  bytes.data(), 0, nullptr, nullptr),
        "writing memory");
  }

  absl::StatusOr<std::string> Read(Span from) override {
    std::string bytes(from.bytes, '\0');
    LR_RETURN_IF_ERROR(CheckOpenCl(
        api_.clEnqueueReadBuffer(queue_, OpenClBuffer::Whole(from), CL_TRUE, from.offset,
                                 from.bytes, bytes.data(), 0, nullptr, nullptr),
        "reading memory"));
    return bytes;
  }

  absl::Status Synchronize() override {
    return CheckOpenCl(api_.clFinish(queue_), "running on the device");
  }

  absl::StatusOr<double> Time(const std::function<absl::Status()>& queue) override {
    cl_int error = CL_SUCCESS;
    cl_event gate = api_.clCreateUserEvent(api_.context, &error);
    LR_RETURN_IF_ERROR(CheckOpenCl(error, "setting up the timer"));
    const absl::Cleanup release = [&] {
      for (cl_event event : session_.events) {
        if (event != nullptr) api_.clReleaseEvent(event);
      }
      session_.events.clear();
      api_.clReleaseEvent(gate);
    };
    absl::Status status = CheckOpenCl(api_.clEnqueueBarrierWithWaitList(queue_, 1, &gate, nullptr),
                                      "setting up the timer");
    session_.timing = true;
    if (status.ok()) status = queue();
    session_.timing = false;
    api_.clSetUserEventStatus(gate, CL_COMPLETE);
    status.Update(Synchronize());
    LR_RETURN_IF_ERROR(status);
    if (session_.events.empty()) return 0.0;
    const auto start = OpenClInfo<int64_t>(api_.clGetEventProfilingInfo, session_.events.front(),
                                           CL_PROFILING_COMMAND_START);
    const auto end = OpenClInfo<int64_t>(api_.clGetEventProfilingInfo, session_.events.back(),
                                         CL_PROFILING_COMMAND_END);
    if (start == 0 || end < start) return absl::AbortedError("the device gave no time for a run");
    return static_cast<double>(std::max<int64_t>(end - start, 1)) * 1e-6;
  }

 private:
  const OpenClPlatform& api_;
  cl_command_queue queue_;
  OpenClSession session_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenOpenClDevice(proto::TargetFacts* facts) {
  LR_RETURN_IF_ERROR(TheOpenClPlatform(facts).status());
  const OpenClPlatform& api = *TheOpenClPlatform();
  cl_int error = CL_SUCCESS;
  cl_command_queue queue =
      api.clCreateCommandQueue(api.context, api.device, CL_QUEUE_PROFILING_ENABLE, &error);
  LR_RETURN_IF_ERROR(CheckOpenCl(error, "creating a queue"));
  return std::make_unique<OpenClDevice>(api, queue);
}

}  // namespace landrace
