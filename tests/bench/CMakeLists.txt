landrace_test(ablation SOURCES ablation_methods_test.cc ablation_summary_test.cc ablation_designs_test.cc
              DEPENDS landrace_ablation)
landrace_test(warm_start SOURCES warm_start_test.cc DEPENDS landrace_warm_start landrace_ablation)
