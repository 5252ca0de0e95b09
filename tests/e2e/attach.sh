# shellcheck shell=bash disable=SC2016 # the single quotes hold jq and JavaScript
# The eBPF back end, with real probes on real Node.
# shellcheck source=tests/attach_lib.sh
source "$ROOT/tests/attach_lib.sh"

# "PHASE KIND HAS_FD" of each callback, and the kind of each pool request. What V8's tasks add depends on timing.
shapes_in_rows() {
    jq -r 'select(.type == "callback" or .type == "work" or .type == "nested-loop")
        | select(.kind | IN("async", "native-timer", "native-immediate") | not)
        | "\(.type) \(.phase) \(.kind) \(.fd != null)" | sub("pending (?<kind>write-done|shutdown)"; "poll \(.kind)")' rows | sort -u
}

each_node_both_back_ends_see_the_same_callbacks_and_phases() {
    need_bpf
    local backend
    for backend in preload bpf; do
        trace_rows --backend $backend --max-overhead off -- "$NODE" --expose-gc "$PROGRAMS/loop/callbacks.js"
        assert_equal "$(cat err)" ''
        shapes_in_rows >"$backend.shapes"
        trace_rows --backend $backend --max-overhead off -- "$NODE" --expose-gc "$PROGRAMS/attach/phases.js"
        jq -r 'select(.type == "callback" and (.kind | IN("async", "native-timer") | not)) | "\(.phase) \(.kind)"' rows >"$backend.order"
    done
    diff preload.shapes bpf.shapes
    diff preload.order bpf.order
    (($(wc -l <bpf.shapes) > 20)) || fail "too few kinds: $(cat bpf.shapes)"
    assert_match bpf.order '^pending shutdown$'
    assert_match bpf.order '^close connect$'
    assert_match bpf.order '^check native-immediate$'
    assert_rows rows '[.[] | select(.type == "phase")] | .[0].phase == "main" and .[-1].phase == "exit" and all(.dur_ns != null)
        and (map(select(.iteration > 0)) | group_by(.iteration) | all(map(.phase) | unique | length == 7))'
}

