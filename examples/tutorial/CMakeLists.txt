# The project of docs/tutorial.md. It stands alone, and needs an installed kiln.
cmake_minimum_required(VERSION 3.22)
project(hello LANGUAGES CXX)

find_package(kiln REQUIRED)
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE kiln::kiln)
