target_sources(landrace_evaluator PRIVATE ceilings.cc comparison.cc sampling.cc throttling.cc)
target_link_libraries(landrace_evaluator PUBLIC landrace_descriptors)
landrace_embed(landrace_evaluator ceilings.cl)
