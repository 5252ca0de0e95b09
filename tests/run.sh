#!/usr/bin/env bash
# Usage: tests/run.sh [--node PATH]... [--each-node-only] [PATTERN]
#
# Runs the unit test programs and the functions in tests/e2e/*.sh whose "file/function" matches PATTERN.
# A `test_*` function runs once, on the first Node; an `each_node_*` function runs on all of them.
# Each has a process group, a scratch folder and a time limit of its own.
set -u
ROOT=$(cd "$(dirname "$0")/.." && pwd)
BUILD=$(cd "$ROOT" && realpath "${BUILD:-build}")
export ROOT BUILD
readonly SKIPPED=77 TIME_LIMIT=300

nodes=() pattern=. prefixes='test|each_node'
while (($#)); do
    case $1 in
    --node) nodes+=("$(node=$(command -v "$2") && realpath -s "$node")") || { echo "no such node: $2" >&2; exit 2; }; shift ;;
    --each-node-only) prefixes=each_node ;;
    *) pattern=$1 ;;
    esac
    shift
done
((${#nodes[@]})) || nodes=("$(command -v node)")

passed=0 failed=0 skipped=0
work=$(mktemp -d)
chmod 755 "$work"
trap 'rm -rf "$work"' EXIT
trap '[[ -z ${group:-} ]] || kill -KILL -- "-$group"; exit 130' INT TERM
export XDG_CACHE_HOME=$work/cache

run_case() {
    local name=$1 scratch status started=$SECONDS
    shift
    scratch=$(mktemp -d -p "$work")
    # Job control gives the case its own group, and leaves SIGINT at its default.
    set -m
    (cd "$scratch" && exec timeout --foreground -s KILL "$TIME_LIMIT" "$@") </dev/null >"$work/log" 2>&1 &
    set +m
    group=$!
    wait "$group" 2>/dev/null
    status=$?
    kill -KILL -- "-$group" 2>/dev/null
    case $status in
    0) ((++passed)); echo "ok    $name ($((SECONDS - started)) s)" ;;
    "$SKIPPED") ((++skipped)); echo "skip  $name: $(tail -n 1 "$work/log")" ;;
    *) ((++failed)); echo "FAIL  $name (status $status)"; tail -n 60 "$work/log" | cut -c 1-400 | sed 's/^/      /' ;;
    esac
    rm -rf "$scratch"
}

if [[ $prefixes == test* ]]; then
    for source in "$ROOT"/tests/unit/*.c; do
        name=unit/$(basename "$source" .c)
        [[ -e $source && $name =~ $pattern ]] && NODE=${nodes[0]} run_case "$name" "$BUILD/tests/$name"
    done
fi
for file in "$ROOT"/tests/e2e/*.sh; do
    while read -r function; do
        name=$(basename "$file" .sh)/$function
        [[ $name =~ $pattern ]] || continue
        for node in "${nodes[@]}"; do
            label=$name
            ((${#nodes[@]} == 1)) || label+=" [${node#"$BUILD"/}]"
            # shellcheck disable=SC2016 # the inner shell expands these
            NODE=$node run_case "$label" bash -c 'source "$ROOT/tests/lib.sh"; source "$1"; "$2"' - "$file" "$function"
            [[ $function == each_node_* ]] || break
        done
    done < <(grep -oE "^($prefixes)_[A-Za-z0-9_]+" "$file")
done

echo "$passed passed, $failed failed$( ((skipped)) && echo ", $skipped skipped")"
((failed == 0 && passed + skipped > 0))
