cmake_minimum_required(VERSION 3.22)
project(matmul LANGUAGES C)

find_package(kiln 0.1 REQUIRED)
add_executable(matmul matmul.c)
target_link_libraries(matmul PRIVATE kiln::c)
