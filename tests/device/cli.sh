#!/usr/bin/env bash
# The xishu program on a device, and the cache of built programs. usage: cli.sh XISHU
set -euo pipefail
xishu=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XISHU_CACHE_DIR=$scratch/programs
printf '%%%%MatrixMarket matrix coordinate real general\n2 3 2\n1 3 4\n2 1 5\n' >"$scratch/a.mtx"

# says PATTERN COMMAND...
says() {
    local text
    text=$("${@:2}" 2>&1) || true
    grep -qE "$1" <<<"$text" || { echo "${*:2} did not print '$1', but: $text"; exit 1; }
}
multiplies() { says '^check +ok' "$xishu" spmm "$scratch/a.mtx" --check; }
files() { stat -c '%i %s' "$XISHU_CACHE_DIR"/*; }

says '^\* opencl:' "$xishu" devices
says '^instruction set' "$xishu" spmm "$scratch/a.mtx" --device cpu
says 'there is no device opencl:99' "$xishu" spmm "$scratch/a.mtx" --device opencl:99
says "XISHU_DEVICE is 'gpu'" env XISHU_DEVICE=gpu "$xishu" spmm "$scratch/a.mtx"
says 'there is no OpenCL device' env OCL_ICD_VENDORS="$scratch" "$xishu" spmm "$scratch/a.mtx"

# Two processes fill the cache at once, and a third only reads it.
multiplies &
multiplies
wait $!
before=$(files)
says '^device +opencl:' "$xishu" spmm "$scratch/a.mtx"
[ "$(files)" = "$before" ]

# The manual's opening commands.
opening=$(awk '/^```sh/ {on = 1; next} /^```/ {exit} on' "$(dirname "$0")/../../docs/device.md")
says '^check +ok' env -C "$scratch" -u XISHU_DEVICE PATH="${xishu%/*}:$PATH" bash -ec "$opening"

# A damaged file is replaced.
truncate -s -9 "$XISHU_CACHE_DIR"/*
damaged=$(files)
multiplies
[ "$(files)" != "$damaged" ]
