#!/usr/bin/env bash
# Installs the build, moves it, and uses it from C++ and C with the checkout out of reach. Then the packages.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$(readlink -f -- "$0")")/common.sh"

quietly cmake --install "$built" --prefix "$work/first"
prefix="$work/moved prefix"
mv first "$prefix"
files=$(cd "$prefix" && find . ! -type d | sort)
if grep -rIlF -e "$root/" -e "$built" "$prefix"; then die "these files name the checkout"; fi
watch_worker "$prefix/bin/kiln-worker"

for project in project c; do
  quietly hidden cmake -S "examples/$project" -B "$project" -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
  quietly hidden cmake --build "$project"
done
reject "$(ninja -C project -t commands app)" 'libfmt|zstd|xxhash|boost_context|openmp|-Wall'
check_app project/app
expect_worker
expect "$(hidden c/matmul)" '^-2 -2, by .* \(tuned\)$'

export PKG_CONFIG_PATH
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name kiln.pc)")
if have pkg-config; then
  eval "flags=($(pkg-config --cflags --libs kiln))"
  # shellcheck disable=SC2154 # the line above sets it
  hidden cc -std=c99 -pedantic -Wall -Wextra -Werror examples/c/matmul.c "${flags[@]}" -o by-hand
  expect "$(LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. hidden ./by-hand)" '^-2 -2, by .* \(cache\)$'
fi

if [[ -e $built/kiln-mpi.so ]]; then
  # A damaged module shows which one is opened, and starts no MPI.
  echo damaged >"$prefix/lib/kiln/kiln-mpi.so"
  expect "$(OMPI_COMM_WORLD_SIZE=2 hidden "$prefix/bin/kiln" tune --op rmsnorm --device cpu --no-compile 2>&1)" \
    'cannot be loaded .*moved prefix/lib/kiln/kiln-mpi.so'
fi

quietly cpack --config "$built/CPackConfig.cmake" -B packages
mkdir unpacked
tar -C unpacked --strip-components=1 -xf packages/kiln-*.tar.gz
diff <(echo "$files") <(cd unpacked && find . ! -type d | sort)
expect "$(hidden unpacked/bin/kiln --version)" '[0-9]+\.[0-9]+\.[0-9]+'
if have dpkg-shlibdeps; then
  expect "$(dpkg-deb --field packages/kiln_*.deb Depends)" libboost-dev libstdc\\+\\+6
  dpkg-deb --extract packages/kiln_*.deb deb
  diff <(echo "$files") <(cd deb/usr && find . ! -type d | sort)
fi
