kiln_add_tests(bulk_tests)

if(CUDAToolkit_NVCC_EXECUTABLE)
  add_test(NAME BulkNvcc.BuildsVariants
           COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -arch=sm_80 -Werror all-warnings
                   -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR} -Xcompiler=-idirafter,${Boost_INCLUDE_DIRS}
                   -c ${CMAKE_CURRENT_SOURCE_DIR}/variants.cu -o variants.o)
endif()
