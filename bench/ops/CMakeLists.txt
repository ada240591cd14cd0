set(KILN_OPS_PEERS "" CACHE PATH "A folder with the include/ and lib/ of oneDNN and OpenBLAS, for bench/run ops")
if(NOT EXISTS ${KILN_OPS_PEERS}/lib/libdnnl.so)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(../peaks.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-O2")
# Its launches take a tenth of a microsecond.
set_source_files_properties(matmul.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_executable(kiln_ops ${sources} ../peaks.cpp)
# Only calls into libraries are timed, and those libraries' headers are slow to optimize.
target_compile_options(kiln_ops PRIVATE -Og)
kiln_unite(kiln_ops)
set_target_properties(kiln_ops PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_include_directories(kiln_ops SYSTEM PRIVATE ${KILN_OPS_PEERS}/include)
target_link_libraries(kiln_ops PRIVATE kiln_bench_command OpenMP::OpenMP_CXX ${KILN_OPS_PEERS}/lib/libdnnl.so
                                       ${KILN_OPS_PEERS}/lib/libopenblas.so)
# The peers bring newer runtime libraries, which serve the whole program. So all share one team of OpenMP threads.
target_link_options(kiln_ops PRIVATE LINKER:--allow-shlib-undefined)
