// A CUDA driver that prints what it is asked. It reads its arguments through the real cuda.h.
#include <cuda.h>
#include <stdio.h>
#include <string.h>

static CUcontext current;
#define SAY(...) (printf(__VA_ARGS__), fflush(stdout), CUDA_SUCCESS)

CUresult cuInit(unsigned flags) { return flags; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, 0; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return *context = (CUcontext)(0x700000000L + device), 0;
}
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = current, 0; }
CUresult cuCtxPushCurrent(CUcontext context) { return current = context, 0; }
CUresult cuCtxPopCurrent(CUcontext* context) { return *context = current, current = NULL, 0; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return *mode == CU_STREAM_CAPTURE_MODE_RELAXED ? 0 : 1;
}
CUresult cuGetErrorString(CUresult error, const char** text) { return *text = "no", 0; }
CUresult cuModuleLoadData(CUmodule* module, const void* code) {
  return memcmp(code, "\177ELF", 4) != 0;
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return *function = (CUfunction)strdup(name), 0;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) return SAY("any size\n");
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return 1;
  return SAY("allow %d bytes\n", value);
}
CUresult cuMemsetD8Async(CUdeviceptr start, unsigned char value, size_t size, CUstream stream) {
  return SAY("set %zu at %llx to %d on %p\n", size, start, value, (void*)stream);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction function, void** args, void** extra) {
  printf("%s(%p, %g, %d, %x) %ux%ux%u of %ux%ux%u with %u on %p in %p", (char*)function,
         *(void**)args[0], *(float*)args[1], *(int*)args[2], *(unsigned short*)args[3], c->gridDimX,
         c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ, c->sharedMemBytes,
         (void*)c->hStream, (void*)current);
  for (const CUlaunchAttribute* a = c->attrs; a < c->attrs + c->numAttrs; ++a) {
    if (a->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) printf(" cooperative %d", a->value.cooperative);
    if (a->id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) continue;
    printf(" %ux%ux%u", a->value.clusterDim.x, a->value.clusterDim.y, a->value.clusterDim.z);
  }
  return SAY("\n");
}
