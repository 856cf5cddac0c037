landrace_program(stand_in_workers SOURCES stand_in.cc stand_in_workers.cc
                 DEPENDS landrace_archive landrace_grammar landrace_workers)
