kiln_add_tests(c_tests)
