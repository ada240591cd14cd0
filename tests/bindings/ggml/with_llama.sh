#!/usr/bin/env bash
# The back end in the pinned llama.cpp itself, which takes long to build: ggml's test-backend-ops, a small model
# of each architecture that llama.cpp can generate, tools/llama-setup and the benchmark.
set -euo pipefail
# shellcheck source=tools/common.sh
source "$(dirname -- "$(readlink -f -- "$0")")/../../../tools/common.sh"
# shellcheck source=tools/llama/build.sh
source "$root/tools/llama/build.sh"

[[ ${KILN_LONG_TESTS:-} == 1 ]] || die "skipped; set KILN_LONG_TESTS=1" 77
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export KILN_CACHE=$folder/cache

build_llama '' test-backend-ops test-llama-archs
build_backend
status=0
GGML_BACKEND_PATH=$backend "$llama_build/bin/test-backend-ops" -b KILN >"$folder/log" 2>&1 || status=$?
grep -E 'FAIL|tests passed' "$folder/log"
((status == 0)) || die "test-backend-ops failed"
grep -E 'kiln: ran [1-9][0-9]* products .* [1-9][0-9]* attentions' "$folder/log" || die "kiln's kernels did not run"

configure "$root/build" -DKILN_BUILD_TESTS=ON
build "$root/build" kiln_ggml_same_logits
mkdir "$folder/models"
quietly "$llama_build/bin/test-llama-archs" --seed 1 --out "$folder/models"
agreed=0 differed=0
for model in "$folder"/models/*.gguf; do
  if OMP_WAIT_POLICY=passive "$root/build/kiln_ggml_same_logits" "$model" "$folder/quantized" &>"$folder/log"; then
    agreed=$((agreed + 1))
  elif grep -q 'stock ran' "$folder/log"; then
    differed=$((differed + 1))
    say "${model##*/}: $(cat "$folder/log")"
  fi
done
say "$agreed generated models gave stock's logits, and $differed did not"
((agreed > 0 && differed == 0)) || die "the logits differ"

model=$root/../shared/data/gguf/stories260k-q4_k_m.gguf
[[ -e $model ]] || die "skipped tools/llama-setup and bench/run llama: there is no $model" 77
"$root/tools/llama-setup" "$model" --budget 0 | tee "$folder/log"
grep -q 'GGML_BACKEND_PATH=.*llama-server' "$folder/log"
"$root/bench/run" llama "$model" --filter prompt --rounds 1 --budget 0 --json | grep peer_peak_bytes
