add_library(kiln_standin_core OBJECT contexts.cpp memory.cpp modules.cpp streams.cpp twin.cpp)
kiln_unite(kiln_standin_core)
target_link_libraries(kiln_standin_core PRIVATE kiln::kiln fmt::fmt)
target_compile_definitions(kiln_standin_core PRIVATE KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                     KILN_TWINS_DIR="${PROJECT_BINARY_DIR}/standin/twins")

# build/standin/libcuda.so.1. A program gets it with LD_LIBRARY_PATH, or by linking to it.
add_library(kiln_standin SHARED $<TARGET_OBJECTS:kiln_standin_core>)
set_target_properties(kiln_standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

# build/standin/hip/libamdhip64.so.6, likewise. Its calls into the core must stay within it.
add_library(kiln_standin_hip SHARED hip.cpp $<TARGET_OBJECTS:kiln_standin_core>)
target_link_options(kiln_standin_hip PRIVATE LINKER:-Bsymbolic)
set_target_properties(kiln_standin_hip PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 6)

foreach(library kiln_standin kiln_standin_hip)
  target_link_libraries(${library} PRIVATE kiln::kiln fmt::fmt)
  target_link_options(${library} PRIVATE LINKER:--exclude-libs,ALL)
  if(NOT KILN_SANITIZE) # clang leaves a sanitizer's functions to the program
    target_link_options(${library} PRIVATE LINKER:-z,defs)
  endif()
endforeach()

add_library(kiln_standin_runtime SHARED runtime.cpp)
target_link_libraries(kiln_standin_runtime PUBLIC kiln_standin PRIVATE kiln::headers)

foreach(library kiln_standin_core kiln_standin kiln_standin_hip kiln_standin_runtime)
  target_compile_options(${library} PRIVATE -O0)
  set_target_properties(${library} PROPERTIES CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
endforeach()
set_target_properties(kiln_standin_hip PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin/hip)
