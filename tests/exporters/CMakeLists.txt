landrace_test(exporters SOURCES cuda_test.cc namespacing_test.cc
              DEPENDS landrace_exporters landrace_generator)
