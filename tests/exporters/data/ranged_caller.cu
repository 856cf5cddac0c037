// Calls the export of a task with a run-time dim, against a fake CUDA runtime that prints.
#include <cuda_runtime.h>

#include <cstdio>

cudaError_t FakeMemset(void* pointer, int, size_t bytes, cudaStream_t) {
  printf("set %zu at %p, ", bytes, pointer);
  return cudaSuccess;
}

cudaError_t FakeLaunch(const cudaLaunchConfig_t* config, const void* kernel, void** arguments);

#define cudaMemsetAsync FakeMemset
#define cudaLaunchKernelExC FakeLaunch
#include "subject.cu"

cudaError_t FakeLaunch(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  printf("kernel %d on %d in %u of %u, ", kernel == subject_kernels_1::twice,
         *static_cast<int*>(arguments[3]), config->gridDim.x, config->blockDim.x);
  return cudaSuccess;
}

int main() {
  for (const int size : {1, 2, 40, 41, 1000, 1001}) {
    printf("%d: %zu bytes, ", size, subject_workspace_bytes(size));
    puts(cudaGetErrorName(subject_launch(reinterpret_cast<float*>(0x10),
                                         reinterpret_cast<float*>(0x20), size,
                                         reinterpret_cast<void*>(0x1000), nullptr)));
  }
}
