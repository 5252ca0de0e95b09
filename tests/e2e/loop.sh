# shellcheck shell=bash disable=SC2016 # the single quotes hold jq and JavaScript
# What a trace says about the loop, checked against what the program did and against Node's own measures.

# For each line of output: "TEXT: PHASE KIND", with the kind of the libuv callback around it.
places_of_output() {
    jq -rs 'map(select(.type == "callback")) as $callbacks | .[] | select(.type == "output") | . as $line
        | [$callbacks[] | select(.tid == $line.tid and .start_ns <= $line.start_ns
            and .start_ns + .dur_ns >= $line.start_ns)] as $around
        | "\(.text): \(.phase) \($around[0].kind // "-")"' rows
}

each_node_callbacks_have_their_phase_and_kind() {
    trace_rows --capture-output -- "$NODE" --expose-gc "$PROGRAMS/loop/callbacks.js"
    assert_equal "$(cat err)" ''
    places_of_output >places
    local expected
    for expected in 'main: main -' 'timer: timers timer-batch' 'tick: timers timer-batch' \
        'immediate: check immediate-batch' 'stat: poll fs.stat' 'promise: poll fs.access' \
        'lookup: poll dns.lookup' 'pbkdf2: poll crypto' 'deflate: poll zlib' 'after spawnSync: timers timer-batch' \
        'accept: poll accept' 'connect: poll connect' 'tcp data: poll tcp-read' 'big write: (poll|pending) write-done' \
        'shutdown: (poll|pending) shutdown' 'socket close: close close' 'udp data: poll udp-read' \
        'pipe data: poll pipe-read' 'child exit: poll child-exit' 'signal: poll signal' 'watch: poll fs-watch' \
        'message: poll message' 'exit: exit -'; do
        assert_match places "^$expected\$"
    done
    assert_rows rows 'all(.[] | select(.kind == "tcp-read" or .kind == "accept" or .kind == "udp-read"); .fd > 2)'
    assert_rows rows 'any(.type == "gc" and .kind == "mark-compact" and .phase == "timers" and .dur_ns > 0)'
    assert_rows rows '[.[] | select(.type == "drain") | .kind] | unique == ["microtasks", "ticks"]'
    assert_rows rows '[.[] | select(.type == "work")] | length >= 5
        and all(.queued_ns + .ran_ns + .held_ns == .dur_ns and .ran_ns > 0 and .pool_tid != .tid)'
    # Waiting for spawnSync is a stall of this loop, not idle time.
    assert_rows rows '(map(select(.type == "nested-loop")) | max_by(.dur_ns)) as $nested | $nested.dur_ns > 5e7 and $nested.phase == "timers"
        and all(.[] | select(.type == "wait"); .start_ns < $nested.start_ns or .start_ns > $nested.start_ns + $nested.dur_ns)'
    assert_rows rows 'map(.start_ns) | . == sort'
    assert_rows rows 'all(.type != "loss" and .inferred != true and .tid == .pid)'
}

each_node_iterations_and_idle_time_agree_with_node() {
    trace_rows -- "$NODE" "$PROGRAMS/loop/counts.js"
    jq -c 'select(.type == "phase")' rows >phases
    assert_rows phases '(map(.iteration) | max) == ($node[0].loops // (map(select(.phase == "poll")) | length))' \
        --slurpfile node out
    assert_rows phases '(map(.idle_ns // 0) | add / 1e6) as $idle
        | (map(select(.phase != "main" and .phase != "exit") | .dur_ns) | add / 1e6) as $all
        | ($idle / $node[0].idle - 1 | fabs) < 0.05 and (1 - $idle / $all - $node[0].utilization | fabs) < 0.05' \
        --slurpfile node out
    # Each phase starts where the last one ended, and each iteration has all seven in libuv's order.
    assert_rows phases '[.[:-1], .[1:]] | transpose | all(.[0].start_ns + .[0].dur_ns == .[1].start_ns)'
    assert_rows phases 'map(select(.iteration > 0)) | group_by(.iteration) | map(map(.phase) | join(" ")) | unique
        | . == ["pending idle prepare poll check close timers"] or . == ["timers pending idle prepare poll check close"]'
    assert_rows phases 'any(.timeout_ms == 0 and .reason == "immediate or idle handle" and .idle_ns == 0)
        and any(.timeout_ms > 0 and .reason == "next timer" and .idle_ns > 0)'
}

each_node_workers_and_children_are_traced() {
    trace_rows --capture-output -- "$NODE" "$PROGRAMS/loop/family.js"
    jq -c 'select(.type == "output")' rows >lines
    assert_rows lines 'map(.text) | sort == ["child", "cluster", "primary", "thread"]'
    assert_rows lines 'all(.phase == "timers") and (map(.pid) | unique | length == 3) and (map(.tid) | unique | length == 4)'
    assert_rows rows '(map(.tid) | unique | length == 4) and all(.[] | select(.type == "phase"); .dur_ns != null)'
    "$UVTRACE" timeline --json --internal t.uvt >all
    assert_rows all '(map(.tid) | unique | length > 4) and any(.internal)'
}

