# shellcheck shell=bash disable=SC2016 # the single quotes hold jq and JavaScript
# What `uvtrace report` concludes about real programs.

INCIDENTS=$PROGRAMS/incidents CASES=$PROGRAMS/diagnose
# A loaded machine may really keep a program from its CPU, and that is then rightly a finding.
FAULTS='def faults: [.findings[] | select(.cause != "off-cpu" or (.headline | contains("waiting for a CPU") | not))];'

# The incidents stall by the wall clock, so under load they do less work; a lower threshold still finds it.
WALL_CLOCK=(--threshold 50)

# Where allowed, ahead of the machine's other load.
favoured() {
    if ((EUID == 0)); then nice -n -15 "$@"; else "$@"; fi
}

# diagnose [RECORD OPTION]... -- COMMAND...: records into t.uvt, and leaves the JSON report in `report.json`.
diagnose() {
    assert_status 0 favoured "$UVTRACE" record -q -o t.uvt "$@"
    "$UVTRACE" report --json t.uvt >report.json
}

# assert_report FILTER [JQ OPTION]...
assert_report() {
    assert_json report.json "$FAULTS $1" "${@:2}"
}

# assert_fault CAUSE FUNCTION: of the worst fault. FUNCTION is JSON.
assert_fault() {
    jq -c '[.findings[] | [.cause, .culprit.function, .dur_ms, .headline]]' report.json
    if [[ $1 == none ]]; then
        assert_report 'faults == [] and (.loops | length > 0)'
    else
        assert_report 'faults[0] | .cause == $cause and .culprit.function == $name and (.advice | length > 0)' \
            --arg cause "$1" --argjson name "$2"
    fi
}

# incidents BACKEND [SCRIPT]...
incidents() {
    local backend=$1 script cause culprit least
    shift
    while read -r script cause culprit least; do
        echo "$script"
        diagnose --backend "$backend" --threshold $((least && least < 1000 ? 50 : 100)) -- "$NODE" "$INCIDENTS/$script"
        if [[ $cause == handle-leak ]]; then
            assert_report '.loops[0].kept_alive_by | length == 1 and .[0].kind == "tcp"
                and (.[0].detail | test("127.0.0.1:[0-9]+ <-> 127.0.0.1:[0-9]+"))'
            cause=none
        fi
        assert_fault "$cause" "$culprit"
        [[ $cause == none ]] || assert_report 'faults[0] | .total_ms >= $least * 0.9
            and (.cause == "off-cpu" or (.culprit.file | endswith($script)) and .culprit.line > 0)' \
            --argjson least "$least" --arg script "$script"
    done < <(jq -r '.[] | select($ARGS.positional == [] or IN(.script; $ARGS.positional[]))
        | "\(.script) \(.cause) \(.culprit | tojson) \(.min_ms)"' "$INCIDENTS/truth.json" --args "$@")
}

# shapes BACKEND [NAME]...
shapes() {
    local backend=$1 name cause culprit
    shift
    while read -r name cause culprit; do
        echo "$name"
        rm -f fifo
        diagnose --backend "$backend" -- "$NODE" "$CASES/shapes.js" "$name"
        assert_fault "$cause" "$culprit"
    done < <(jq -r 'to_entries[] | select($ARGS.positional == [] or IN(.key; $ARGS.positional[]))
        | "\(.key) \(.value[0]) \(.value[1] | tojson)"' "$CASES/shapes.json" --args "$@")
}

each_node_every_incident_is_diagnosed() {
    incidents preload
}

each_node_incidents_of_each_sort_are_diagnosed_with_bpf() {
    need_root
    incidents bpf order-report.js mail-outbox.js account-import.js topic-consumer.js peer-sync.js todo-api.js
}

test_every_incident_is_diagnosed_with_bpf() {
    need_root
    incidents bpf
}

test_every_shape_is_diagnosed() {
    shapes preload
}

test_shapes_are_diagnosed_with_bpf() {
    need_root
    shapes bpf afterAwait gzip workerTicks thens asyncTimers reads stuckOpens pingPong chunks
}

each_node_every_kind_of_victim_is_measured_and_named() {
    diagnose -- "$NODE" "$CASES/shapes.js" victims
    local server client udp
    read -r server client udp <ports.txt
    assert_report 'faults[0] | (.dur_ms / $took - 1 | fabs) < 0.1 and (.victims
        | def waited($kind; $detail): any(.[]; .kind == $kind and (.detail | contains($detail))
            and .bound != "at-most" and .waited_ms > $took * 0.7 and .waited_ms < $took * 1.3);
        waited("socket"; "5 B on tcp 127.0.0.1:\($server) <-> 127.0.0.1:\($client)")
        and waited("socket"; "1 connection to tcp 127.0.0.1:\($server)") and waited("socket"; "to unix local.sock")
        and waited("socket"; "udp 127.0.0.1:\($udp)") and waited("timer"; "") and waited("work"; "fs.stat")
        and waited("message"; "") and (map(select(.detail | contains(" <-> "))) | length == 1))' \
        --argjson took "$(<took.txt)" --arg server "$server" --arg client "$client" --arg udp "$udp"
}

each_node_a_timer_that_comes_due_inside_another_is_measured() {
    diagnose -- "$NODE" "$CASES/shapes.js" inTimer
    assert_report 'faults[0].victims[0] | .kind == "timer" and .bound == null and (.waited_ms / $late - 1 | fabs) < 0.1' \
        --argjson late "$(<late.txt)"
}

test_ten_thousand_sockets() {
    ulimit -n 12000 2>/dev/null || skip "cannot open that many files"
    diagnose -- "$NODE" "$CASES/crowd.js"
    assert_report '(faults[] | select(.cause == "sync-call") | (.victims | map(.count) | add) + .more_victims >= 5000
        and any(.victims[]; .bound != "at-most" and (.detail | contains(" <-> "))))
        and (.loops[0].kept_alive_by | length < 100 and (.[0].detail | contains("listening"))
            and any(.detail == "9951 more"))'
    "$UVTRACE" report t.uvt >text
    assert_match text 'and at least [0-9,.]+( k)? more'
}

