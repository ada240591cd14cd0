find_package(GTest REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
include(GoogleTest)

add_library(kiln_test_support INTERFACE)
target_link_libraries(kiln_test_support INTERFACE kiln::kiln GTest::gmock GTest::gtest_main fmt::fmt
                                                  nlohmann_json::nlohmann_json)
target_compile_definitions(
  kiln_test_support INTERFACE KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" KILN_BUILD_DIR="${PROJECT_BINARY_DIR}")
# Tests spend their time in the library and in compilers, so their own code is built for quick compiling.
target_compile_options(kiln_test_support INTERFACE -O0)

file(CONFIGURE OUTPUT headers.cpp CONTENT "")
add_library(kiln_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/headers.cpp)
target_link_libraries(kiln_test_headers PRIVATE kiln_test_support)
kiln_precompile(kiln_test_headers <gmock/gmock.h> <gtest/gtest.h> <nlohmann/json.hpp>)

# One program from the *_test.cpp files of the current folder.
function(kiln_add_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name} ${sources} ${ARGN})
  target_link_libraries(${name} PRIVATE kiln_test_support)
  kiln_precompile(${name} REUSE_FROM kiln_test_headers)
  kiln_unite(${name})
  add_dependencies(${name} kiln_worker)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)
endfunction()

file(GLOB_RECURSE lists CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM lists ${CMAKE_CURRENT_LIST_FILE})
foreach(list IN LISTS lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
