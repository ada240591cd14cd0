# What tools/sanitize builds with.
set(KILN_SANITIZE "" CACHE STRING "thread, or address for AddressSanitizer and UndefinedBehaviorSanitizer")

if(KILN_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
  add_compile_definitions(KILN_PLAIN_THREADS)
elseif(KILN_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=undefined)
elseif(KILN_SANITIZE)
  message(FATAL_ERROR "KILN_SANITIZE must be thread or address, and not '${KILN_SANITIZE}'")
endif()

if(KILN_SANITIZE)
  add_compile_definitions(KILN_SANITIZED)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-g1;-fno-omit-frame-pointer>")
  add_link_options("$<$<LINK_LANGUAGE:CXX>:${sanitizers}>")
endif()
