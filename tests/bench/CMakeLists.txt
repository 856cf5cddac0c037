landrace_test(ablation SOURCES ablation_methods_test.cc ablation_summary_test.cc
              DEPENDS landrace_ablation)
