# Both ends of a confined child process.
landrace_library(sandbox SOURCES sandbox/channel.cc DEPENDS landrace_proto_runner)

# All that touches a device, in the calling process.
landrace_library(device
  SOURCES device/device.cc device/guarded_buffer.cc device/loaded_plan.cc device/shared_library.cc
          device/tokens.cc device/workspace.cc targets/targets.cc
  DEPENDS landrace_task landrace_sandbox Threads::Threads ${CMAKE_DL_LIBS})

# Checking and timing, in the calling process.
landrace_library(evaluator
  SOURCES evaluator.cc features.cc stopwatch.cc trial.cc DEPENDS landrace_device)

landrace_program(landrace-runner
  SOURCES own_binaries.cc runner.cc runner_main.cc DEPENDS landrace_evaluator)

# The parent's side. It loads no driver, and finds the runner beside its own executable.
landrace_library(workers
  SOURCES card_turn.cc compile_pool.cc diagnosis.cc lease_queue.cc local.cc probe.cc
          sandbox/runner_process.cc station.cc station_finals.cc worker_loop.cc workload_cache.cc
  DEPENDS landrace_task landrace_sandbox landrace_proto_service Threads::Threads)
add_dependencies(landrace_workers landrace-runner)

foreach(folder cuda fleet opencl oracle peers python sandbox timing tools)
  add_subdirectory(${folder})
endforeach()
