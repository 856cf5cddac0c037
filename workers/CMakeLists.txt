if(LANDRACE_HAS_CUDA)
  set(cuda_sources cuda/compiler.cc cuda/device.cc cuda/driver.cc cuda/ptx.cc)
else()
  set(cuda_sources cuda/left_out.cc)
endif()

# All that touches a device, in the calling process.
landrace_library(device
  SOURCES device.cc guarded_buffer.cc program.cc shared_library.cc tokens.cc workspace.cc
          ${cuda_sources}
          opencl/built_program.cc opencl/compiler.cc opencl/device.cc opencl/platform.cc
          opencl/preprocessor.cc opencl/source_features.cc
  DEPENDS landrace_task landrace_proto_runner Threads::Threads ${CMAKE_DL_LIBS})
landrace_embed(landrace_device cuda/standard_names.cuh)
if(LANDRACE_HAS_CUDA)
  target_include_directories(landrace_device SYSTEM PRIVATE ${LANDRACE_CUDA_INCLUDE})
endif()
