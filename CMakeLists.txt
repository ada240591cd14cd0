cmake_minimum_required(VERSION 3.22)
project(kiln VERSION 0.1.0 DESCRIPTION "Kernels that tune themselves" LANGUAGES CXX)

option(KILN_BUILD_TOOLS "Build the kiln command" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
set(KILN_GGML_SOURCE "" CACHE PATH "A llama.cpp source tree, to compile the benchmarks against")
set(KILN_GGML_BUILD "" CACHE PATH "Its static build, to link them with")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    set(CMAKE_CXX_FLAGS_RELEASE "-O2" CACHE STRING "" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
endif()

include(cmake/sanitize.cmake)

find_package(Boost 1.74 REQUIRED COMPONENTS context)

# Policies and plain instantiation: headers only.
add_library(kiln_headers INTERFACE)
add_library(kiln::headers ALIAS kiln_headers)
target_include_directories(kiln_headers INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
target_compile_features(kiln_headers INTERFACE cxx_std_20)
target_link_libraries(kiln_headers INTERFACE Boost::headers)

add_subdirectory(jit)
if(KILN_BUILD_TOOLS AND EXISTS ${PROJECT_SOURCE_DIR}/tools/CMakeLists.txt)
  add_subdirectory(tools)
endif()
if(KILN_BUILD_TESTS)
  enable_testing()
  # The library needs no toolkit; a few tests and examples do.
  find_package(CUDAToolkit 12 QUIET)
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if(KILN_GGML_SOURCE)
  add_subdirectory(bench)
endif()
