# A project of your own. It uses an installed kiln, or with -DKILN_URL=<git URL> fetches one.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX)

if(KILN_URL)
  include(FetchContent)
  FetchContent_Declare(kiln GIT_REPOSITORY ${KILN_URL} GIT_TAG main)
  FetchContent_MakeAvailable(kiln)
else()
  find_package(kiln 0.1 REQUIRED)
endif()

add_executable(app main.cpp)
target_link_libraries(app PRIVATE kiln::kiln)
kiln_embed_kernels(app ../own_kernel/axpy_code.hpp)
kiln_prebuild(app ARCH native EMBED norm_bundle WORK --op rmsnorm --shape m=1,n=64)