test_a_pool_finding_names_what_queued_behind() {
    diagnose -- "$NODE" "$INCIDENTS/account-import.js"
    assert_report 'faults[0] | .phase == null and (.headline | contains("crypto"))
        and any(.victims[]; .kind == "work" and (.detail | test("^'"$(first_request_of_read_file)"' from servePage")) and .waited_ms >= 100)'
}

test_a_flood_is_counted() {
    diagnose -- "$NODE" "$PROGRAMS/stacks/flood.js"
    assert_report 'faults[0].callbacks | . > 2000 and . < 3000'
}

test_a_write_to_a_slow_reader_of_stdout() {
    favoured "$UVTRACE" record -q -o t.uvt -- "$NODE" -e '
        setTimeout(function dump() { for (let i = 0; i < 100; i++) fs.writeSync(1, "x".repeat(10000)); }, 20)' |
        { head -c 1 && sleep 0.5 && cat; } >/dev/null
    "$UVTRACE" report --json t.uvt >report.json
    assert_fault blocking-write '"dump"'
    assert_report 'faults[0].evidence | contains("fd 1, pipe:")'
}

each_node_a_slow_start_is_no_finding_but_a_later_stall_is() {
    diagnose -- "$NODE" "$CASES/module.mjs"
    assert_report 'faults == [] and any(.excused[]; .culprit.function == "crunch" and (.advice | contains("starting up")))'
    diagnose -- "$NODE" "$CASES/module.mjs" stall
    assert_report 'faults | length == 1 and .[0].count == 1
        and (.[0].stack | map(.function) | index("crunch") < index("reindex"))'
}

test_a_slow_start_that_keeps_a_timer_waiting_is_a_finding() {
    diagnose -- "$NODE" -e 'setTimeout(() => {}, 1); (function warmUp() { child_process.execSync("sleep 0.3"); })()'
    assert_fault sync-call '"warmUp"'
    assert_report 'faults[0].phase == "main"'
}

test_the_route_is_blamed_and_not_its_library() {
    local framework
    NODE_PATH=$(npm_packages)
    export NODE_PATH
    for framework in express fastify; do
        diagnose -- "$NODE" "$CASES/shop.js" "$framework"
        assert_fault blocking-js '"compile"'
        assert_report 'faults | length == 1 and (.[0] | (.under.file | contains("node_modules/typescript/"))
            and any(.victims[]; .kind == "socket" and (.detail | contains("1 connection to tcp 127.0.0.1:"))))'
    done
}

test_a_library_is_blamed_when_no_code_of_the_user_runs() {
    mkdir -p node_modules/cache
    echo 'setTimeout(function sweep() { require("child_process").execSync("sleep 0.3"); }, 20);' >node_modules/cache/index.js
    diagnose -- "$NODE" -e 'require("cache")'
    assert_fault sync-call '"sweep"'
    "$UVTRACE" report t.uvt >text
    assert_match text 'culprit +sweep  cache/index.js:1$'
}

