landrace_test(fuzz
  SOURCES cache.cc expression.cc import.cc kernel.cc npy.cc properties.cc reply.cc seeded_test.cc
          task.cc
  DEPENDS landrace_cli)
