find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(kiln_bench_command STATIC command.cpp)
target_link_libraries(kiln_bench_command PUBLIC kiln::kiln fmt::fmt nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)
# Nothing in these is timed, and their libraries are slow to optimize.
set_source_files_properties(command.cpp main.cpp report.cpp sass/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
if(NOT CMAKE_CROSSCOMPILING)
  set_source_files_properties(peaks.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-O2")
endif()

add_subdirectory(launch)
add_subdirectory(opencl)
add_subdirectory(ops)

file(GLOB sources CONFIGURE_DEPENDS sass/*.cpp)
add_executable(kiln_sass ${sources})
target_link_libraries(kiln_sass PRIVATE kiln_bench_command)
kiln_precompile(kiln_sass)

file(GLOB sources CONFIGURE_DEPENDS tuning/*.cpp)
add_executable(kiln_tuning ${sources})
target_compile_options(kiln_tuning PRIVATE -O0)
target_link_libraries(kiln_tuning PRIVATE kiln_bench_command)

file(GLOB sources CONFIGURE_DEPENDS advisor/*.cpp)
add_executable(kiln_advisor_bench ${sources})
# The linker keeps its first copy of each standard template, and one that is not optimized would slow the library.
target_link_libraries(kiln_advisor_bench PRIVATE kiln::kiln kiln_bench_command)

add_executable(kiln_search search/main.cpp)
target_compile_options(kiln_search PRIVATE -O0)
target_link_libraries(kiln_search PRIVATE kiln_bench_command)

# Compiled on its own, so that tools/check covers it without building ggml.
file(GLOB sources CONFIGURE_DEPENDS *.cpp gpu/*.cpp)
list(FILTER sources EXCLUDE REGEX "/command.cpp$")
add_library(kiln_bench_objects OBJECT ${sources})
target_include_directories(kiln_bench_objects SYSTEM PRIVATE ${KILN_GGML_SOURCE}/ggml/include)
target_link_libraries(kiln_bench_objects PUBLIC kiln_bench_command OpenMP::OpenMP_CXX)
kiln_precompile(kiln_bench_objects)
kiln_unite(kiln_sass kiln_tuning kiln_advisor_bench kiln_bench_objects)

if(KILN_GGML_BUILD)
  add_executable(kiln_bench)
  target_link_libraries(kiln_bench PRIVATE kiln_bench_objects ${CMAKE_DL_LIBS})
  # A build with ggml-cuda is shared: libggml then brings that in, and CUDA's libraries with it.
  foreach(name ggml ggml-cpu ggml-base)
    unset(library)
    find_library(library ${name} PATHS ${KILN_GGML_BUILD}/bin ${KILN_GGML_BUILD}/ggml/src NO_DEFAULT_PATH NO_CACHE REQUIRED)
    target_link_libraries(kiln_bench PRIVATE ${library})
  endforeach()
endif()
