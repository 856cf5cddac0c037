landrace_test(emitters SOURCES gene_gradient_test.cc mutations_test.cc pedigree_test.cc search_test.cc DEPENDS landrace_emitters)
