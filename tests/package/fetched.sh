#!/usr/bin/env bash
# Builds examples/project with a kiln from a git URL, and runs it with all sources out of reach.
# shellcheck source=tests/package/common.sh
source "$(dirname -- "$(readlink -f -- "$0")")/common.sh"
only_if_long

make_origin
quietly hidden cmake -S examples/project -B project -G Ninja -DKILN_URL="file://$work/origin"
hidden cmake --build project --parallel "$(job_count)"
worker=$work/project/_deps/kiln-build/kiln-worker
watch_worker "$worker"
check_app project/app
mv "$worker.real" "$worker"
expect_worker
