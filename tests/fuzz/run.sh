#!/usr/bin/env bash
# Usage: run.sh BUILD PATTERN [LIBFUZZER OPTION]...
# Runs each target on its seeds in tests/fuzz/seeds, and on those that are made here from our own traces.
set -uo pipefail
build=$(realpath "$1") pattern=${2:-.}
shift 2
corpus=$build/fuzz/corpus
mkdir -p "$corpus"/{trace_file,trace_events,sites}

for program in docs/examples/order.js tests/programs/loop/family.js tests/programs/loop/stall.js; do
    seed=$corpus/trace_file/$(basename "$program" .js).uvt
    "$build/uvtrace" record -q --detail js --capture-output -o "$seed" -- "$NODE" "$program" >/dev/null
    # The first chunk's events: past the file's header, the chunk's header and its carry.
    read -r carry events < <(od -An -tu4 -j 76 -N 8 "$seed")
    tail -c +$((40 + 56 + carry + 1)) "$seed" | head -c "$events" | zstd -dc >"$corpus/trace_events/${seed##*/}"
done
cc -std=gnu23 -O2 -shared -fPIC -s -Wl,-z,noseparate-code -o "$corpus/sites/tiny_loop.so" -I. tests/fuzz/seeds/tiny_loop.c

passed=0 failed=0
for source in tests/fuzz/*.c; do
    name=$(basename "$source" .c)
    [[ $name =~ $pattern ]] || continue
    mkdir -p "$corpus/$name"
    seeds=()
    [[ -d tests/fuzz/seeds/$name ]] && seeds=("tests/fuzz/seeds/$name")
    if G_SLICE=always-malloc "$build/fuzz/tests/fuzz/$name" -timeout=20 -rss_limit_mb=2048 \
        -artifact_prefix="$build/fuzz/$name-" "$@" "$corpus/$name" "${seeds[@]}" >"$build/fuzz/$name.log" 2>&1; then
        ((++passed))
        echo "ok    fuzz/$name: $(grep -a '^Done' "$build/fuzz/$name.log")"
    else
        ((++failed))
        echo "FAIL  fuzz/$name"
        grep -av "^#[0-9]" "$build/fuzz/$name.log" | tail -n 50
    fi
done
echo "$passed passed, $failed failed"
((failed == 0))
