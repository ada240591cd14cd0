kiln_add_tests(rocm_tests)
target_link_libraries(rocm_tests PRIVATE kiln_standin_hip)
if(TARGET kiln_command)
  add_dependencies(rocm_tests kiln_command)
endif()

find_path(KILN_HIP_HEADERS hip/hip_runtime_api.h HINTS $ENV{ROCM_PATH}/include /opt/rocm/include
                                                       ${PROJECT_BINARY_DIR}/deps/hip-headers)
if(KILN_HIP_HEADERS)
  target_sources(rocm_tests PRIVATE declarations.cpp)
  target_include_directories(rocm_tests SYSTEM PRIVATE ${KILN_HIP_HEADERS})
endif()
