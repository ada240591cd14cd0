# Included by bindings/ggml, since these need its targets.
set(here ${CMAKE_CURRENT_LIST_DIR})

file(CONFIGURE OUTPUT stale.cpp CONTENT
  "namespace kiln::ggml { extern const char* const built_for = \"ggml 0.1.0 (commit 0000000)\"; }\n")
kiln_add_ggml_backend(kiln_ggml_stale ${CMAKE_CURRENT_BINARY_DIR}/stale.cpp)

add_executable(kiln_ggml_test_host ${here}/host.cpp)
target_compile_options(kiln_ggml_test_host PRIVATE -O0)

add_executable(ggml_tests ${here}/backend_test.cpp ${here}/use_test.cpp)
kiln_unite(ggml_tests)
target_link_libraries(ggml_tests PRIVATE kiln_test_support)
add_dependencies(ggml_tests kiln_ggml kiln_ggml_stale kiln_ggml_test_host kiln_command)
target_compile_definitions(ggml_tests PRIVATE KILN_GGML_HOST="$<TARGET_FILE:kiln_ggml_test_host>"
                                              KILN_GGML_STALE_BACKEND="$<TARGET_FILE:kiln_ggml_stale>")

# with_llama.sh builds this, once there is a libllama.
add_executable(kiln_ggml_same_logits EXCLUDE_FROM_ALL ${here}/same_logits.cpp)
target_include_directories(kiln_ggml_same_logits SYSTEM PRIVATE ${source}/include)
target_link_directories(kiln_ggml_same_logits PRIVATE ${folder}/bin)
target_link_libraries(kiln_ggml_same_logits PRIVATE -lllama)
set_target_properties(kiln_ggml_same_logits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

foreach(target ggml_tests kiln_ggml_test_host kiln_ggml_same_logits)
  target_link_libraries(${target} PRIVATE kiln_ggml_host)
  target_compile_definitions(${target} PRIVATE KILN_GGML_BACKEND="$<TARGET_FILE:kiln_ggml>")
endforeach()
include(GoogleTest)
# The tests use more threads than a small machine has cores.
gtest_discover_tests(ggml_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600 ENVIRONMENT OMP_WAIT_POLICY=passive)

add_test(NAME GgmlUse.InLlamaCpp COMMAND ${here}/with_llama.sh)
set_tests_properties(GgmlUse.InLlamaCpp PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON TIMEOUT 7200)
