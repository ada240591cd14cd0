# find_package(kiln) gives kiln::kiln, kiln::headers, kiln::c and kiln::command, and the functions
# kiln_embed_kernels() and kiln_prebuild().
if(CMAKE_VERSION VERSION_LESS 3.22)
  set(kiln_FOUND FALSE)
  set(kiln_NOT_FOUND_MESSAGE "kiln needs CMake 3.22 or later")
  return()
endif()

# Only the C++ headers need anything else.
if(CMAKE_CXX_COMPILER_LOADED AND NOT kiln_FIND_COMPONENTS STREQUAL "c")
  find_path(KILN_HANA_INCLUDE_DIR boost/hana.hpp HINTS ${Boost_INCLUDE_DIRS} ${Boost_ROOT} ${BOOST_ROOT} ENV BOOST_ROOT
            PATH_SUFFIXES include)
  mark_as_advanced(KILN_HANA_INCLUDE_DIR)
  if(NOT KILN_HANA_INCLUDE_DIR)
    set(kiln_FOUND FALSE)
    set(kiln_NOT_FOUND_MESSAGE "kiln's C++ headers need Boost's. Install libboost-dev, or set KILN_HANA_INCLUDE_DIR.")
    return()
  endif()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.22)
include("${CMAKE_CURRENT_LIST_DIR}/kilnTargets.cmake")
if(KILN_HANA_INCLUDE_DIR)
  set_property(TARGET kiln::headers APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${KILN_HANA_INCLUDE_DIR}")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/embed_kernels.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/prebuild.cmake")

foreach(kiln_component IN LISTS kiln_FIND_COMPONENTS)
  if(NOT TARGET kiln::${kiln_component} AND kiln_FIND_REQUIRED_${kiln_component})
    set(kiln_FOUND FALSE)
    set(kiln_NOT_FOUND_MESSAGE "this kiln has no component '${kiln_component}'")
  endif()
endforeach()
unset(kiln_component)
cmake_policy(POP)
