target_sources(landrace_evaluator PRIVATE
  # Inputs.
  checksums.cc families.cc finiteness.cc inputs.cc thresholds.cc
  # Expected outputs.
  graph_truth.cc node_printer.cc oracle.cc oracle_source.cc own_kernels.cc product_block.cc
  product_tile.cc reference_kernel.cc reference_leeway.cc reference_truth.cc sensitivity.cc
  # Verdicts.
  bias.cc checker.cc family_tally.cc mismatch.cc tolerance.cc)
landrace_embed(landrace_evaluator dialect.cl oracle.cl own_kernels.cl product_block.cl)
