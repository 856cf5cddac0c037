landrace_program(store_bench SOURCES store_bench.cc DEPENDS landrace_archive)
