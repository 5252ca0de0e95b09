# shellcheck shell=bash disable=SC2016 # the single quotes hold jq and JavaScript
# Under each fault the program's results are unchanged, and the trace is whole or says what it lost.

WORK=$PROGRAMS/faults/steady_work.js

# Seeded by the caller's RANDOM.
sleep_a_random_while() {
    sleep "$(printf '0.%03d' $((RANDOM % 500)))"
}

assert_whole() {
    assert_status 0 "$UVTRACE" report --json t.uvt
    assert_json out '.lost_events == 0 and .truncated == false'
}

# disturb_collector SIGNAL BACKEND
disturb_collector() {
    RANDOM=7
    "$NODE" "$WORK"
    local expected collector
    expected=$(cat result)
    for _ in 1 2 3 4 5; do
        rm -f pid result t.uvt
        "$UVTRACE" record -q --threshold 20 --backend "$2" -o t.uvt -- "$NODE" "$WORK" &
        collector=$!
        wait_until test -s pid
        sleep_a_random_while
        kill -s "$1" $collector 2>/dev/null || true
        wait_until test -e result
        assert_equal "$(cat result)" "$expected"
        kill -CONT $collector 2>/dev/null || true
        if wait $collector; then
            assert_status 0 "$UVTRACE" report --json t.uvt
            assert_json out '.truncated == false'
        elif [[ -e t.uvt ]]; then
            assert_status 0 "$UVTRACE" report t.uvt
        fi
    done
}

test_a_collector_killed_at_any_moment_harms_nothing() {
    disturb_collector KILL preload
}

test_a_collector_stopped_at_any_moment_harms_nothing() {
    disturb_collector STOP preload
}

test_a_collector_that_shares_one_cpu_with_the_hottest_loop_loses_nothing() {
    taskset -c "$(first_allowed_cpu)" "$UVTRACE" record -q -o t.uvt -- "$NODE" -e \
        'let left = 2e6; (function turn() { if (left--) setImmediate(turn); })()'
    assert_whole
}

test_an_ebpf_collector_killed_or_stopped_at_any_moment_harms_nothing() {
    need_root
    disturb_collector KILL bpf
    disturb_collector STOP bpf
}

test_a_program_killed_at_any_moment_leaves_a_trace_that_says_so() {
    RANDOM=11
    local status
    for _ in 1 2 3 4 5; do
        rm -f pid t.uvt
        "$UVTRACE" record -q --detail js -o t.uvt -- "$NODE" -e "require('$WORK'); setInterval(() => {}, 1000)" &
        wait_until test -s pid
        sleep_a_random_while
        kill -KILL "$(cat pid)"
        wait $! || status=$?
        assert_equal "$status" 137
        assert_status 0 "$UVTRACE" report --json t.uvt
        assert_json out '.truncated and (.loops | length == 1)'
    done
}

test_a_thousand_workers() {
    assert_status 0 "$UVTRACE" record -q -o t.uvt -- "$NODE" "$PROGRAMS/faults/many_workers.js" 1000
    assert_equal "$(cat out)" 1000
    assert_whole
    assert_equal "$("$UVTRACE" timeline --json --phase check t.uvt | jq 'select(.kind == "immediate-batch" and .tid != .pid) | .tid' | sort -u | wc -l)" 1000
}

test_a_thousand_child_processes() {
    assert_status 0 "$UVTRACE" record -q -o t.uvt -- \
        bash -c 'seq 1000 | xargs -P 4 -n 1 "$NODE" -e "setImmediate(() => console.log(1))"'
    assert_equal "$(wc -l <out)" 1000
    assert_whole
    assert_equal "$("$UVTRACE" timeline --json --phase check t.uvt | grep -c immediate-batch)" 1000
}

test_ten_thousand_sockets() {
    ulimit -n 11000 || skip "cannot open 11000 files"
    assert_status 0 "$UVTRACE" record -q -o t.uvt -- "$NODE" "$PROGRAMS/faults/many_sockets.js" 10000
    assert_equal "$(cat out)" 5000
    assert_whole
    assert_json out '.findings[0] | .culprit.function == "writeAllAndStall" and any(.victims[]; .kind == "socket")'
    "$UVTRACE" timeline --json --phase poll t.uvt >rows
    assert_rows rows '[.[] | select(.kind == "tcp-read") | .fd] | unique | length == 5000'
}

test_a_program_that_closes_unknown_descriptors() {
    trace_rows --capture-output -- "$NODE" -e '
        for (let fd = 100; fd < 2000; fd++) try { fs.closeSync(fd); } catch {}
        new worker_threads.Worker("const fs = require(`fs`); fs.stat(`.`, () => fs.writeSync(1, `still traced`))", { eval: true });'
    assert_rows rows 'any(.text == "still traced" and .phase == "poll" and .tid != .pid)'
    assert_whole
}

test_a_program_that_changes_its_user() {
    share_with_nobody
    trace_rows --capture-output -- "$NODE" -e '
        process.setgid(65534);
        process.setuid(65534);
        fs.stat(".", () => console.log("parent", child_process.execFileSync(process.execPath, ["-p", "`child`"]).length));'
    assert_rows rows '[.[] | select(.type == "output") | .text] == ["child", "parent 6"]'
    assert_whole
}

each_node_inspector_profiler_and_permission_flags_work() {
    local flags=(--inspect=127.0.0.1:0 --cpu-prof --use-largepages=silent) flag major
    major=$(node_major)
    ((major < 20)) || flags+=("$( ((major < 22)) && echo --experimental-permission || echo --permission)")
    for flag in "${flags[@]}"; do
        trace_rows --capture-output --detail js -- "$NODE" "$flag" -e '
            setTimeout(function spin() { for (const t = Date.now() + 30; Date.now() < t;); console.log("spun"); }, 5)'
        assert_equal "$flag $(cat out)" "$flag spun"
        assert_rows rows 'any(.text == "spun" and .phase == "timers") and all(.type != "loss")'
    done
    assert_json CPU.*.cpuprofile 'any(.nodes[]; .callFrame.functionName == "spin")'
}

open_descriptors() {
    find "/proc/$1/fd" -mindepth 1 | wc -l
}

# The heap is capped below, so growth past the allowance would be the tracer's doing.
resident_kib() {
    awk '/^RssAnon/ { print $2 }' "/proc/$1/status"
}

test_five_hundred_attachments_leave_a_loaded_server_as_it_was() {
    need_root
    "$NODE" --max-semi-space-size=1 "$PROGRAMS/loop/server.js" http &
    local server=$! descriptors memory
    wait_until test -s port
    nice wrk -t 1 -c 8 -d 290s --timeout 20s "http://127.0.0.1:$(cat port)/" >load &
    # Several at once, since a detach mostly waits for the kernel.
    attach() { seq "$1" | xargs -P 4 -I{} "$UVTRACE" record -q -p $server -d 0.02 -o /dev/null; }
    attach 40
    descriptors=$(open_descriptors $server) memory=$(resident_kib $server)
    attach 460
    assert_equal "$(open_descriptors $server)" "$descriptors"
    (($(resident_kib $server) < memory + 8192)) || fail "grew from $memory to $(resident_kib $server) KiB"
    kill -INT $!
    wait $!
    assert_match load 'requests in'
    assert_no_match load 'Non-2xx|Socket errors'
}
