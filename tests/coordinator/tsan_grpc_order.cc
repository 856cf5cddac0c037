// Tells ThreadSanitizer of the order that gRPC keeps with locks and atomics that it cannot see, as
// the system's gRPC is not instrumented. These take the place of gRPC's functions, and call them.
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

#include <cstring>

#include "absl/synchronization/mutex.h"

namespace {

// What is done before a send comes before what is done after any later receipt. That is also
// ThreadSanitizer's own rule for sockets.
char the_wire;

template <typename Function>
Function* OfGrpc(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

grpc_event Received(grpc_event event) {
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(&the_wire);
  return event;
}

using MutexCall = void(absl::Mutex*);

// The name of a member is mangled, with the version of Abseil in it.
MutexCall* OfAbseil(void (absl::Mutex::*ours)()) {
  void* address = nullptr;
  std::memcpy(&address, &ours, sizeof(address));
  Dl_info symbol = {};
  dladdr(address, &symbol);
  return reinterpret_cast<MutexCall*>(dlsym(RTLD_NEXT, symbol.dli_sname));
}

}  // namespace

// Its headers, which are compiled with our code, guard a reactor with such a lock.
void absl::Mutex::Lock() {
  static MutexCall* const lock = OfAbseil(&Mutex::Lock);
  lock(this);
  __tsan_acquire(this);
}

void absl::Mutex::Unlock() {
  static MutexCall* const unlock = OfAbseil(&Mutex::Unlock);
  __tsan_release(this);
  unlock(this);
}

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static const auto start = OfGrpc(grpc_call_start_batch, __func__);
  __tsan_release(&the_wire);
  return start(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static const auto next = OfGrpc(grpc_completion_queue_next, __func__);
  return Received(next(cq, deadline, reserved));
}

grpc_event grpc_completion_queue_pluck(grpc_completion_queue* cq, void* tag, gpr_timespec deadline,
                                       void* reserved) {
  static const auto pluck = OfGrpc(grpc_completion_queue_pluck, __func__);
  return Received(pluck(cq, tag, deadline, reserved));
}
