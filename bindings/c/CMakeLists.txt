# The C interface is a part of the library. kiln::c links that, and asks for no C++ standard and no Boost.
target_sources(kiln PRIVATE kiln.cpp)
set_source_files_properties(kiln.cpp TARGET_DIRECTORY kiln PROPERTIES COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")

add_library(kiln_c INTERFACE)
add_library(kiln::c ALIAS kiln_c)
target_include_directories(kiln_c SYSTEM INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(kiln_c INTERFACE $<BUILD_INTERFACE:$<LINK_ONLY:kiln::kiln>> $<INSTALL_INTERFACE:$<LINK_ONLY:kiln_shared>>)
