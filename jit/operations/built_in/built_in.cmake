# Builds variants/ into the library once for each instruction set. The flags are those of jit/device/cpu/isa.cpp.
function(kiln_add_built_in name)
  file(GLOB variants CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/variants/*.cpp)
  add_library(kiln_built_in_${name} OBJECT ${variants})
  set_target_properties(kiln_built_in_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(kiln_built_in_${name} PRIVATE kiln::headers)
  target_compile_definitions(kiln_built_in_${name} PRIVATE KILN_BUILT_IN=built_in_${name})
  # GCC 12 warns of the undefined operands inside its own AVX-512 intrinsics.
  target_compile_options(kiln_built_in_${name} PRIVATE -O2 -fno-strict-aliasing -Wno-uninitialized
                                                       $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> ${ARGN})
  if(KILN_SANITIZE)
    # Optimizing or inlining unrolled loops full of checks takes minutes a file.
    target_compile_options(kiln_built_in_${name} PRIVATE -O0 $<$<STREQUAL:${KILN_SANITIZE},address>:-Dalways_inline=>)
  endif()
  target_sources(kiln PRIVATE $<TARGET_OBJECTS:kiln_built_in_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -march=x86-64 -mavx2 -mfma -mf16c)
  kiln_add_built_in(baseline -march=x86-64)
  kiln_add_built_in(avx2 ${avx2})
  kiln_add_built_in(avx512vnni ${avx2} -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  kiln_add_built_in(baseline -march=armv8-a)
  kiln_add_built_in(neon_dotprod -march=armv8.2-a+dotprod)
else()
  kiln_add_built_in(baseline)
endif()
