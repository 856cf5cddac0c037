find_package(GTest REQUIRED)
include(GoogleTest)

foreach(folder task workers gallery sandbox generator archive exporters emitters tuning coordinator
               cli user_kernels)
  add_subdirectory(${folder})
endforeach()
