# libggml-kiln.so, a back end for one llama.cpp: that which tools/llama-setup names here, or else the tests' own.
set(KILN_LLAMA_SOURCE "" CACHE PATH "The llama.cpp to build the ggml back end for")
set(KILN_LLAMA_BUILD "" CACHE PATH "Its build, with shared libraries")
if(KILN_LLAMA_SOURCE AND EXISTS ${KILN_LLAMA_SOURCE}/ggml AND EXISTS ${KILN_LLAMA_BUILD}/bin/libggml.so)
  set(source ${KILN_LLAMA_SOURCE})
  set(folder ${KILN_LLAMA_BUILD})
elseif(KILN_GGML_SOURCE AND KILN_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  set(source ${KILN_GGML_SOURCE})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/host)
else()
  return()
endif()

set(libraries ${folder}/bin/libggml.so ${folder}/bin/libggml-base.so)
add_library(kiln_ggml_host INTERFACE)
target_include_directories(kiln_ggml_host SYSTEM INTERFACE ${source}/ggml/include ${source}/ggml/src)
if(NOT folder STREQUAL KILN_LLAMA_BUILD)
  # The tests need only ggml, and no speed of it.
  include(ExternalProject)
  ExternalProject_Add(
    kiln_ggml_for_tests
    SOURCE_DIR ${source}
    BINARY_DIR ${folder}
    CMAKE_ARGS -DCMAKE_BUILD_TYPE=None -DBUILD_SHARED_LIBS=ON -DGGML_NATIVE=OFF -DGGML_SSE42=OFF -DGGML_AVX=OFF
               -DGGML_AVX2=OFF -DGGML_BMI2=OFF -DGGML_FMA=OFF -DGGML_F16C=OFF -DGGML_LLAMAFILE=OFF -DGGML_CPU_REPACK=OFF
               -DLLAMA_BUILD_COMMON=OFF -DLLAMA_BUILD_APP=OFF -DLLAMA_ALL_WARNINGS=OFF
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target ggml --parallel 2
    BUILD_BYPRODUCTS ${libraries}
    INSTALL_COMMAND ""
    LOG_CONFIGURE ON
    LOG_BUILD ON
    LOG_OUTPUT_ON_FAILURE ON)
  add_dependencies(kiln_ggml_host kiln_ggml_for_tests)
endif()
target_link_libraries(kiln_ggml_host INTERFACE ${libraries} kiln::headers)

add_executable(kiln_ggml_identity write_identity.cpp)
target_link_libraries(kiln_ggml_identity PRIVATE kiln_ggml_host)
add_custom_command(OUTPUT built_for.cpp COMMAND kiln_ggml_identity built_for.cpp DEPENDS kiln_ggml_identity ${libraries} VERBATIM)

add_library(kiln_ggml_objects OBJECT attention.cpp backend.cpp buffer.cpp kernels.cpp lookup.cpp products.cpp report.cpp
                                     takeover.cpp)
target_link_libraries(kiln_ggml_objects PUBLIC kiln_ggml_host kiln::kiln ${CMAKE_DL_LIBS})
set_target_properties(kiln_ggml_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
# Like a native llama.cpp, the back end then suits only this kind of processor.
set(KILN_GGML_FLAGS "-march=native" CACHE STRING "The instruction set of the ggml back end's attention kernels")
separate_arguments(flags NATIVE_COMMAND "${KILN_GGML_FLAGS} -O2 -ffp-contract=fast -Wno-uninitialized")
set_source_files_properties(attention.cpp PROPERTIES COMPILE_OPTIONS "${flags};$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")

# kiln_add_ggml_backend(TARGET SOURCE), where the source defines `built_for`.
function(kiln_add_ggml_backend target source)
  add_library(${target} MODULE ${source})
  target_link_libraries(${target} PRIVATE kiln_ggml_objects)
  # ggml's CPU back end keeps pointers into it.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
  if(NOT KILN_SANITIZE) # clang leaves a sanitizer's functions to the program
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

kiln_add_ggml_backend(kiln_ggml ${CMAKE_CURRENT_BINARY_DIR}/built_for.cpp)
set_target_properties(kiln_ggml PROPERTIES OUTPUT_NAME ggml-kiln LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(KILN_BUILD_TESTS)
  include(${PROJECT_SOURCE_DIR}/tests/bindings/ggml/tests.cmake)
endif()
