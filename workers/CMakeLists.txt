# Both ends of a confined child process.
landrace_library(sandbox SOURCES channel.cc DEPENDS landrace_proto_runner)

# All that touches a device, in the calling process.
landrace_library(device
  SOURCES device.cc guarded_buffer.cc loaded_plan.cc shared_library.cc tokens.cc workspace.cc
  DEPENDS landrace_task landrace_sandbox Threads::Threads ${CMAKE_DL_LIBS})

# Checking and timing, in the calling process.
landrace_library(evaluator SOURCES evaluator.cc features.cc trial.cc DEPENDS landrace_device)

landrace_program(landrace-runner
  SOURCES own_binaries.cc runner.cc runner_main.cc DEPENDS landrace_evaluator)

# The parent's side. It loads no driver, and finds the runner beside its own executable.
landrace_library(workers
  SOURCES agent.cc card_turn.cc compile_pool.cc diagnosis.cc lease_queue.cc local.cc probe.cc
          runner_process.cc station.cc station_finals.cc
  DEPENDS landrace_task landrace_sandbox landrace_proto_service Threads::Threads)
add_dependencies(landrace_workers landrace-runner)

foreach(folder cuda fleet opencl oracle peers python sandbox timing tools)
  add_subdirectory(${folder})
endforeach()
