# shellcheck shell=bash
# What these tests share. Each takes the build folder, and works in a temporary one with a cache of its own.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../tools/common.sh"

built=$(realpath -- "${1:?name the build folder}")
# A folder that is named is kept, so that a long test goes on where it stopped.
if [[ -n ${KILN_TEST_FOLDER:-} ]]; then
  work=$KILN_TEST_FOLDER/${0##*/}
  mkdir -p "$work"
else
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
fi
cd "$work"
rm -rf cache
export KILN_CACHE=$work/cache PYTHONDONTWRITEBYTECODE=1
cp -au "$root/examples" .

only_if_long() { [[ ${KILN_LONG_TESTS:-} == 1 ]] || die "skipped: set KILN_LONG_TESTS=1" 77; }

# expect TEXT PATTERN...
expect() {
  local text=$1 pattern
  shift
  for pattern; do grep -qE -- "$pattern" <<<"$text" || die "no '$pattern' in: $text"; done
}

# reject TEXT PATTERN
reject() { if grep -E -- "$2" <<<"$1"; then die "found '$2'"; fi; }

# Runs a command with the checkout and the build folder out of reach, where the system lets a user mount.
hidden() {
  local unshare=(unshare --mount)
  ((EUID == 0)) || unshare+=(--map-root-user)
  if "${unshare[@]}" mount -t tmpfs none "$built" 2>/dev/null; then
    # shellcheck disable=SC2016 # for the inner shell
    "${unshare[@]}" bash -c 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && exec "${@:3}"' - "$built" "$root" "$@"
  else
    say "This system allows no mount namespace, so the checkout stays in reach of $1"
    "$@"
  fi
}

# Makes ./origin a git repository of the checkout's files as they are now.
make_origin() {
  mkdir -p origin
  tar -C "$root" --anchored --exclude='./build*' --exclude=./.git --exclude=./.cache --exclude='./*venv' -c . | tar -C origin -x
  quietly git -C origin init --initial-branch=main
  quietly git -C origin add --all
  quietly git -C origin -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --allow-empty -m Snapshot
}

# Puts a script in a worker's place that leaves the file ./worker-ran.
watch_worker() {
  mv "$1" "$1.real"
  printf '#!/bin/bash\ntouch %q\nexec %q "$@"\n' "$work/worker-ran" "$1.real" >"$1"
  chmod +x "$1"
  rm -f worker-ran
}

expect_worker() { [[ -e worker-ran ]] || die "the worker that was installed was not used"; }

# check_app PROGRAM, which examples/project built. Its sources are out of reach too.
check_app() {
  local output
  mv examples moved
  output=$(hidden "$1" 2>&1) || true
  mv moved examples
  expect "$output" '^axpy is right \(tuned\)' '=.* \(tuned\)$' '^right, with an NMSE' '^the norm is right \(bundle\)'
}

# check_python VENV
check_python() {
  expect "$(hidden "$1/bin/python" examples/python/matmul.py)" ' tuned$' 'Bound$'
  expect "$(hidden "$1/bin/python" examples/python/own_kernel.py)" '^Best: TILE='
}
