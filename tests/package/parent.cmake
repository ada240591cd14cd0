# The CMakeLists.txt of a project that holds kiln in a folder, and uses only its headers.
cmake_minimum_required(VERSION 3.22)
project(parent LANGUAGES CXX)
enable_testing()

add_subdirectory(origin)

add_library(unrelated OBJECT parent.cpp)
add_executable(parent parent.cpp)
target_link_libraries(parent PRIVATE kiln::headers)
add_test(NAME parent COMMAND parent)
install(TARGETS parent)
