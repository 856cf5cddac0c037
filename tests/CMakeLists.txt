find_package(GTest REQUIRED)
include(GoogleTest)

foreach(folder task workers generator archive exporters emitters coordinator cli)
  add_subdirectory(${folder})
endforeach()
