if(LANDRACE_HAS_CUDA)
  set(cuda_sources cuda/compiler.cc cuda/device.cc cuda/driver.cc cuda/ptx.cc)
else()
  set(cuda_sources cuda/left_out.cc)
endif()

# All that touches a device, in the calling process.
landrace_library(device
  SOURCES device.cc guarded_buffer.cc loaded_plan.cc shared_library.cc tokens.cc workspace.cc
          ${cuda_sources}
          opencl/built_program.cc opencl/compiler.cc opencl/device.cc opencl/platform.cc
          opencl/preprocessor.cc opencl/source_features.cc
  DEPENDS landrace_task landrace_proto_runner Threads::Threads ${CMAKE_DL_LIBS})
landrace_embed(landrace_device cuda/standard_names.cuh)
if(LANDRACE_HAS_CUDA)
  target_include_directories(landrace_device SYSTEM PRIVATE ${LANDRACE_CUDA_INCLUDE})
endif()

# Checking and timing, in the calling process.
landrace_library(evaluator
  SOURCES ceilings.cc evaluator.cc features.cc sampling.cc trial.cc
          oracle/checker.cc oracle/families.cc oracle/node_printer.cc oracle/oracle.cc
          oracle/oracle_source.cc oracle/own_kernels.cc oracle/sensitivity.cc oracle/tolerance.cc
  DEPENDS landrace_device)
landrace_embed(landrace_evaluator oracle/dialect.cl oracle/oracle.cl oracle/own_kernels.cl)

landrace_program(landrace-runner SOURCES channel.cc runner_main.cc DEPENDS landrace_evaluator)

# The parent's side. It loads no driver, and finds the runner beside its own executable.
landrace_library(workers
  SOURCES agent.cc channel.cc compile_pool.cc lease_queue.cc local.cc runner_process.cc station.cc
  DEPENDS landrace_task landrace_proto_runner landrace_proto_service Threads::Threads)
add_dependencies(landrace_workers landrace-runner)
