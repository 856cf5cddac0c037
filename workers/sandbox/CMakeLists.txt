pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp)

target_sources(landrace_sandbox PRIVATE
  caps.cc confined_process.cc environment.cc host_paths.cc inmate.cc landlock.cc namespaces.cc
  pocl_cache.cc policy.cc private_root.cc scratch.cc syscall_filter.cc warden.cc)
target_link_libraries(landrace_sandbox PRIVATE PkgConfig::SECCOMP)
