target_sources(landrace_evaluator PRIVATE ceilings.cc sampling.cc)
landrace_embed(landrace_evaluator ceilings.cl)