test_source_maps_can_be_applied_when_reporting() {
    "$(npm_packages)/.bin/esbuild" "$PROGRAMS/stacks/report.ts" --bundle --minify --platform=node --log-level=error \
        --outfile=dist/app.js --sourcemap=external
    mkdir maps
    mv dist/app.js.map maps/
    diagnose --threshold 50 -- "$NODE" dist/app.js
    assert_report '[.findings[], .excused[]][0].culprit.file | endswith("app.js")'
    "$UVTRACE" report --json --source-maps maps t.uvt >report.json
    assert_report '[.findings[], .excused[]][0] | (.culprit.file | endswith(".ts")) and any(.stack[]; .function == "rankPlayers")'
}

test_like_stalls_are_grouped_with_their_times() {
    local before
    before=$(date -u +%FT%T)
    diagnose -- "$NODE" "$CASES/shapes.js" repeated
    assert_report 'faults | length == 1 and (.[0] | .count == 3 and .dur_ms == (.times | map(.dur_ms) | max)
        and (.times | map(.time) | . == sort and .[0] >= $before and .[-1] <= $after))' \
        --arg before "$before" --arg after "$(date -u +%FT%T.999Z)"
    "$UVTRACE" report --json --threshold 1h t.uvt >report.json
    assert_report '.findings == [] and .threshold_ms == 3600000'
}

test_a_stall_that_ends_in_a_kill_is_reported() {
    favoured "$UVTRACE" record -q -o t.uvt -- "$NODE" "$CASES/shapes.js" forever &
    wait_until test -s stuck.txt
    sleep 0.6
    kill -KILL "$(<stuck.txt)"
    wait $! || true
    "$UVTRACE" report --json t.uvt >report.json
    assert_fault blocking-js '"forever"'
    assert_report '.truncated and (faults[0] | .unfinished and .phase == "timers"
        and any(.victims[]; .kind == "work" and .bound == "at-least"))'
}

test_a_process_that_was_stuck_before_the_attach() {
    need_root
    favoured "$NODE" "$CASES/shapes.js" forever &
    wait_until test -s stuck.txt
    favoured "$UVTRACE" report --json -p "$(<stuck.txt)" -d 1 >report.json
    kill -KILL "$(<stuck.txt)"
    assert_fault blocking-js '"forever"'
    assert_report 'faults[0] | .unfinished and .began_earlier'
}

test_a_pool_that_was_full_before_the_attach() {
    need_root
    mkfifo fifo
    "$NODE" -e 'for (let i = 0; i < 4; i++) fs.open("fifo", () => {});
        setInterval(() => fs.stat(".", () => {}), 50); fs.writeFileSync("ready", "1")' &
    wait_until test -s ready
    "$UVTRACE" report --json -p $! -d 1 >report.json
    kill -KILL $!
    assert_report 'faults[0] | .cause == "threadpool-saturation" and .culprit == null and .unfinished
        and (.no_culprit | contains("before the recording")) and .victims[0].bound == "at-least"'
}

each_node_what_keeps_a_killed_process_alive() {
    local pid port child
    mkfifo fifo
    "$UVTRACE" record -q -o t.uvt -- "$NODE" "$CASES/lingering.js" &
    wait_until test -s ready
    read -r pid port child <ready
    kill -KILL "$pid"
    wait $! || true
    "$UVTRACE" report --json t.uvt >report.json
    assert_report '(.loops[0].kept_alive_by | map("\(.kind): \(.detail)") | map(sub(", fd [0-9]+"; "") | sub("udp: .*"; "udp"))
        | sort) == (["tcp: server listening on 127.0.0.1:\($port)", "pipe: server listening on app.sock", "udp",
            "fs_event: fs.watch of watched", "process: child process \($child)", "timer: setTimeout or setInterval",
            "request: 1 fs.open on the thread pool", "async: a running Worker, or an addon\u0027s thread"] | sort)
        and (.loops[1].kept_alive_by | length == 1 and (.[0].detail | contains("MessagePort")))' \
        --arg port "$port" --arg child "$child"
}

test_a_busy_loop_that_swaps_one_handle_for_another_is_listed_anew() {
    "$UVTRACE" record -q -o t.uvt -- "$NODE" -e 'const old = net.createServer().listen("old.sock");
        (function turn() { setImmediate(turn); })();
        setTimeout(() => { old.close(); net.createServer().listen("new.sock"); fs.writeFileSync("pid", `${process.pid}`); }, 2500);
        setInterval(() => {}, 1000)' &
    wait_until test -s pid
    sleep 1
    kill -KILL "$(<pid)"
    wait $! || true
    "$UVTRACE" report --json t.uvt >report.json
    assert_report '[.loops[0].kept_alive_by[] | select(.kind == "pipe") | .detail] | length == 1 and (.[0] | contains("new.sock"))'
}

