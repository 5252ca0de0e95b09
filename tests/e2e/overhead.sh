# shellcheck shell=bash disable=SC2016,SC2119 # the single quotes hold jq; start_subject needs no arguments
# The levels by which the eBPF back end keeps within --max-overhead.
# shellcheck source=tests/attach_lib.sh
source "$ROOT/tests/attach_lib.sh"

is_at_level() {
    [[ $("$UVTRACE" timeline --json t.uvt 2>/dev/null | jq -r 'select(.type == "level") | .text' | tail -n 1) =~ ^($1)\ probes ]]
}

# The program's own stall of 600 ms, and no other that long.
assert_the_stall_is_found() {
    "$UVTRACE" report --json t.uvt >report.json
    assert_json report.json '.lost_events == 0 and ([.findings[] | select(.cause != "busy-loop" and .dur_ms > 450)] | length == 1 and .[0].dur_ms < 1500)'
}

shows_phases_again() {
    order tick ticked
    is_at_level all && has_row '.type == "callback" and .kind == "fs.stat" and .phase == "poll"'
}

each_node_a_hot_loop_steps_down_still_shows_a_stall_and_steps_up() {
    need_bpf
    start_subject
    start_recording "$subject"
    order heat hot
    wait_until is_at_level few
    order stall stalled
    order cool
    wait_until shows_phases_again
    stop_recording
    assert_the_stall_is_found
    "$UVTRACE" timeline t.uvt >text
    assert_match text 'level: .*few probes'
}

each_node_a_stall_that_sets_timers_is_found_in_a_sampled_loop() {
    need_bpf
    start_subject
    order heat hot
    start_recording "$subject" --max-overhead 1
    wait_until is_at_level 'few|no'
    # Were the turning loop taken for a held one, this would be part of the stall.
    sleep 1
    order fidget stalled
    stop_recording
    assert_the_stall_is_found
}

test_with_no_probes_left_stalls_and_new_workers_are_still_found() {
    need_bpf
    start_subject
    # Were all loops idle or stalled, probes would cost nothing, and be brought back.
    order 'worker pulse' pulsing
    start_recording "$subject" --max-overhead 0.00001
    wait_until is_at_level no
    wait_until is_unprobed "$subject"
    order stall stalled
    order 'worker stick' stuck
    sleep 1.5
    stop_recording
    "$UVTRACE" report --json t.uvt >report.json
    assert_json report.json 'any(.findings[]; .tid == .pid and .dur_ms > 450) and any(.findings[]; .tid == $worker)
        and (.loops[] | select(.tid == .pid) | .utilization < 0.7)' --argjson worker "$(cat stuck)"
}

test_a_held_up_collector_invents_no_stall() {
    need_bpf
    start_subject
    order heat hot
    start_recording "$subject"
    wait_until is_at_level few
    kill -STOP "$recorder"
    sleep 1.5
    kill -CONT "$recorder"
    order tick ticked
    stop_recording
    "$UVTRACE" report --json --threshold 1000 t.uvt >report.json
    assert_json report.json 'all(.findings[]; .cause == "busy-loop")'
}

test_off_keeps_every_probe_on_a_hot_loop() {
    need_bpf
    trace_rows --backend bpf --max-overhead off -- "$NODE" -e 'let n = 30000; (function turn() { if (n--) setImmediate(turn); })()'
    assert_rows rows 'map(select(.kind == "immediate-batch" or .type == "level" or .type == "loss") | .type) | group_by(.) | map(length) == [30000, 1]'
}
