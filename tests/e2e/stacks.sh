# shellcheck shell=bash disable=SC2016 # the single quotes hold jq and JavaScript
# What the sampler sees of stalled threads.

SHAPES=$PROGRAMS/stacks/shapes.js

# sample [RECORD OPTION]... -- COMMAND...: records through $THROUGH, if set, and leaves the samples in `rows`.
sample() {
    assert_status 0 ${THROUGH:+"${THROUGH[@]}"} "$UVTRACE" record -q -o t.uvt "$@"
    "$UVTRACE" samples t.uvt >rows
}

# marked NAME FILE: the number of the line that ends in @NAME.
marked() {
    grep -n "@$1\$" "$2" | cut -d : -f 1
}

# assert_seen MARK FILTER [FILE]: a sample has a frame at the marked line, and the filter is true of it.
# The filter can use $at, the index of that frame, and `inner`, the frames that it called.
assert_seen() {
    local file=${3:-$SHAPES}
    assert_rows rows 'any(.[]; (.frames | map(.line == $line and (.file // "" | endswith($file))) | index(true)) as $at
        | def inner: .frames[:$at]; $at and ('"$2"'))' --argjson line "$(marked "$1" "$file")" --arg file "/${file##*/}"
}

# assert_progress FUNCTION FILTER [JQ OPTION]...: the filter is true of the samples, with counters, that have such a frame.
assert_progress() {
    assert_rows rows 'map(select(.async_id and any(.frames[]; .function == $name))) | length > 1 and ('"$2"')' \
        --arg name "$1" "${@:3}"
}

each_node_js_is_named_in_every_kind_of_stall() {
    sample -- "$NODE" "$SHAPES" method inferred anonymous regexp json hash child wait collect deep afterAwait
    assert_seen method '[inner[] | select(.kind == "js") | .function] == ["mix", "checksum", "total"]
        and inner[0].inlined and .dispatcher == "timer" and (.truncated | not)'
    assert_seen total '.frames[$at].column == 28'
    assert_seen mix '.frames[$at].function == "mix"'
    assert_seen inferred '.frames[$at].function == "handlers.inferred"'
    assert_seen anonymous '.frames[$at].function == null'
    assert_seen regexp 'inner[0].kind == "regexp"'
    assert_seen json 'any(inner[]; .function == "JsonParse" and .kind == "builtin")'
    assert_seen hash '.vm_state == "external" and inner[0].kind == "native"
        and any(inner[].function; . // "" | test("^(EVP|HMAC)_")) and any(inner[]; .function == "pbkdf2Sync")'
    assert_seen child '.state == "syscall" and any(inner[]; .function == "execSync" and .file == "node:child_process")'
    assert_seen wait '.state == "syscall" and .syscall == 202'
    assert_seen collect '.vm_state == "gc"'
    assert_seen deep '.truncated and .frames[0].function == "mix"'
    assert_seen afterAwait '.dispatcher == "microtask"'
}

each_node_lines_and_columns_are_right_in_every_tier() {
    local flags
    for flags in --jitless '--always-sparkplug --max-optimized-bytecode-size=0'; do
        (($(node_major) < 22)) || flags+=' --no-maglev'
        # shellcheck disable=SC2086 # several flags
        sample -- "$NODE" $flags "$SHAPES" method
        assert_seen method '[.frames[:$at + 1][] | select(.kind == "js") | [.function, .line, .column, .inlined]][1:]
            == [["checksum", 22, 41, false], ["total", 28, 28, false], ["method", 53, 16, false]]'
    done
    (($(node_major) >= 24)) || return 0
    sample -- "$NODE" --no-turbofan "$SHAPES" loopBody
    assert_rows rows '[.[].frames | select(.[0].kind == "regexp") | .[] | select(.function == "scan") | .line]
        | unique == [$line]' --argjson line "$(marked loopBody "$SHAPES")"
}

each_node_a_caller_is_shown_at_the_call_under_way() {
    local program=$PROGRAMS/stacks/rota.js flags
    for flags in --jitless '--always-sparkplug --max-optimized-bytecode-size=0'; do
        (($(node_major) < 22)) || flags+=' --no-maglev'
        # shellcheck disable=SC2086 # several flags
        sample -- "$NODE" $flags "$program"
        assert_rows rows '[.[].frames | map(select(.function | IN("early", "late", "rota"))) | select(length == 2)
            | [.[0].function, .[1].line]] | unique == [["early", $early], ["late", $late]]' \
            --argjson early "$(marked early "$program")" --argjson late "$(marked late "$program")"
    done
}

