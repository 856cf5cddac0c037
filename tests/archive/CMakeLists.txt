landrace_test(archive SOURCES archive_test.cc profile_test.cc store_test.cc DEPENDS landrace_archive)
