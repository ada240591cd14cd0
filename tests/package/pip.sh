#!/usr/bin/env bash
# Builds a wheel from a git URL, and uses it in a new virtual environment with the checkout out of reach.
# Further arguments go to pip.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$(readlink -f -- "$0")")/common.sh"
only_if_long

make_origin
rm -rf venv wheels
quietly python3 -m venv venv
CMAKE_BUILD_PARALLEL_LEVEL=$(job_count) hidden venv/bin/pip wheel --no-deps --wheel-dir wheels "git+file://$work/origin" "${@:2}"
quietly venv/bin/pip install wheels/kiln-*.whl
watch_worker "$(echo "$work"/venv/lib/python*/site-packages/kiln/kiln-worker)"
check_python venv
expect_worker
expect "$(hidden venv/bin/kiln devices)" cpu
