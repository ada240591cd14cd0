# shellcheck shell=bash
# shellcheck disable=SC2154 # tools/common.sh comes first
# Builds llama.cpp, and kiln's back end for it. tools/llama-setup and bench/run llama share this.

# Whether a build folder has shared libraries that are no older than the source's headers, and these programs.
is_usable_build() {
  local source=$1 folder=$2 file
  shift 2
  for file in libggml.so libggml-base.so "$@"; do [[ -e $folder/bin/$file ]] || return; done
  [[ -z $(find "$source/ggml" -name '*.h' -newer "$folder/bin/libggml-base.so" -path '*/include/*' -print -quit) ]]
}

# build_llama SOURCE PROGRAM... sets llama_source and llama_build. With an empty SOURCE it takes the pinned release.
# A checkout's own build/ is used as it is, if it will do. Nothing is written into a checkout.
build_llama() {
  local program processor
  llama_source=$(realpath -m -- "${1:-$ggml/source}")
  shift
  # A native build suits one kind of processor, and a home folder may serve several.
  processor=$(grep -m2 -E '^(model name|flags|Features|CPU part)' /proc/cpuinfo | sha256sum | cut -c1-12)
  if [[ $llama_source == "$(realpath -m -- "$ggml/source")" ]]; then
    "$root/tools/setup" bench
    llama_build=$ggml/llama-$processor
  else
    "$root/tools/setup"
    llama_build=$llama_source/build
    is_usable_build "$llama_source" "$llama_build" "$@" && return
    llama_build=$peers/llama-$(sha256sum <<<"$llama_source" | cut -c1-12)-$processor
  fi
  if [[ ! -e $llama_build/build.ninja ]]; then
    say "Building llama.cpp for this machine in $llama_build"
    mkdir -p "$llama_build"
    cp "$root/tools/llama/quick_build.cmake" "$llama_build/"
    quietly cmake -S "$llama_source" -B "$llama_build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=ON \
      -DGGML_NATIVE=ON -DGGML_OPENMP=ON -DGGML_CCACHE=OFF -DLLAMA_{OPENSSL,USE_PREBUILT_UI,BUILD_EXAMPLES,BUILD_APP}=OFF \
      -DCMAKE_PROJECT_INCLUDE="$llama_build/quick_build.cmake"
  fi
  for program; do build "$llama_build" "$program"; done
}

# Sets backend, a copy that later builds of kiln for another llama.cpp leave alone.
build_backend() {
  configure "$root/build" -DKILN_BUILD_TOOLS=ON -DKILN_LLAMA_SOURCE="$llama_source" -DKILN_LLAMA_BUILD="$llama_build"
  build "$root/build" kiln_command
  build "$root/build" kiln_ggml || die "the back end does not build for $llama_source; docs/llama.md names the versions tested"
  backend=$peers/backends/$(sha256sum <<<"$llama_build" | cut -c1-12)/libggml-kiln.so
  mkdir -p "${backend%/*}"
  # A running server may have the old one mapped.
  cp "$root/build/libggml-kiln.so" "$backend.$$"
  mv "$backend.$$" "$backend"
}

# run_python SCRIPT [ARGUMENTS]
run_python() {
  have python3 || die "this needs python3"
  PYTHONPATH=$root/tools/llama python3 -B "$@"
}
