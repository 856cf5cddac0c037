target_sources(landrace_cli PRIVATE torch_files.cc torch_import.cc trace_command.cc)
