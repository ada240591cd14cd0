if(KILN_SANITIZE STREQUAL "thread")
  return() # the two sanitizers exclude each other
endif()
kiln_add_tests(gpu_sanitized_tests)
target_compile_options(gpu_sanitized_tests PRIVATE -fsanitize=address -fno-strict-aliasing)
target_link_options(gpu_sanitized_tests PRIVATE -fsanitize=address)
