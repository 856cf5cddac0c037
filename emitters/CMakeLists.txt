landrace_library(emitters
  SOURCES mutations.cc neighbours.cc portfolio.cc registry.cc schedule.cc space_walk.cc
  DEPENDS landrace_archive landrace_generator landrace_task)

add_subdirectory(tuning)
