set(sources limits.cpp peaks.cpp gpu/targets.cpp sass/listing.cpp sass/subjects.cpp sass/traffic.cpp)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/bench/)
kiln_add_tests(bench_tests ${sources})
