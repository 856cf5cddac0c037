find_package(OpenSSL 3 REQUIRED)
target_sources(landrace_workers PRIVATE access.cc certificates.cc dial.cc)
target_link_libraries(landrace_workers PUBLIC OpenSSL::Crypto)
