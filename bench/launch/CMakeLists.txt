add_executable(kiln_launch exports.cpp launches.cpp main.cpp prepares.cpp)
set_source_files_properties(exports.cpp PROPERTIES COMPILE_DEFINITIONS KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The linker keeps its first copy of each standard template, and one that is not optimized would slow the library.
target_link_libraries(kiln_launch PRIVATE kiln::kiln kiln_bench_command)
set_target_properties(kiln_launch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
