landrace_test(generator
  SOURCES agreement.cc agreement_test.cc attention_test.cc cases.cc early_sums_test.cc genes_test.cc
          hopper_test.cc product_test.cc
  DEPENDS landrace_generator landrace_device_testing)
