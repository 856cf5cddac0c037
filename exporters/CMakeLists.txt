landrace_library(exporters SOURCES cuda.cc namespacing.cc DEPENDS landrace_task absl::strings)
