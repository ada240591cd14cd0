# Precompiled headers take a third off kiln's own build. Only GCC passes over one that does not suit a file's
# flags, and several files have flags of their own.
function(kiln_precompile target)
  if(PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    set_target_properties(${target} PROPERTIES PCH_WARN_INVALID OFF)
    if(ARGV1 STREQUAL "REUSE_FROM")
      target_precompile_headers(${target} ${ARGN})
    else()
      target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory>
                                <mutex> <optional> <ranges> <set> <thread> <variant> <fmt/format.h> ${ARGN})
    endif()
  endif()
endfunction()
