landrace_test(emitters SOURCES mutations_test.cc search_test.cc DEPENDS landrace_emitters)
