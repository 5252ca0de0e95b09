# shellcheck shell=bash disable=SC2016 # the single quotes hold jq and JavaScript
# A launched command keeps its input, its signals and its status.

COUNT_SIGNALS='let count = 0;
    process.on(process.argv[1], () => { if (!count++) setTimeout(() => { console.log(count); process.exit(0); }, 500); });
    setInterval(() => {}, 1000);
    fs.writeFileSync("pid", String(process.pid));'

test_the_exit_status_is_the_commands() {
    assert_status 7 "$UVTRACE" record -- "$NODE" -e 'process.exitCode = 7'
    assert_status 7 "$UVTRACE" run -- "$NODE" -e 'setTimeout(() => process.exit(7), 1)'
    assert_status 3 "$UVTRACE" record -- sh -c 'exit 3'
    assert_status 127 "$UVTRACE" record -- no-such-command
    assert_match err 'cannot run no-such-command: No such file'
}

test_death_by_a_signal_is_passed_on_as_that_signal() {
    "$NODE" -e 'console.log(child_process.spawnSync(process.argv[1], ["record", "--", process.execPath, "-e",
        "process.kill(process.pid, `SIGHUP`); setTimeout(() => {}, 9000)"]).signal)' "$UVTRACE" >out
    assert_equal "$(cat out)" SIGHUP
}

test_stdin_and_stdout_are_the_commands_own() {
    echo hello | "$UVTRACE" run -- "$NODE" -e 'process.stdin.pipe(process.stdout)' >out 2>err
    assert_equal "$(cat out)" hello
}

test_a_signal_to_uvtrace_reaches_the_command_once() {
    local signal
    for signal in SIGTERM SIGUSR2; do
        rm -f pid
        "$UVTRACE" record -- "$NODE" -e "$COUNT_SIGNALS" $signal >out &
        wait_until test -s pid
        kill -s $signal $!
        wait $!
        assert_equal "$(cat out)" 1
    done
}

test_a_signal_to_the_group_reaches_the_command_once() {
    set -m
    "$UVTRACE" record -- "$NODE" -e "$COUNT_SIGNALS" SIGINT >out 2>err &
    set +m
    wait_until test -s pid
    kill -INT -- -$!
    wait $!
    assert_equal "$(cat out)" 1
    assert_match err 'cut short, as the recording was interrupted'
}

test_the_command_runs_on_after_the_duration() {
    assert_status 0 "$UVTRACE" record -d 2 -- "$NODE" -e 'setTimeout(() => console.log("late"), 3000)'
    assert_equal "$(cat out)" late
    "$UVTRACE" timeline --json >rows 2>err
    assert_equal "$(cat err)" ''
    assert_rows rows '[.[] | select(.type == "phase")][-1] | .phase == "poll" and .dur_ns == null'
}

test_bad_usage_exits_2_and_starts_nothing() {
    local words
    for words in 'record' 'record node' 'run' 'run node' 'nonsense' 'record --bogus -- touch ran' \
        'record -d soon -- touch ran' 'record -d 0 -- touch ran' 'record --detail all -- touch ran' \
        'record --max-size lots -- touch ran' 'record --max-overhead -1 -- touch ran' 'record -p 0' 'record -p x' \
        'record -p 1 -- touch ran' 'record --backend bpf --detail js -- touch ran' 'timeline --phase lunch' \
        'timeline --from 2s --to 1s' 'timeline a b'; do
        # shellcheck disable=SC2086 # split on purpose
        assert_status 2 "$UVTRACE" $words
        assert_match err '^uvtrace: '
    done
    [[ ! -e ran ]] || fail "the command ran"
}

test_every_command_has_help_with_examples() {
    assert_status 0 "$UVTRACE" --version
    assert_match out '^uvtrace [0-9]+\.[0-9]+\.[0-9]+$'
    "$UVTRACE" --help >commands
    local command names
    mapfile -t names < <(awk '/^  [a-z]+  / { print $1 }' commands)
    ((${#names[@]} > 10)) || fail "too few commands: ${names[*]}"
    for command in "${names[@]}"; do
        assert_status 0 "$UVTRACE" "$command" --help
        assert_match out "^  .*uvtrace $command"
        assert_match out '^Examples'
    done
}
