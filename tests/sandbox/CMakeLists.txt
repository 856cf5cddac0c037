add_executable(fake_hostile fake_hostile.cc)

landrace_test(sandbox SOURCES guards_test.cc station_test.cc tools_test.cc DEPENDS landrace_workers)
add_dependencies(sandbox_test fake_hostile)
