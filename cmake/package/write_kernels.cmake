# Writes the source file of kiln_embed_kernels(). OUT.cmake lists the files, and their names.
include("${OUT}.cmake")

function(literal_of hex result)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${hex}")
  set(${result} "\"${escaped}\"sv" PARENT_SCOPE)
endfunction()

set(text "#include <kiln/embed.hpp>\n\nusing std::literals::operator\"\"sv;\n\n")
string(APPEND text "extern \"C\" bool ${SYMBOL};\nbool ${SYMBOL} = [] {\n")
foreach(file name IN ZIP_LISTS files names)
  string(HEX "${name}" name)
  file(READ "${file}" contents HEX)
  literal_of("${name}" name)
  literal_of("${contents}" contents)
  string(APPEND text "  kiln::detail::add_program_source(${name}, ${contents});\n")
endforeach()
file(WRITE "${OUT}" "${text}  return true;\n}();\n")
