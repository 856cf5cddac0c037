landrace_test(prompts
  SOURCES builder_test.cc emitter_test.cc evolution_test.cc parser_test.cc
  DEPENDS landrace_emitters landrace_evaluator)
