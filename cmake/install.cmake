# What `cmake --install` and CPack put in place. All of it finds its other parts by relative paths.
include(CMakePackageConfigHelpers)

# An installed kiln is a shared library, so that its users need none of the libraries that it is built from.
file(CONFIGURE OUTPUT shared.cpp CONTENT "")
add_library(kiln_shared SHARED ${PROJECT_BINARY_DIR}/shared.cpp)
target_link_libraries(kiln_shared PRIVATE -Wl,--whole-archive kiln -Wl,--no-whole-archive PUBLIC kiln_headers)
target_link_options(kiln_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map
                    LINKER:-Bsymbolic-functions)
# Public structs grow between minor versions, so a program must not load a library of another.
set_target_properties(
  kiln_shared PROPERTIES OUTPUT_NAME kiln EXPORT_NAME kiln VERSION ${PROJECT_VERSION}
                         SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                         LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)
if(KILN_SANITIZE) # its runtime must be the first library of a program
  target_link_options(kiln_shared INTERFACE ${sanitizers})
endif()
set_target_properties(kiln_headers PROPERTIES EXPORT_NAME headers)
set_target_properties(kiln_c PROPERTIES EXPORT_NAME c)

set(exported kiln_shared kiln_headers kiln_c)
if(KILN_BUILD_TOOLS)
  set_target_properties(kiln_command PROPERTIES EXPORT_NAME command)
  list(APPEND exported kiln_command)
  if(TARGET kiln_mpi)
    install(TARGETS kiln_mpi DESTINATION lib/kiln)
  endif()
endif()
add_custom_target(kiln_installed) # all that is installed, and no more
add_dependencies(kiln_installed ${exported} kiln_worker)
install(TARGETS ${exported} EXPORT kiln INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS kiln_worker)
install(DIRECTORY include/kiln kernel_templates TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs/ TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kiln)
write_basic_package_version_file(kilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT kiln NAMESPACE kiln:: FILE kilnTargets.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/kilnConfigVersion.cmake DESTINATION ${package_folder})
install(DIRECTORY cmake/package/ DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/kiln.pc.in kiln.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kiln.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  find_program(KILN_DPKG_SHLIBDEPS dpkg-shlibdeps)
  if(KILN_DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_PACKAGE_VENDOR "The kiln authors")
  set(CPACK_PACKAGE_CONTACT "The kiln authors")
  set(CPACK_PACKAGE_DESCRIPTION "kiln compiles, checks and times variants of a kernel, and caches the fastest.")
  set(CPACK_PACKAGE_FILE_NAME kiln-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/(build[^/]*|\\.cache)/")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libboost-dev (>= 1.74)")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++ | c++-compiler")
  include(CPack)
endif()
