target_sources(landrace_evaluator PRIVATE
  checker.cc families.cc inputs.cc node_printer.cc oracle.cc oracle_source.cc own_kernels.cc
  sensitivity.cc tolerance.cc)
landrace_embed(landrace_evaluator dialect.cl oracle.cl own_kernels.cl)
