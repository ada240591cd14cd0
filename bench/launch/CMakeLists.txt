add_executable(kiln_launch launches.cpp main.cpp prepares.cpp)
target_link_libraries(kiln_launch PRIVATE kiln_bench_command)
set_target_properties(kiln_launch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
