# The examples, in build/examples/. Those that need CUDA's headers or nvcc are left out where it is missing.
foreach(name jit prebuilt decoder_layer source_kernel)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE kiln::kiln)
  list(APPEND examples ${name})
endforeach()

foreach(name own_kernel own_quant)
  add_executable(example_${name} ${name}/main.cpp)
  target_link_libraries(example_${name} PRIVATE kiln::kiln)
  list(APPEND examples ${name})
endforeach()

add_executable(example_fixed_cpu fixed_cpu.cpp)
target_link_libraries(example_fixed_cpu PRIVATE kiln::headers)
list(APPEND examples fixed_cpu)

# The CUDA examples link to the tests' stand-ins, so that they run with no GPU. A program of your own links to
# CUDA::cuda_driver, or to nvcc's default runtime.
if(CUDAToolkit_FOUND)
  add_executable(example_cuda_stream cuda_stream.cpp)
  target_include_directories(example_cuda_stream SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(example_cuda_stream PRIVATE kiln::kiln kiln_standin)
  list(APPEND examples cuda_stream)

  target_compile_definitions(example_decoder_layer PRIVATE EXAMPLE_HAS_CUDA)
  target_include_directories(example_decoder_layer SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(example_decoder_layer PRIVATE kiln_standin)
endif()

if(CUDAToolkit_NVCC_EXECUTABLE)
  set(includes -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR} -idirafter=${Boost_INCLUDE_DIRS})
  list(TRANSFORM includes REPLACE "^-idirafter=" "-Xcompiler=-idirafter,")
  add_custom_command(
    OUTPUT fixed_cuda.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -arch=sm_80 --no-compress ${includes} -MD -MF fixed_cuda.d -c
            ${CMAKE_CURRENT_SOURCE_DIR}/fixed_cuda.cu -o ${CMAKE_CURRENT_BINARY_DIR}/fixed_cuda.o
    DEPENDS fixed_cuda.cu
    DEPFILE fixed_cuda.d
    VERBATIM)
  add_executable(example_fixed_cuda fixed_cuda.o)
  set_target_properties(example_fixed_cuda PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(example_fixed_cuda PRIVATE kiln_standin_runtime)
  list(APPEND examples fixed_cuda)
endif()

add_custom_target(kiln_examples)
foreach(name IN LISTS examples)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  add_dependencies(kiln_examples example_${name})
endforeach()
