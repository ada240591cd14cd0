kiln_add_tests(docs_tests)
# One snippet has the assembler include a bundle.
configure_file(../jit/cache/format1/sample.kiln model.kiln COPYONLY)
set_source_files_properties(snippets_test.cpp PROPERTIES COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND OR NOT TARGET kiln_command)
  message(STATUS "The manual's commands and links are not tested: that needs Python 3.10 and the kiln command")
  return()
endif()

set(manual ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/manual.py --build ${PROJECT_BINARY_DIR})
add_test(NAME Manual.BlocksAndLinks COMMAND ${manual} check)
add_test(NAME Manual.FaultsAreFound COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/manual_test.py)
set_tests_properties(Manual.FaultsAreFound PROPERTIES ENVIRONMENT KILN_BUILD=${PROJECT_BINARY_DIR})

# A page with no command to run shows as skipped.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  file(STRINGS ${page} fences REGEX "^ *```sh")
  if(fences)
    cmake_path(GET page STEM name)
    add_test(NAME Manual.Commands/${name} COMMAND ${manual} run ${page})
    set_tests_properties(Manual.Commands/${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()
