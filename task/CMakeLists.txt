landrace_library(task SOURCES index.cc types.cc DEPENDS landrace_proto yaml-cpp)