test_samples_do_not_fall_in_step_with_a_program() {
    sample -- "$NODE" "$PROGRAMS/stacks/rota.js"
    assert_rows rows '[.[] | select(.weight_ns == 1e7) | any(.frames[]; .function == "early")]
        | [range(1; length) as $i | select(.[$i] != .[$i - 1])] | length >= 6'
}

each_node_counters_tell_many_callbacks_from_one() {
    sample -- "$NODE" "$SHAPES" inTick afterAwait ticks awaits timers
    local one='map([.async_id, .microtasks]) | . as $all | any(range(1; length); $all[.] == $all[. - 1])'
    assert_progress slowTick "any(.dispatcher == \"tick\") and ($one)"
    assert_progress afterAwait "$one"
    assert_progress step 'any(.dispatcher == "tick") and last.async_ids_made - first.async_ids_made > 10000'
    assert_progress awaits 'any(.dispatcher == "microtask") and last.microtasks - first.microtasks > 10000'
    assert_rows rows 'map(select(.timers > 10 and .async_id > 0 and any(.frames[]; .function == "checksum")))
        | (last.async_id - first.async_id) as $ran | $ran > 100 and (first.timers - last.timers - $ran | fabs) < 20'
}

test_counters_are_of_the_time_of_their_sample() {
    sample -- "$NODE" "$PROGRAMS/stacks/flood.js"
    assert_progress expire 'all(.[]; ($starts[0][-.timers - 1] // 0) < .time_ns + 6e6)' --slurpfile starts out
}

each_node_a_worker_that_is_an_es_module_is_named() {
    mkdir 'my app'
    printf '%s\r\n' '// Windows line ends, and a name outside Latin-1.' 'function 数える(end) {' \
        '  while (process.cpuUsage().user < end) for (let i = 0; i < 1e6; i++);' '}' \
        'setTimeout(数える, 30, process.cpuUsage().user + 400e3);' >'my app/worker.mjs'
    sample -- "$NODE" -e 'new worker_threads.Worker("./my app/worker.mjs")'
    assert_rows rows 'any(.[]; .tid != .pid and .async_id > 0
        and any(.frames[]; [.function, .file, .line] == ["数える", $file, 3]))' --arg file "$PWD/my app/worker.mjs"
}

each_node_the_submitter_to_a_full_pool_is_named() {
    local program=$PROGRAMS/stacks/submit.js
    UV_THREADPOOL_SIZE=2 sample -- "$NODE" "$program"
    assert_seen hashPasswords '.reason == "submit" and any(inner[]; .function == "pbkdf2")' "$program"
    assert_seen readSettings '.reason == "submit"' "$program"
    assert_seen submitAll 'any(.frames[]; .function == "submitAll")' "$program"
    assert_rows rows 'map(select(.reason == "submit")) | length == 2'
}

each_node_ptrace_stands_in_for_perf_events() {
    THROUGH=("$SUPPORT/deny_calls" perf_event_open)
    sample -- "$NODE" "$SHAPES" method hash
    assert_seen total 'inner[0].function == "mix"'
    assert_seen hash 'inner[0].function == "pbkdf2Sync"'
}