test_nothing_keeps_a_finished_program_alive() {
    diagnose -- "$NODE" -e 'setTimeout(() => {}, 200)'
    assert_report '.loops[0].kept_alive_by == []'
}

test_a_process_that_is_stopped_while_it_has_no_timer() {
    "$UVTRACE" record -q -o t.uvt -- "$NODE" -e 'net.createServer().listen(0, "127.0.0.1", () =>
        setTimeout(() => fs.writeFileSync("pid", `${process.pid}`), 100))' &
    wait_until test -s pid
    sleep 0.1
    kill -STOP "$(<pid)"
    sleep 0.6
    kill -CONT "$(<pid)"
    sleep 0.2
    kill "$(<pid)"
    wait $! || true
    "$UVTRACE" report --json t.uvt >report.json
    assert_fault off-cpu null
    assert_report 'faults[0] | (.headline | contains("stopped")) and .dur_ms > 300 and (.unfinished | not)'
}

# Thirty milliseconds of CPU time in a callback, four times over.
MODEST_WORK='let left = 4; setTimeout(function work() { const before = process.cpuUsage().user;
    while (process.cpuUsage().user - before < 30000) for (let i = 0; i < 1e5; i++); if (--left) setTimeout(work, 20); }, 20)'

test_waiting_for_a_cpu_blames_no_function() {
    local cpu hog
    cpu=$(first_allowed_cpu)
    timeout 60 taskset -c "$cpu" sh -c 'until [ -e started ]; do sleep 0.01; done; while :; do :; done' &
    hog=$!
    "$UVTRACE" record -q -o t.uvt -- taskset -c "$cpu" "$NODE" -e \
        "fs.writeFileSync('started', ''); os.setPriority(os.getPriority() + 10); $MODEST_WORK"
    kill "$hog"
    "$UVTRACE" report --json t.uvt >report.json
    assert_report '.findings | length > 0 and all(.cause == "off-cpu" and .culprit == null and .stack == [])
        and any(.headline | contains("waiting for a CPU"))'
}

test_throttling_by_a_cgroup_is_named() {
    need_root
    local group=/sys/fs/cgroup/cpu/uvtrace-test-$$ limit='cpu.cfs_quota_us' quota=10000
    [[ -d /sys/fs/cgroup/cpu ]] || group=/sys/fs/cgroup/uvtrace-test-$$ limit=cpu.max quota='10000 100000'
    mkdir "$group" 2>/dev/null || skip "cannot make a cgroup"
    # shellcheck disable=SC2064 # the variable is gone by then
    trap "rmdir $group" EXIT
    [[ -w $group/$limit ]] || skip "cgroups here have no CPU controller"
    echo "$quota" >"$group/$limit"
    diagnose -- "$NODE" -e "fs.writeFileSync('$group/cgroup.procs', String(process.pid)); $MODEST_WORK"
    assert_report '.findings[0] | .cause == "off-cpu" and .culprit == null and (.headline | contains("throttled"))'
}

test_without_stacks_there_are_still_stalls_and_victims() {
    assert_status 0 favoured "$SUPPORT/deny_calls" perf_event_open,ptrace,process_vm_readv \
        "$UVTRACE" record -q "${WALL_CLOCK[@]}" -o t.uvt -- "$NODE" "$INCIDENTS/photo-studio.js"
    "$UVTRACE" report --json t.uvt >report.json
    assert_report '(faults[0] | .cause == "unknown" and .phase == "poll" and .tid != .pid
        and .culprit == null and (.no_culprit | contains("CAP_SYS_PTRACE"))
        and any(.victims[]; .kind == "message" and .bound == "at-most"))'
    "$UVTRACE" report t.uvt >text
    assert_match text 'note +pid [0-9]+: no stacks: '
}

test_an_ordinary_user_gets_the_whole_diagnosis() {
    share_with_nobody
    cp "$INCIDENTS/order-report.js" .
    renice -n -15 -p $BASHPID >/dev/null
    as_nobody "$UVTRACE" report --json "${WALL_CLOCK[@]}" -- "$NODE" order-report.js | tail -n 1 >report.json
    assert_fault blocking-js '"renderReport"'
    assert_report 'any(faults[0].victims[]; .detail | contains("on tcp 127.0.0.1:"))'
}

