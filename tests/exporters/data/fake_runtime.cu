// Calls the export of every_feature.cu against a fake CUDA runtime, which prints what it is asked.
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>

namespace {

int calls_before_failure = 100;

cudaError_t Outcome() { return calls_before_failure-- > 0 ? cudaSuccess : cudaErrorNotSupported; }

template <typename Pointer>
Pointer At(uintptr_t address) {
  return reinterpret_cast<Pointer>(address);
}

cudaError_t FakeMemset(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  printf("set %zu bytes at %p to %d on %p\n", bytes, pointer, value, stream);
  return Outcome();
}

cudaError_t FakeSetAttribute(const void*, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) printf("allow %d bytes\n", value);
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) printf("any size %d\n", value);
  return Outcome();
}

cudaError_t FakeLaunch(const cudaLaunchConfig_t* config, const void* kernel, void** arguments);

}  // namespace

#define cudaMemsetAsync FakeMemset
#define cudaFuncSetAttribute FakeSetAttribute
#define cudaLaunchKernelExC FakeLaunch
#include "subject.cu"

namespace {

cudaError_t FakeLaunch(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  const auto pointer = [&](int i) { return *static_cast<void**>(arguments[i]); };
  const auto real = [&](int i) { return *static_cast<float*>(arguments[i]); };
  if (kernel == subject_kernels::shift<128>) {
    printf("shift(%p, %g, %g, %lld, %p)", pointer(0), real(1), real(2),
           *static_cast<long long*>(arguments[3]), pointer(4));
  } else if (kernel == subject_kernels::divide) {
    printf("divide(%p, %p, %p, %p)", pointer(0), pointer(1), pointer(2), pointer(3));
  } else if (kernel == subject_kernels::advance) {
    printf("advance(%p, %p)", pointer(0), pointer(1));
  }
  printf(" %ux%ux%u of %ux%ux%u with %zu on %p", config->gridDim.x, config->gridDim.y,
         config->gridDim.z, config->blockDim.x, config->blockDim.y, config->blockDim.z,
         config->dynamicSmemBytes, config->stream);
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    const auto& [x, y, z] = config->attrs[i].val.clusterDim;
    if (config->attrs[i].id == cudaLaunchAttributeClusterDimension) printf(" %ux%ux%u", x, y, z);
    if (config->attrs[i].id == cudaLaunchAttributeCooperative) {
      printf(" cooperative %d", config->attrs[i].val.cooperative);
    }
  }
  printf("\n");
  return Outcome();
}

void Call(uintptr_t x, uintptr_t state, uintptr_t y, uintptr_t workspace) {
  puts(cudaGetErrorName(subject_launch(At<const float*>(x), 2.5f, At<float*>(state), At<float*>(y),
                                       At<void*>(workspace), At<cudaStream_t>(7))));
}

}  // namespace

int main() {
  printf("%zu bytes\n", subject_workspace_bytes());
  Call(0x10, 0x20, 0x30, 0x1000);
  Call(0, 0x20, 0x30, 0x1000);
  Call(0x10, 0x20, 0x30, 0);
  Call(0x10, 0x28, 0x30, 0x1000);
  Call(0x10, 0x20, 0x34, 0x1000);
  calls_before_failure = 1;
  Call(0x10, 0x20, 0x30, 0x1000);
}
