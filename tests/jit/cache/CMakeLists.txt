kiln_add_tests(cache_tests)
# For sharing_test.cpp, which makes these fail as a network file system's do.
target_link_options(cache_tests PRIVATE LINKER:--wrap=fcntl,--wrap=fsync,--wrap=pread)
