#!/usr/bin/env bash
# Puts the build's Python package and NumPy into a new virtual environment, and runs the examples there with the
# checkout out of reach; then the package's own tests.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$(readlink -f -- "$0")")/common.sh"
python=${2:?name the Python that the module was built for}

quietly "$python" -m venv --clear --without-pip venv
packages=$(venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
cp -a "$("$python" -c 'import numpy; print(numpy.__path__[0])')"* "$packages"
quietly cmake --install "$built" --component python --prefix "$packages"
watch_worker "$packages/kiln/kiln-worker"
check_python venv
expect_worker
expect "$(hidden venv/bin/python -m kiln --version)" "$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/pyproject.toml")\$"

KILN_BUILD_DIR=$built venv/bin/python -m unittest discover --start-directory "$root/tests/bindings/python" "${@:3}"
