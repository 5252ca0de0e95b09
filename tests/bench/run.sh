#!/usr/bin/env bash
# Usage: run.sh [SECTION]...
# A slowdown is the median ratio of a traced turn to the untraced one next to it. The tool `none` shows the noise.
# LOADS and TOOLS, if set, replace a section's own. CLIENT=polling keeps wrk awake. The eBPF tools need root.
set -euo pipefail
ROOT=$(cd "$(dirname "$0")/../.." && pwd)
BUILD=$(cd "$ROOT" && realpath "${BUILD:-build}")
BENCH=$ROOT/tests/bench UVTRACE=$BUILD/uvtrace SHIM=$BUILD/libuvtrace.so
NODE=$(readlink -f "$(command -v "${NODE:-node}")") ROUNDS=${ROUNDS:-3} TURNS=${TURNS:-20}
NODE_PATH=$("$ROOT/tests/tools/npm-install.sh" "$ROOT/tests/npm" "$BUILD/npm")
export NODE_PATH LC_ALL=C
# shellcheck source=tests/bench/measure.sh
source "$BENCH/measure.sh"
# shellcheck source=tests/bench/reading.sh
source "$BENCH/reading.sh"
# shellcheck source=tests/bench/idle.sh
source "$BENCH/idle.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# compare NODE LOADS TOOLS
compare() {
    local load tool round
    echo "Node $("$1" -v), $ROUNDS rounds of $TURNS turns"
    echo
    for load in ${LOADS:-$2}; do
        for ((round = 0; round < ROUNDS; round++)); do
            for tool in ${TOOLS:-$3}; do
                [[ $tool != bpf* ]] || ((EUID == 0)) || continue
                # bpftrace follows one process, and a cluster's work is in its children.
                [[ $load/$tool != cluster/bpftrace ]] || continue
                measure "$1" "$load" "$tool"
            done
        done
    done | awk -f "$BENCH/summarize.awk"
}

bench_preload() {
    compare "$NODE" 'immediate await pingpong stat http stall' 'none preload always-on node.environment'
}

bench_js() {
    compare "$NODE" 'immediate await pingpong http' 'detail-js node.async_hooks'
}

bench_bpf() {
    compare "$NODE" 'immediate await pingpong stat http stall' 'bpf bpf-unlimited bpftrace'
}

bench_live() {
    compare "$NODE" http 'top watch metrics'
}

bench_real() {
    local node
    for node in $("$ROOT/tests/tools/node-builds.sh" "$BUILD/nodes" official-20.20.2 official-26.15.1); do
        compare "$node" 'express fastify cluster zlib tsc' \
            'none preload always-on detail-js bpf cpu-prof node.environment bpftrace blocked-at'
        echo
    done
}

microseconds_for() {
    local started=${EPOCHREALTIME/./}
    "$@" >/dev/null 2>&1
    echo $((${EPOCHREALTIME/./} - started))
}

bench_start() {
    local base
    for _ in $(seq 60); do
        base="turn $(microseconds_for "$NODE" -e 0)000 1"
        echo "node-e-0 record $base $(microseconds_for "$UVTRACE" record -- "$NODE" -e 0)000 1"
        echo "node-e-0 run $base $(microseconds_for "$UVTRACE" run -- "$NODE" -e 0)000 1"
        echo "node-e-0 always-on $base $(LD_PRELOAD=$SHIM microseconds_for "$NODE" -e 0)000 1"
        echo "node-e-0 record-uncached $base $(XDG_CACHE_HOME=/proc/none microseconds_for "$UVTRACE" record -- "$NODE" -e 0)000 1"
    done | awk -f "$BENCH/summarize.awk" | cut -d '|' -f 1-4,6,7 | sed 's/$/|/'
}

(($#)) || set -- start preload js bpf live idle reading real
for section; do
    printf '\n## %s\n\n' "$section"
    "bench_$section"
done
