find_package(cereal REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(range-v3 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

# A program links these statically where it can, so that it runs on a machine without them. A shared library
# cannot, since distributions do not build their archives as position-independent code.
foreach(name xxhash zstd z boost_context)
  find_library(KILN_ARCHIVE_${name} NAMES lib${name}.a ${name} HINTS ${Boost_LIBRARY_DIRS} REQUIRED)
  find_library(KILN_LIBRARY_${name} NAMES ${name} HINTS ${Boost_LIBRARY_DIRS} REQUIRED)
  list(APPEND small_libraries
       "$<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,${KILN_ARCHIVE_${name}},${KILN_LIBRARY_${name}}>")
endforeach()

file(GLOB_RECURSE templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernel_templates/*)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -D ROOT=${PROJECT_SOURCE_DIR} -D OUT=embedded.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${templates} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMENT "Embedding kernel_templates/"
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/built_in/variants/")
list(FILTER sources EXCLUDE REGEX "/worker/main.cpp$")
add_library(kiln STATIC ${sources} embedded.cpp)
include(advisor/tables.cmake)
include(operations/built_in/built_in.cmake)
set_target_properties(kiln PROPERTIES POSITION_INDEPENDENT_CODE ON)
kiln_precompile(kiln)
kiln_unite(kiln)
# References must not depend on whether the compiler fuses a multiply and an add.
target_compile_options(kiln PRIVATE -ffp-contract=off)
target_link_libraries(
  kiln
  PUBLIC kiln::headers
  PRIVATE cereal::cereal fmt::fmt nlohmann_json::nlohmann_json range-v3::range-v3 OpenMP::OpenMP_CXX Threads::Threads
          ${small_libraries} ${CMAKE_DL_LIBS})
# Hundreds of small policy functions that no launch spends its time in, and that take long to optimize.
set_source_files_properties(operations/registered/fused.cpp operations/registered/bulk.cpp
                            PROPERTIES COMPILE_OPTIONS -Og)
set_source_files_properties(formats/t4_writer.cpp PROPERTIES COMPILE_OPTIONS -O0)
# Without these, square roots and comparisons keep the model's loops from being vectorized.
set_source_files_properties(search/gaussian_process.cpp PROPERTIES COMPILE_OPTIONS
                                                                   "-O3;-fno-math-errno;-fno-trapping-math")
# Where tools/setup puts NVRTC, HIP and OpenCL on a machine that lacks them.
set_source_files_properties(compile/library.cpp compile/spirv_compiler.cpp
                            PROPERTIES COMPILE_DEFINITIONS KILN_DEPS_DIR="${PROJECT_BINARY_DIR}/deps")

# The worker, and where the library looks for it.
add_executable(kiln_worker worker/main.cpp)
target_link_libraries(kiln_worker PRIVATE kiln)
set_target_properties(kiln_worker PROPERTIES OUTPUT_NAME kiln-worker RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
file(RELATIVE_PATH library_to_programs ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(
  SOURCE worker/program.cpp
  PROPERTY COMPILE_DEFINITIONS KILN_BUILD_FOLDER="${PROJECT_BINARY_DIR}" KILN_INSTALL_FOLDER="${CMAKE_INSTALL_FULL_BINDIR}"
           KILN_LIBRARY_TO_PROGRAMS="${library_to_programs}")
if(PROJECT_IS_TOP_LEVEL)
  add_library(kiln::kiln ALIAS kiln)
else()
  # A parent that links the library gets the worker built too.
  add_library(kiln_with_worker INTERFACE)
  add_library(kiln::kiln ALIAS kiln_with_worker)
  target_link_libraries(kiln_with_worker INTERFACE kiln)
  add_dependencies(kiln_with_worker kiln_worker)
endif()
set_source_files_properties(worker/wire.cpp PROPERTIES COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")
if(KILN_SANITIZE STREQUAL "thread")
  # It would lose track of the stack at each switch of fibers.
  file(GLOB emulator device/emulator/*.cpp)
  set_source_files_properties(${emulator} PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()
