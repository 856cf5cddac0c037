landrace_library(emitters
  SOURCES gene_gradient.cc generated.cc leanings.cc mutations.cc neighbours.cc pedigree.cc
          portfolio.cc recall.cc registry.cc schedule.cc scout.cc space_walk.cc tune.cc
  DEPENDS landrace_archive landrace_generator landrace_knowledge landrace_task)

add_subdirectory(tuning)
add_subdirectory(calls)
add_subdirectory(llm)
