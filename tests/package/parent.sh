#!/usr/bin/env bash
# Nothing of kiln's own build reaches a project that adds or fetches it. The library is not compiled.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$(readlink -f -- "$0")")/common.sh"
unset CXXFLAGS CMAKE_BUILD_TYPE CMAKE_EXPORT_COMPILE_COMMANDS

make_origin
cp "$root/tests/package/parent.cmake" CMakeLists.txt
cat >parent.cpp <<'END'
#if __has_include(<jit/tuner/engine.hpp>) || __has_include(<tests/support/files.hpp>)
#error "kiln's private folders are on the path"
#endif
#if __has_include(<kiln/kiln.hpp>)
#include <kernel_templates/common/matmul.hpp>
#endif
int main() {}
END

# flags_of FOLDER OBJECT: those of its compiler, but for folders, and files that it reads and writes.
flags_of() { ninja -C "$1" -t commands "$2" | tail -n 1 | sed -E 's/^[^ ]+//; s/ -(isystem |I|MT |MF |o |c )[^ ]+| -MD//g; s/ //g'; }

check_cache() {
  expect "$(<"$1/CMakeCache.txt")" '^CMAKE_BUILD_TYPE:STRING=$' '^CMAKE_CXX_FLAGS_RELEASE:STRING=-O3'
  reject "$(<"$1/CMakeCache.txt")" '^(CPACK_|GTest|BUILD_TESTING|MPI_|Python_|CUDA)'
  reject "$(ls "$1")" 'compile_commands|CPack'
}

quietly cmake -S . -B added -G Ninja
check_cache added
[[ -z $(flags_of added CMakeFiles/unrelated.dir/parent.cpp.o) ]] || die "a target that does not use kiln got flags"
expect "$(flags_of added CMakeFiles/parent.dir/parent.cpp.o)" '^-std=gnu\+\+2.$'
reject "$(ninja -C added -t commands all)" 'origin/(jit|tools|bindings)'
quietly cmake --build added
expect "$(ctest --test-dir added -N)" 'Total Tests: 1$'
quietly cmake --install added --prefix "$work/prefix"
[[ $(find prefix ! -type d) == prefix/bin/parent ]] || die "kiln installed files with its parent"

quietly cmake -S examples/project -B fetched -G Ninja -DKILN_URL="file://$work/origin"
check_cache fetched
expect "$(flags_of fetched CMakeFiles/app.dir/main.cpp.o)" '^-std=gnu\+\+2.$'
commands=$(ninja -C fetched -t commands all)
expect "$commands" 'o _deps/kiln-build/kiln-worker' 'kiln-build/kiln prebuild'
reject "$commands" 'kiln-src/(tests|bench|examples)/'
