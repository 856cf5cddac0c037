if(LANDRACE_HAS_CUDA)
  target_sources(landrace_device PRIVATE compiler.cc device.cc driver.cc lasting_state.cc ptx.cc
                                         timer.cc)
  target_include_directories(landrace_device SYSTEM PRIVATE ${LANDRACE_CUDA_INCLUDE})
else()
  target_sources(landrace_device PRIVATE left_out.cc)
endif()
