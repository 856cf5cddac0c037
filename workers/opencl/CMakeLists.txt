target_sources(landrace_device PRIVATE
  built_program.cc compiler.cc device.cc platform.cc preprocessor.cc program_variables.cc
  source_features.cc)
