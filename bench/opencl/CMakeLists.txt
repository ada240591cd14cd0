# CLBlast is opened at run time, so this builds without it.
add_executable(kiln_opencl main.cpp ../ops/case.cpp ../ops/race.cpp ../ops/report.cpp)
set_target_properties(kiln_opencl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
# Only the device's work is timed.
target_compile_options(kiln_opencl PRIVATE -O0)
target_link_libraries(kiln_opencl PRIVATE kiln_bench_command ${CMAKE_DL_LIBS})
