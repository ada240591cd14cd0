# Writes every file under kernel_templates/ into one C++ source, as text.
# cmake -D ROOT=<source folder> -D OUT=<file> -P embed.cmake
file(GLOB_RECURSE names RELATIVE ${ROOT} ${ROOT}/kernel_templates/*.hpp ${ROOT}/kernel_templates/*.cuh)
set(text "#include \"jit/compile/embedded.hpp\"\n\nnamespace kiln::detail {\n\n")
# With the suffix, no compiler counts the characters at compile time, which clang refuses to do for so many.
string(APPEND text "using namespace std::string_view_literals;\n\n")
string(APPEND text "std::span<const EmbeddedFile> embedded_files() {\n  static constexpr EmbeddedFile files[] = {\n")
foreach(name IN LISTS names)
  file(READ ${ROOT}/${name} contents)
  string(APPEND text "      {\"${name}\", R\"kiln_embedded(${contents})kiln_embedded\"sv},\n")
endforeach()
string(APPEND text "  };\n  return files;\n}\n\n}  // namespace kiln::detail\n")
file(WRITE ${OUT} "${text}")
