find_package(OpenSSL 3 REQUIRED)
target_sources(landrace_workers PRIVATE access.cc certificates.cc child_worker.cc coordinator_link.cc
                                        dial.cc)
target_link_libraries(landrace_workers PUBLIC OpenSSL::Crypto ${CMAKE_DL_LIBS})
