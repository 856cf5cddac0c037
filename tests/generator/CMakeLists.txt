landrace_test(generator
  SOURCES agreement.cc agreement_test.cc cases.cc genes_test.cc product_test.cc
  DEPENDS landrace_generator landrace_device_testing)