test_sockets_in_another_network_namespace_are_named() {
    need_root
    unshare -n true || skip "cannot make a network namespace"
    diagnose --backend bpf -- unshare -n "$NODE" -e 'net.createServer().listen("own.sock", () => setTimeout(() => {
        net.connect("own.sock"); child_process.execSync("sleep 0.4"); setTimeout(process.exit, 50); }, 20))'
    assert_report 'any(faults[0].victims[]; .detail == "1 connection to unix own.sock")'
}

test_the_text_answers_in_its_first_lines() {
    assert_status 1 favoured "$UVTRACE" report --fail-on-finding "${WALL_CLOCK[@]}" -o t.uvt -- "$NODE" "$INCIDENTS/mail-outbox.js"
    assert_status 0 "$UVTRACE" report t.uvt
    head -n 5 out >first
    assert_match first '^I/O starved for [0-9.]+ m?s by a process.nextTick loop \(timers phase, at [0-9.]+ s\)$'
    assert_match first '^  culprit  whenReady  mail-outbox.js:1[34] +about .* ticks without returning to the loop'
    assert_match first "$(first_request_of_read_file), done after .*, for [0-9.]+ m?s"
    assert_match first 'a timer, [0-9.]+ m?s late'
    assert_match first '^  fix      yield with setImmediate'
    assert_match out '^  loop delay +[0-9]+ '
    assert_status 0 "$UVTRACE" report --fail-on-finding --threshold 1h t.uvt
    assert_match <(head -n 1 out) '^Healthy: no stall of 3600000 ms or more in '
}

test_names_from_the_program_stay_text() {
    diagnose -- "$NODE" -e 'setTimeout(vm.runInThisContext(
        "({ \u0027\\x1b[2J\u0027() { require(\u0027child_process\u0027).execSync(\u0027sleep 0.3\u0027); } })",
        "bell\x07.js")["\x1b[2J"], 20)'
    assert_report 'faults[0].culprit | .function == "\u001b[2J" and .file == "bell\u0007.js"'
    "$UVTRACE" report -v t.uvt >text
    assert_match text 'culprit .*\[2J  bell'
    assert_no_match text $'[\x1b\x07]'
}

test_exit_statuses() {
    assert_status 7 "$UVTRACE" report --fail-on-finding -- "$NODE" -e 'process.exitCode = 7'
    assert_status 1 "$UVTRACE" report --fail-on-finding -- true
    assert_status 1 "$UVTRACE" report missing.uvt
    assert_status 2 "$UVTRACE" report one.uvt two.uvt
    assert_status 2 "$UVTRACE" report -d 1 one.uvt
    assert_status 2 "$UVTRACE" report one.uvt -- true
}

test_summaries_change_no_result() {
    diagnose -- "$NODE" -e 'let turns = 0;
        setInterval(() => fs.stat(".", () => {}), 7).unref();
        (function spin() {
            if (++turns == 150000) child_process.execSync("sleep 0.2");
            if (turns == 300000) child_process.execSync("sleep 0.04");
            if (turns < 450000) setImmediate(spin);
        })()'
    local threshold
    for threshold in 100 30 2 1000; do
        "$UVTRACE" report --json --threshold "$threshold" t.uvt >fast
        "$UVTRACE" report --json --threshold "$threshold" --no-summaries t.uvt >full
        cmp fast full
    done
    assert_report 'any(faults[]; .cause == "sync-call") and .loops[0].iterations > 100000'
}

test_a_damaged_trace_is_reported_as_far_as_it_goes() {
    diagnose -- "$NODE" "$INCIDENTS/uptime-board.js"
    echo 'this is no chunk of a trace, though it is longer than the header of one' >>t.uvt
    assert_status 1 "$UVTRACE" report --json t.uvt
    assert_match err 'is damaged at byte'
    assert_json out '.truncated and any(.findings[]; .cause == "sync-call")'
}

test_a_paused_socket_is_no_victim() {
    diagnose -- "$NODE" -e 'const server = net.createServer((peer) => setTimeout(() => {
            peer._handle.readStop();
            client.write("x");
            child_process.execSync("sleep 0.4");
            setTimeout(process.exit, 50);
        }, 20)).listen(0, "127.0.0.1", () => { client = net.connect(server.address().port, "127.0.0.1"); })'
    assert_report 'faults[0] | .cause == "sync-call" and all(.victims[]; .kind != "socket")'
}
