# Everything here is a Debian or Ubuntu package.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(ROCKSDB REQUIRED IMPORTED_TARGET rocksdb)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
find_library(LANDRACE_LIBRARY_mimalloc mimalloc REQUIRED)

# FAISS is static. Searches for one vector never call BLAS, so the small reference libraries do,
# and not whichever the system prefers.
find_library(LANDRACE_LIBRARY_faiss faiss REQUIRED)
add_library(landrace_faiss INTERFACE)
target_link_libraries(landrace_faiss INTERFACE ${LANDRACE_LIBRARY_faiss})
foreach(library lapack blas)
  find_library(LANDRACE_LIBRARY_${library} ${library} PATH_SUFFIXES ${library} REQUIRED)
  target_link_libraries(landrace_faiss INTERFACE ${LANDRACE_LIBRARY_${library}})
endforeach()
target_link_libraries(landrace_faiss INTERFACE gomp)

# By name, as pkg-config takes many seconds over the graph of Abseil libraries behind gRPC.
add_library(landrace_grpc INTERFACE)
foreach(library grpc++ grpc gpr)
  find_library(LANDRACE_LIBRARY_${library} ${library} REQUIRED)
  target_link_libraries(landrace_grpc INTERFACE ${LANDRACE_LIBRARY_${library}})
endforeach()
target_link_libraries(landrace_grpc INTERFACE absl::cord absl::synchronization)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# Only the toolkit's headers are used: the driver and NVRTC are opened at run time.
find_path(LANDRACE_CUDA_INCLUDE nvrtc.h
          HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include)
option(LANDRACE_CUDA "Build the CUDA target where the toolkit is installed" ON)
if(LANDRACE_CUDA AND LANDRACE_CUDA_INCLUDE)
  set(LANDRACE_HAS_CUDA ON)
  message(STATUS "CUDA headers: ${LANDRACE_CUDA_INCLUDE}")
else()
  set(LANDRACE_HAS_CUDA OFF)
  message(NOTICE "No CUDA toolkit in use: this build leaves CUDA out and runs OpenCL only.")
endif()