each_node_a_process_that_was_stuck_before_we_attached_is_named() {
    need_root
    "$NODE" -e 'new worker_threads.Worker(`setTimeout(function nap() {
            require("fs").writeFileSync("stuck", "yes");
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
        })`, { eval: true }).on("online", function spin() { for (;;); })' &
    local target=$!
    wait_until test -s stuck
    sample -p "$target" -d 1
    kill -KILL "$target"
    assert_rows rows 'any(.[]; .tid == .pid and .frames[0].function == "spin")
        and any(.[]; .tid != .pid and .state == "syscall" and any(.frames[]; .function == "nap"))'
}

test_probes_capture_the_submitter_too() {
    need_root
    sample --backend bpf -- "$NODE" "$PROGRAMS/stacks/submit.js"
    assert_seen hashPasswords '.reason == "submit"' "$PROGRAMS/stacks/submit.js"
}

test_captures_at_submit_are_rate_limited_and_never_stored() {
    sample -- "$NODE" -e 'const secret = "/no/such/" + "needle".repeat(3);
        setTimeout(() => { for (let i = 0; i < 200; i++) fs.stat(secret, () => {}); setTimeout(() => {}, 500); }, 30)'
    assert_rows rows 'map(select(.reason == "submit")) | length > 0 and length < 30'
    "$SUPPORT/unpack_trace" t.uvt >unpacked
    assert_match unpacked 'node:fs'
    assert_no_match unpacked needleneedle
}

test_a_loop_that_waits_is_not_sampled() {
    sample --threshold 20000 -- "$NODE" -e 'setTimeout(() => {}, 300)'
    assert_rows rows 'length == 0'
}

test_no_stacks_turns_sampling_off() {
    sample --no-stacks -- "$NODE" "$SHAPES" method
    assert_rows rows 'length == 0'
}

test_a_spinning_loop_is_sampled() {
    STALL_MS=600 sample -- "$NODE" "$SHAPES" spin
    assert_rows rows 'any(.[]; .reason == "saturated" and .dispatcher == "immediate")'
}

test_a_blocked_write_names_its_descriptor() {
    "$UVTRACE" record -q -o t.uvt -- "$NODE" -e 'setTimeout(function log() { fs.writeSync(1, Buffer.alloc(1 << 20)); }, 30)' |
        { head -c 1 && sleep 1 && cat; } >/dev/null
    "$UVTRACE" samples t.uvt >rows
    assert_rows rows 'any(.[]; .syscall == 1 and (.descriptor | startswith("pipe:")) and any(.frames[]; .function == "log")
        and any(.frames[]; .function == "node::fs::WriteBuffer" or .function == "uv_fs_write"))'
}

test_a_thread_stopped_while_it_waits_is_seen_to_be() {
    sample -- "$NODE" -e 'const timer = setInterval(() => {}, 10);
        child_process.exec(`sleep 0.2; kill -STOP ${process.pid}; sleep 0.6; kill -CONT ${process.pid}`, () => clearInterval(timer))'
    assert_rows rows 'any(.[]; .state == "stopped")'
}

test_an_ordinary_user_gets_stacks_also_of_work_in_the_kernel() {
    share_with_nobody
    cp "$SHAPES" shapes.js
    THROUGH=(as_nobody)
    sample -- "$NODE" shapes.js method kernel child
    assert_seen total 'inner[0].function == "mix"'
    assert_seen kernel 'any(inner[]; .function == "readSync")'
    assert_seen child '.state == "syscall"'
}

test_a_deleted_node_in_a_container_is_read() {
    need_root
    ! ldd "$NODE" | grep -q libnode || skip "needs a Node that is one file"
    mkdir box
    bundle --sourcemap
    sample -- unshare --mount --pid --fork --mount-proc bash -c 'mount -t tmpfs none box && cp "$0" box/node && cp -r dist box &&
        box/node -r <(echo "require(\"fs\").unlinkSync(process.execPath)") --preserve-symlinks box/dist/app.js; true' "$NODE"
    assert_seen scoreOf 'any(.frames[]; .function == "uv_run" and (.file | endswith("box/node (deleted)")))' \
        "$PROGRAMS/stacks/score.ts"
}

test_where_all_is_denied_the_trace_says_how_to_get_stacks() {
    THROUGH=("$SUPPORT/deny_calls" "perf_event_open,ptrace")
    sample -- "$NODE" "$SHAPES" method wait
    assert_match err 'no stacks: perf events and ptrace are both denied.*perf_event_paranoid'
    assert_rows rows 'any(.[]; .state == "running" and .cpu_ns > 0 and (.problem // "" | contains("both denied")))'
    assert_seen wait '.state == "syscall"'

    THROUGH=("$SUPPORT/deny_calls" process_vm_readv)
    sample -- "$NODE" "$SHAPES" method
    assert_match err 'no stacks: .*CAP_SYS_PTRACE'
    assert_rows rows 'length > 0 and all(.frames == [] and .problem)'
}

test_ptrace_loses_no_signal_and_cuts_no_write_short() {
    "$SUPPORT/deny_calls" perf_event_open "$UVTRACE" record -q -o t.uvt -- "$NODE" "$PROGRAMS/stacks/touchy.js" 2>result |
        cat >/dev/null
    assert_json result '. == {signals: 40, shortWrites: 0}'
    "$UVTRACE" samples t.uvt >rows
    assert_rows rows 'any(.[]; .frames[0].function == "compute")'
}

# Starts a program that spins until it is ended, under a collector that must use ptrace. Sets `collector` and `target`.
spin_under_ptrace() {
    "$SUPPORT/deny_calls" perf_event_open "$UVTRACE" record -q -o t.uvt -- "$NODE" -e \
        'setTimeout(() => { fs.writeFileSync("pid", `${process.pid}`); for (;;); }, 30)' 2>err &
    collector=$!
    wait_until test -s pid
    target=$(<pid)
    wait_until has_helper
}

has_helper() {
    helper=$(pgrep -P "$collector" -x sampler)
}

is_in_state() {
    [[ $(cut -d ' ' -f 3 "/proc/$target/stat") == "$1" ]]
}

test_the_thread_runs_on_when_its_sampler_is_stopped_or_killed() {
    local collector target helper
    spin_under_ptrace
    for _ in {1..20}; do
        has_helper || continue
        kill -STOP "$collector" "$helper" || true
        wait_until is_in_state R
        kill -CONT "$collector" "$helper" || true
        sleep 0.01
    done
    kill -KILL "$collector"
    wait_until is_gone "$helper"
    wait_until is_in_state R
    assert_match "/proc/$target/status" 'TracerPid:\s0'
    kill -KILL "$target"
}

test_a_stopped_process_stays_stopped() {
    local collector target helper
    spin_under_ptrace
    for _ in {1..10}; do
        kill -STOP "$target"
        wait_until is_in_state T
        sleep 0.03
        wait_until is_in_state T
        kill -CONT "$target"
        sleep 0.02
    done
    kill -KILL "$target"
    wait "$collector" || true
}

# bundle [ESBUILD OPTION]...: makes dist/app.js.
bundle() {
    "$(npm_packages)/.bin/esbuild" "$PROGRAMS/stacks/report.ts" --bundle --minify --platform=node --log-level=error \
        --outfile=dist/app.js "$@"
}

assert_mapped() {
    assert_seen rankPlayers '[.frames[] | select(.generated) | [.function, (.file | split("/") | last), .line]]
        == [["scoreOf", "score.ts", 3], ["rankPlayers", "report.ts", 10], ["publishRanking", "report.ts", 16]]
        and .frames[$at].column == 21 and (.frames[0].generated | .line == 1 and (.file | endswith("/dist/app.js")))' \
        "$PROGRAMS/stacks/report.ts"
}

assert_unmapped() {
    assert_rows rows '[.[].frames[]] | any(.function == "rankPlayers" and .line == 1) and all(.generated == null)'
}

each_node_a_minified_bundle_is_mapped_by_its_own_map() {
    bundle --sourcemap
    sample -- "$NODE" dist/app.js
    assert_mapped
    assert_rows rows 'any(.[].frames[]; .file == $file)' --arg file "$(realpath "$PROGRAMS/stacks/score.ts")"
}

test_an_inline_map_is_applied() {
    bundle --sourcemap=inline --format=esm
    echo '{"type": "module"}' >dist/package.json
    sample -- "$NODE" dist/app.js
    assert_mapped
}

test_maps_in_a_folder_are_applied_when_recording_or_later() {
    bundle --sourcemap
    mkdir -p maps/dist maps/other
    mv dist/app.js.map maps/dist/
    echo 'not the one' >maps/other/app.js.map
    sample -- "$NODE" dist/app.js
    assert_unmapped
    "$UVTRACE" timeline t.uvt --min 100ms >text
    assert_match text 'source map of .*app.js was not applied: cannot open'
    "$UVTRACE" samples --source-maps maps t.uvt >rows
    assert_mapped

    assert_status 0 "$UVTRACE" samples --source-maps maps/other t.uvt
    assert_match err 'app.js.map was not applied: not valid JSON'
    sample --source-maps maps -- "$NODE" dist/app.js
    assert_mapped
}

test_the_map_of_a_newer_deployment_is_not_applied() {
    bundle --sourcemap
    sample -- "$NODE" -e 'require("./dist/app.js"); fs.appendFileSync("dist/app.js", "// newer")'
    assert_unmapped
}
