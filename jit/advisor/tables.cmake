# Embeds the tables that the pretrained advisor is fitted to.
set(text "#include \"jit/advisor/hardware.hpp\"\n")
foreach(name gpus decode)
  set(table ${CMAKE_CURRENT_LIST_DIR}/data/${name}.csv)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  file(READ ${table} contents)
  string(APPEND text "const std::string_view kiln::advisor::${name}_csv = R\"csv(${contents})csv\";\n")
endforeach()
file(CONFIGURE OUTPUT advisor_tables.cpp CONTENT "@text@" @ONLY)
target_sources(kiln PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/advisor_tables.cpp)
# Reading and writing files is all that these do, and the first is slow to optimize.
set_source_files_properties(advisor/stored.cpp advisor/measurements.cpp PROPERTIES COMPILE_OPTIONS -Og)
