# shellcheck shell=bash
# What the scripts share. Sourcing it sets `root`, and puts the tools that tools/setup fetches on the path.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd -P)
deps=$root/build/deps
peers=$(realpath -m -- "${KILN_PEERS:-${HOME:-$deps}/.cache/kiln-peers}")
# The benchmarks' peer: the ggml in this release of llama-cpp-python. tools/setup holds its checksum.
ggml_release=0.3.38
# shellcheck disable=SC2034 # for the scripts that source this
ggml=$peers/ggml-$ggml_release
# The peers of bench/run ops. On Linux both of these builds run on OpenMP's threads, as kiln does.
onednn_release=3.13.4
openblas_release=0.3.34
# shellcheck disable=SC2034 # for the scripts that source this
ops_peers=$peers/onednn-$onednn_release-openblas-$openblas_release
# conda-forge's hipRTC and HIP runtime. build/deps/rocm is a link to it.
hip_release=6.3.3
# shellcheck disable=SC2034 # for the scripts that source this
hip=$peers/hip-$hip_release
export PATH="$PATH:$deps/bin"

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0##*/}: $1"
  exit "${2:-1}"
}

have() { command -v "$1" >/dev/null; }

# Prints the comment that opens the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  say "$output"
  return 1
}

# One for each core that the affinity mask and the container's quota allow, and for each GiB of free memory.
job_count() {
  local count quota period memory
  count=$(nproc)
  if [[ -r /sys/fs/cgroup/cpu.max ]] && read -r quota period </sys/fs/cgroup/cpu.max && [[ $quota != max ]]; then
    count=$((quota / period < count ? quota / period : count))
  fi
  memory=$(awk '/^MemAvailable/ { print int($2 / 1048576) }' /proc/meminfo)
  count=$((memory < count ? memory : count))
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((count > 0 ? count : 1))}"
}

# Ubuntu 22.04's g++ is version 11.
default_compiler_is_old() { have g++ && (($(g++ -dumpversion | cut -d. -f1) < 12)); }

# configure FOLDER [CMAKE ARGUMENTS]. A folder that exists keeps its generator and compiler.
configure() {
  local folder=$1 first=()
  shift
  # CMake refuses a folder that was configured before the checkout moved.
  if [[ ! $(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$folder/CMakeCache.txt" 2>/dev/null) -ef $root ]]; then
    rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
    first=(-G Ninja)
    if have ccache; then first+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
    if [[ -z ${CXX:-} ]] && default_compiler_is_old; then first+=(-DCMAKE_CXX_COMPILER=g++-12); fi
  fi
  quietly cmake -S "$root" -B "$folder" "${first[@]}" "$@"
}

# build FOLDER [TARGET]. Progress goes to standard error, which leaves standard output to results.
build() { cmake --build "$1" --parallel "$(job_count)" --target "${2:-all}" >&2; }