each_node_iterations_idle_time_pool_and_gc_are_right() {
    need_bpf
    trace_rows --backend bpf --max-overhead off -- "$NODE" "$PROGRAMS/loop/counts.js"
    assert_rows rows 'map(select(.type == "phase")) | (map(.iteration) | max) == ($node[0].loops // (map(select(.phase == "poll")) | length))
        and (map(.idle_ns // 0) | add / 1e6 / $node[0].idle - 1 | fabs) < 0.05' --slurpfile node out
    trace_rows --backend bpf -- "$NODE" --expose-gc -e 'setTimeout(() => { gc(); gc({ type: "minor" }); zlib.gzip("x", () => {}); }, 1)'
    assert_rows rows '[.[] | select(.type == "gc" and .phase == "timers" and .dur_ns > 0) | .kind] | .[0] == "mark-compact" and .[-1] == "scavenge"'
    assert_rows rows '[.[] | select(.type == "work")] | length > 0
        and all(.kind == "zlib" and .queued_ns + .ran_ns + .held_ns == .dur_ns and .ran_ns > 0)'
}

each_node_a_wait_that_a_signal_ends_is_idle_time() {
    need_bpf
    local limit
    for limit in off 0.00001; do
        assert_status 0 "$UVTRACE" report --json --backend bpf --max-overhead $limit --threshold 400 -- "$NODE" -e '
            let left = 3;
            (function nap() { if (left--) child_process.spawn("sleep", ["0.6"], { stdio: "ignore" }).on("exit", nap); })()'
        assert_json out '.findings == [] and .loops[0].idle_ms > 1600'
    done
}

each_node_an_idle_process_is_traced_and_left_as_it_was() {
    need_bpf
    start_subject
    is_unprobed "$subject"
    start_recording "$subject"
    is_probed "$subject"
    order tick ticked
    stop_recording
    is_unprobed "$subject"
    assert_equal "$(cat err)" ''
    assert_rows rows 'map(select(.type == "phase" or .type == "wait"))[:2] | map(.type) == ["phase", "wait"] and all(.phase == "poll" and .inferred and .timeout_ms == null)'
    assert_equal "$(jq -r 'select(.type == "callback" and .kind != "async" and .kind != "native-timer") | "\(.phase) \(.kind)"' rows | paste -sd ,)" \
        'poll pipe-read,timers timer-batch,poll fs.stat,check immediate-batch,timers timer-batch'
    order tick ticked
    order exit
    wait "$subject"
}

each_node_loops_that_were_stuck_before_are_found() {
    need_bpf
    start_subject
    order 'worker stick' stuck
    local worker
    worker=$(cat stuck)
    order stick stuck
    assert_status 0 "$UVTRACE" report --json -p "$subject" -d 1
    assert_json out '(.loops | map(.tid) | sort) == ([$main, $worker] | sort)
        and (.findings | map(select(.dur_ms > 500) | .tid) | sort) == ([$main, $worker] | sort)' \
        --argjson main "$subject" --argjson worker "$worker"
}

test_an_attach_in_the_middle_of_a_callback_picks_up_after_it() {
    need_bpf
    start_subject
    order stick stuck
    start_recording "$subject"
    touch release
    wait_until test -e released
    stop_recording
    assert_rows rows 'map(select(.type == "callback"))[0] | .kind == "immediate-batch" and .phase == "check"'
    assert_rows rows 'all(.phase != "exit" and .phase != "main")'
}

test_an_attach_in_the_middle_of_spawnsync_is_not_taken_for_the_exit() {
    need_bpf
    "$NODE" -e 'setTimeout(() => { child_process.execSync("touch stuck; until [ -e release ]; do sleep 0.02; done"); setTimeout(() => fs.writeFileSync("released", ""), 20); setInterval(() => {}, 1e3); })' &
    wait_until test -e stuck
    start_recording $!
    touch release
    wait_until test -e released
    stop_recording
    assert_rows rows 'any(.kind == "timer-batch") and all(.phase != "exit")'
}

test_later_workers_and_children_are_traced() {
    need_bpf
    start_subject
    start_recording "$subject"
    local worker child
    order 'worker tick' ticked
    worker=$(cat ticked)
    order 'child tick' ticked
    child=$(cat ticked)
    wait_until is_gone "$child"
    order exit
    wait "$recorder"
    "$UVTRACE" timeline --json t.uvt >rows
    assert_rows rows '[.[] | select(.type == "callback" and .kind == "fs.stat") | [.pid, .tid]] | unique
        | contains([[$main, $worker]]) and contains([[$child, $child]])' \
        --argjson main "$subject" --argjson worker "$worker" --argjson child "$child"
    assert_rows rows 'all(.[] | select(.type == "phase"); .dur_ns != null)'
    assert_equal "$(cat err)" ''
}

test_a_launched_command_is_traced_with_its_children() {
    need_bpf
    assert_status 7 "$UVTRACE" record -q -o t.uvt --backend bpf -- sh -c '"$0" "$1"; exit 7' "$NODE" "$PROGRAMS/loop/family.js"
    "$UVTRACE" timeline --json t.uvt >rows
    assert_rows rows 'map(select(.type == "phase")) | (map(.pid) | unique | length == 3) and (map(.tid) | unique | length == 4)'
}

test_the_pid_of_npm_start_or_a_shell_covers_the_node_below_it() {
    need_bpf
    echo "{\"scripts\": {\"start\": \"'$NODE' '$SUBJECT'\"}}" >package.json
    mkfifo orders
    npm_config_update_notifier=false bash -c 'npm start --silent; true' &
    local shell=$!
    wait_until test -e pid
    start_recording "$shell"
    order tick ticked
    order exit
    wait "$recorder"
    "$UVTRACE" timeline --json t.uvt >rows
    assert_rows rows 'any(.kind == "fs.stat" and .pid == $pid) and (map(.pid) | unique | length == 2)' --argjson pid "$(cat pid)"
}

test_a_process_in_other_namespaces_is_traced_under_our_ids() {
    need_bpf
    mkdir hidden
    local real=$NODE
    NODE=$PWD/hidden/node start_subject unshare --pid --fork --mount-proc --time --monotonic 5000 \
        sh -c 'mount -t tmpfs none hidden && cp "$0" hidden/node && exec "$@"' "$real"
    local node
    node=$(pgrep -P "$subject")
    assert_equal "$(cat pid) $(ls hidden)" '1 '
    start_recording "$node"
    order 'worker tick' ticked
    order stall stalled
    stop_recording
    assert_rows rows 'all(.pid == $pid) and any(.kind == "fs.stat" and .tid > $pid) and any(.kind == "pipe-read" and .dur_ns > 5e8)' --argjson pid "$node"
    # Once it is sampled, its clock is all there is to go by.
    start_recording "$node" --max-overhead 0.0001
    order tick ticked
    wait_until has_row '.type == "level" and (.text | contains("sampled"))'
    sleep 0.3
    stop_recording
    assert_status 0 "$UVTRACE" report --json t.uvt
    assert_json out '.findings == [] and .loops[0].utilization < 0.5'
}

test_a_binary_that_was_replaced_on_disk_is_still_traced() {
    need_bpf
    cp "$NODE" node
    NODE=$PWD/node start_subject
    rm node
    cp /bin/true node
    start_recording "$subject"
    order tick ticked
    stop_recording
    assert_rows rows 'any(.kind == "fs.stat")'
}

test_another_process_of_the_same_binary_gets_no_probe() {
    need_bpf
    "$NODE" -e 'setInterval(() => fs.writeFileSync("earlier", ""), 10)' &
    local earlier=$!
    start_subject
    start_recording "$subject"
    "$NODE" -e 'setInterval(() => fs.writeFileSync("later", ""), 10)' &
    wait_until test -e earlier -a -e later
    is_unprobed "$earlier"
    is_unprobed $!
    stop_recording
    assert_rows rows 'all(.pid == $pid)' --argjson pid "$subject"
}

test_two_collectors_share_a_target() {
    need_bpf
    start_subject
    trace=first.uvt start_recording "$subject"
    local first=$recorder
    start_recording "$subject"
    order tick ticked
    stop_recording
    assert_rows rows 'map(select(.type == "callback" and .kind == "fs.stat")) | length == 1'
    order tick ticked
    recorder=$first trace=first.uvt stop_recording
    assert_rows rows 'map(select(.type == "callback" and .kind == "fs.stat")) | length == 2'
    is_unprobed "$subject"
}

test_no_probe_outlives_the_duration_or_a_killed_collector() {
    need_bpf
    start_subject
    order heat hot
    assert_status 0 "$UVTRACE" record -q -o t.uvt -p "$subject" -d 0.2 --max-overhead off
    is_unprobed "$subject"
    start_recording "$subject" --max-overhead off
    kill -KILL "$recorder"
    wait_until is_unprobed "$subject"
    order tick ticked
}

test_a_killed_target_ends_the_recording_and_marks_it() {
    need_bpf
    start_subject
    start_recording "$subject"
    order stick stuck
    kill -KILL "$subject"
    wait "$recorder"
    "$UVTRACE" timeline --json t.uvt >rows 2>err
    assert_match err 'killed'
    assert_rows rows 'map(select(.type == "callback"))[-1] | .kind == "pipe-read" and .dur_ns == null'
}

test_a_stopped_collector_counts_what_it_lost_and_recovers() {
    need_bpf
    start_subject
    start_recording "$subject" --max-overhead off
    kill -STOP "$recorder"
    order burst cooled
    kill -CONT "$recorder"
    wait_until has_row '.type == "loss"'
    order tick ticked
    kill -INT "$recorder"
    wait "$recorder"
    "$UVTRACE" timeline --json t.uvt 2>/dev/null | grep -E '"loss"|"fs.stat"' >rows
    assert_rows rows '.[0].type == "loss" and .[0].events > 1e5 and .[-1].kind == "fs.stat"'
}

test_kernels_without_multi_links_or_sleeping_probes_work_too() {
    need_bpf
    start_subject
    UVTRACE_BPF_BASIC=1 start_recording "$subject"
    order 'worker tick' ticked
    stop_recording
    assert_rows rows 'any(.kind == "fs.stat" and .tid == $tid)' --argjson tid "$(cat ticked)"
    is_unprobed "$subject"
}

test_a_process_with_the_shim_gets_no_probe() {
    need_bpf
    start_subject env LD_PRELOAD="$SHIM"
    start_recording "$subject" --backend bpf
    order tick ticked
    stop_recording
    assert_match err 'carries the shim'
    assert_rows rows 'any(.kind == "fs.stat") and all(.type != "level")'
}

test_patched_code_is_refused() {
    need_bpf
    # This shim has hooked the process, and the program has closed the descriptor by which it is found.
    LD_PRELOAD=$SHIM "$NODE" -e 'for (const fd of fs.readdirSync("/proc/self/fd")) try { if (/uvtrace/.test(fs.readlinkSync(`/proc/self/fd/${fd}`))) fs.closeSync(+fd); } catch {}
        setInterval(() => fs.writeFileSync("alive", ""), 10)' &
    wait_until test -e alive
    # Root could open its mapping instead.
    assert_status 1 setpriv --bounding-set -sys_admin,-checkpoint_restore "$UVTRACE" record -o t.uvt -p $! -d 1
    ! grep -q 'only to CAP_SYS_ADMIN' err || skip "this kernel gives uprobes only to CAP_SYS_ADMIN"
    assert_match err 'patched in memory'
    rm alive
    wait_until test -e alive
}

test_the_three_capabilities_are_enough() {
    need_bpf
    share_with_nobody
    start_subject
    local capabilities=+bpf,+perfmon,+sys_ptrace
    setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps $capabilities --ambient-caps $capabilities \
        "$UVTRACE" record -q -o t.uvt -p "$subject" 2>err &
    wait_until test -s t.uvt -o -s err
    ! grep -q 'only to CAP_SYS_ADMIN' err || skip "this kernel gives uprobes only to CAP_SYS_ADMIN"
    order tick ticked
    order exit
    wait $!
    has_row '.kind == "fs.stat"'
}

test_a_bad_target_gets_one_message_and_spoils_no_trace() {
    need_bpf
    echo earlier >t.uvt
    sleep 60 &
    local sleeper=$! tool
    start_subject
    for tool in 'record -o t.uvt' doctor; do
        read -ra tool <<<"$tool"
        assert_status 1 "$UVTRACE" "${tool[@]}" -p 4194305
        assert_match err "^uvtrace: no such process: 4194305; 'uvtrace ps' lists"
        assert_status 1 "$UVTRACE" "${tool[@]}" -p $sleeper
        assert_match err "^uvtrace: pid $sleeper \(sleep\) is not Node.js"
        assert_status 1 "$UVTRACE" "${tool[@]}" -p "$(find "/proc/$subject/task" -mindepth 1 -maxdepth 1 -printf '%f\n' | grep -vx "$subject" | head -n 1)"
        assert_match err "is a thread; give its process, with -p $subject"
        assert_equal "$(wc -l <err)" 1
    done
    assert_status 1 "$UVTRACE" record -o t.uvt -p "$subject" --backend preload
    assert_match err 'not started with .* leave out --backend preload'
    assert_status 1 "$UVTRACE" record -o t.uvt -p "$subject,$sleeper"
    is_unprobed "$subject"
    assert_equal "$(cat t.uvt)" earlier
}

test_missing_privilege_or_btf_is_explained_the_same_by_record_and_doctor() {
    need_bpf
    share_with_nobody
    start_subject
    assert_status 1 as_nobody "$UVTRACE" record -o t.uvt -p "$subject"
    assert_match err 'no privilege to read pid .* sudo, or grant it CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE'
    local no_btf=(unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' -)
    assert_status 1 "${no_btf[@]}" "$UVTRACE" record -o t.uvt -p "$subject"
    assert_match err "needs the kernel's BTF.*uvtrace record -- CMD"
    assert_status 1 "${no_btf[@]}" "$UVTRACE" doctor -p "$subject"
    assert_match out "bpf +no +eBPF needs the kernel's BTF.*uvtrace record -- CMD"
    order exit
    wait "$subject"

    cp "$SUBJECT" public/
    SUBJECT=public/subject.js start_subject as_nobody
    assert_status 1 as_nobody "$UVTRACE" record -o t.uvt -p "$(cat pid)"
    assert_match err 'eBPF needs privilege: .*CAP_BPF.*uvtrace record -- CMD'
    assert_equal "$(wc -l <err)" 1
    assert_status 1 as_nobody "$UVTRACE" doctor -p "$(cat pid)"
    assert_match out 'bpf +no +eBPF needs privilege: .*CAP_BPF.*uvtrace record -- CMD'
    assert_status 1 as_nobody "$UVTRACE" record -o t.uvt --backend bpf -- touch ran
    [[ ! -e ran && ! -e t.uvt ]] || fail "the command ran, or a trace was written"
}

test_the_project_builds_and_traces_without_the_ebpf_tools() {
    mkdir copy
    cp -a "$BUILD"/{cli,preload} copy/
    make -s -C "$ROOT" BUILD="$PWD/copy" CLANG=no-such-clang >log
    assert_match log 'without the eBPF back end'
    ! ldd copy/uvtrace | grep libbpf || fail "it links libbpf"
    UVTRACE=copy/uvtrace trace_rows -- "$NODE" -e 'setImmediate(() => {})'
    assert_rows rows 'any(.kind == "immediate-batch")'
    assert_status 1 copy/uvtrace record --backend bpf -- "$NODE" -e 0
    assert_match err 'built without the eBPF back end.*leave out --backend bpf'
}

each_node_file_requests_are_named() {
    need_bpf
    assert_file_requests_are_named --backend bpf --max-overhead off
}
