kiln_add_tests(dense_tests)