each_node_run_prints_a_true_timeline() {
    assert_status 0 "$UVTRACE" run -- "$NODE" "$ROOT/docs/examples/order.js"
    assert_match err "^node $("$NODE" -v) · libuv $("$NODE" -p process.versions.uv) · pid [0-9]+$"
    assert_match err ' check .*  immediate, set in poll$'
    assert_match err ' timers .*  timeout, set in poll$'
    assert_match err ' poll +fs.stat  queued .*, ran .*, held '
    assert_equal "$(grep -aoE '  (main|tick|promise|stat|(timeout|immediate)(, set in poll)?)$' err | cut -c 3-)" "$(cat out)"
}

each_node_output_is_captured_on_a_terminal_a_pipe_and_a_file() {
    local program='setTimeout(() => { console.log("one\ntwo"); console.error("three"); process.stdout.write("fo"); process.stdout.write("ur\n"); }, 1)'
    local record=("$UVTRACE" record -q --capture-output -o t.uvt -- "$NODE" -e "$program") way
    for way in terminal pipe file; do
        case $way in
        terminal) script -qec "$(printf '%q ' "${record[@]}")" /dev/null >/dev/null ;;
        pipe) "${record[@]}" 2>&1 | cat >/dev/null ;;
        file) "${record[@]}" >out 2>err ;;
        esac
        "$UVTRACE" timeline --json t.uvt >rows
        assert_equal "$way $(jq -r 'select(.type == "output") | "\(.phase) \(.fd) \(.text)"' rows | paste -sd ,)" \
            "$way timers 1 one,timers 1 two,timers 2 three,timers 1 four"
        rm t.uvt
    done
}

test_npm_start_and_shell_scripts_are_followed() {
    echo '{"scripts": {"start": "sh start.sh"}}' >package.json
    echo "'$NODE' -e 'setImmediate(() => console.log(\"started\"))'" >start.sh
    npm_config_update_notifier=false trace_rows --capture-output -- npm start --silent
    assert_rows rows 'any(.text == "started" and .phase == "check") and (map(.pid) | unique | length == 2)'
}

test_a_program_with_nothing_to_do_has_no_iteration() {
    trace_rows -- "$NODE" -e 0
    assert_rows rows '[.[] | select(.type == "phase")] | .[0].phase == "main" and .[-1].phase == "exit"'
    echo >empty.js
    trace_rows -- "$NODE" empty.js
    assert_rows rows '[.[] | select(.type == "phase") | .phase] == ["main", "exit"]'
}

test_with_no_timer_poll_has_no_timeout() {
    trace_rows -- "$NODE" -e 'child_process.spawn("sleep", ["0.1"])'
    assert_rows rows 'any(.type == "phase" and .timeout_ms == -1 and .reason == "no timer" and .idle_ns > 0)'
}

test_process_exit_ends_the_callback_that_calls_it() {
    trace_rows -- "$NODE" -e 'setTimeout(() => process.exit(0), 1); setInterval(() => {}, 1000)'
    assert_rows rows '[.[] | select(.type == "phase" or .type == "callback")] | all(.dur_ns != null) and .[-1].phase == "exit"'
}

test_a_full_pool_shows_as_time_in_the_queue() {
    UV_THREADPOOL_SIZE=1 trace_rows -- "$NODE" -e '
        crypto.pbkdf2("a", "b", 200000, 32, "sha256", () => {});
        fs.stat(".", () => {})'
    assert_rows rows 'map(select(.type == "work")) as [$hash, $stat]
        | $hash.kind == "crypto" and $stat.kind == "fs.stat" and $stat.queued_ns > $hash.ran_ns / 2
        and $stat.start_ns + $stat.queued_ns >= $hash.start_ns + $hash.queued_ns + $hash.ran_ns'
}

test_an_addon_is_traced_like_node_itself() {
    trace_rows --capture-output -- "$NODE" -e 'process.dlopen({ exports: {} }, process.argv[1])' "$SUPPORT/uv_addon.so"
    assert_equal "$(sort out | paste -sd ' ')" 'check idle prepare timer work'
    assert_rows rows '[.[] | select(.type == "callback") | "\(.phase) \(.kind)"]
        | ["check check", "idle idle", "prepare prepare", "timers native-timer", "poll addon"] - . == []'
    assert_rows rows 'any(.type == "work" and .kind == "addon" and .ran_ns > 0)'
}

test_express_and_fastify_are_recorded_under_load() {
    local framework modules
    modules=$(npm_packages)
    for framework in express fastify; do
        rm -f port
        NODE_PATH=$modules "$UVTRACE" record -o t.uvt -- "$NODE" "$PROGRAMS/loop/server.js" $framework 2>err &
        wait_until test -s port
        wrk -t 1 -c 32 -d 1s "http://127.0.0.1:$(cat port)/" >load
        kill "$(cat pid)"
        wait $!
        assert_no_match load 'Non-2xx|Socket errors'
        assert_no_match err 'lost|cut short'
        "$UVTRACE" timeline --json --phase poll t.uvt >rows
        (($(grep -c '"tcp-read"' rows) >= $(awk '/requests in/ { print $1 }' load))) || fail "fewer reads than requests"
        (($(grep -c '"accept"' rows) >= 32)) || fail "fewer accepts than connections"
    done
}

each_node_file_requests_are_named() {
    assert_file_requests_are_named
}
