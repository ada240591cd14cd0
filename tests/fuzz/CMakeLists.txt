# tools/fuzz builds the targets themselves, with clang's libFuzzer. They are listed here to be linted.
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.cpp)
add_library(kiln_fuzz_targets OBJECT EXCLUDE_FROM_ALL ${targets})
target_link_libraries(kiln_fuzz_targets PRIVATE kiln_test_support)

add_executable(kiln_fuzz_seeds EXCLUDE_FROM_ALL seeds.cpp)
target_link_libraries(kiln_fuzz_seeds PRIVATE kiln_test_support)
