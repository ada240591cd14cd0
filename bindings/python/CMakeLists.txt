# The Python package. `pip install` builds it through pyproject.toml, and installs the component `python`.
if(NOT KILN_BUILD_PYTHON)
  return()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(kiln_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _core)
target_compile_definitions(kiln_python PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_python PRIVATE kiln::kiln)
target_link_options(kiln_python PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(kiln_python kiln_command kiln_worker)
# No launch passes through these.
set_source_files_properties(python_tuner.cpp source_kernels.cpp PROPERTIES COMPILE_OPTIONS -O0)

set(in_package DESTINATION kiln COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS kiln_python kiln_command kiln_worker ${in_package})
if(TARGET kiln_mpi)
  install(TARGETS kiln_mpi ${in_package})
endif()
install(DIRECTORY kiln/ ${in_package} PATTERN __pycache__ EXCLUDE)
