# Most of a file's time goes into headers and templates that its neighbours use too. Compiling a folder as one
# unit shortens a clean build, but an edit then costs more, and two files of a folder cannot share a private name.
option(KILN_UNITY "Compile the sources of each folder together" ON)

# CMake leaves out a file that has flags of its own.
function(kiln_unite)
  foreach(target IN LISTS ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${KILN_UNITY} UNITY_BUILD_MODE GROUP)
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>) # takes a source for a header
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source NORMALIZE)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      cmake_path(IS_PREFIX PROJECT_BINARY_DIR "${source}" generated)
      if(NOT generated)
        set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
      endif()
    endforeach()
  endforeach()
endfunction()
