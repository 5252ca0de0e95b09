# shellcheck shell=bash
# One round of one load under one tool. Needs BUILD, UVTRACE, SHIM, BENCH and TURNS, and a scratch folder.
# On a shared machine a core's speed jumps by half from one second to the next, so an untraced and a traced process
# take short turns on the same core.
readonly TURN_MS=${TURN_MS:-100} WARM_UP_TURNS=10

cpu_ns() {
    [[ $1 ]] && cat "/proc/$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f\n", sum }' || echo 0
}

peak_kib() {
    [[ $1 ]] && awk '/^VmHWM/ { print $2 }' "/proc/$1/status" || echo 0
}

# What the shim's rings, code and data hold in a process.
shim_kib() {
    awk '/^[0-9a-f]+-/ { is_ours = /memfd:uvtrace|libuvtrace/ } is_ours && /^Rss/ { sum += $2 } END { print sum + 0 }' "/proc/$1/smaps"
}

# Sets `launcher` to the words that go before the load's script.
choose_launcher() {
    local node=$1
    case $2 in
    preload | collector) launcher=("$UVTRACE" record -q -o t.uvt -- "$node") ;;
    detail-js) launcher=("$UVTRACE" record -q --detail js -o t.uvt -- "$node") ;;
    always-on | top | watch | metrics) launcher=(env "LD_PRELOAD=$SHIM" "$node") ;;
    node.environment | node.async_hooks) launcher=("$node" --trace-event-categories "$2") ;;
    # bpftrace probes every process that runs a file, whatever -p says, so it gets a copy of its own.
    bpftrace) cp "$node" traced/node && launcher=(./node) ;;
    cpu-prof) launcher=("$node" --cpu-prof) ;;
    blocked-at) launcher=("$node" --require "$BENCH/blocked_at.js") ;;
    *) launcher=("$node") ;;
    esac
}

bpftrace_program() {
    local name
    for name in uv__run_timers uv__run_idle uv__run_prepare uv__io_poll uv__run_check; do
        echo "uprobe:$1:$name { @start[tid] = nsecs; } uretprobe:$1:$name { @$name = hist(nsecs - @start[tid]); }"
    done
}

# Starts the tools that join a running process, and sets `attached`.
attach() {
    local pid=$2
    attached=''
    case $1 in
    bpf) "$UVTRACE" record -q -o t.uvt -p "$pid" & ;;
    bpf-unlimited) "$UVTRACE" record -q --max-overhead off -o t.uvt -p "$pid" & ;;
    bpftrace) bpftrace -p "$pid" -e "$(bpftrace_program "$PWD/node")" >/dev/null & ;;
    top) "$UVTRACE" top -p "$pid" >/dev/null & ;;
    watch) "$UVTRACE" watch -p "$pid" --dir watched & ;;
    metrics) "$UVTRACE" metrics -p "$pid" --listen 127.0.0.1:0 & ;;
    *) return ;;
    esac
    attached=$!
    sleep "$([[ $1 == bpftrace ]] && echo 4 || echo 0.4)"
}

# launch SIDE NODE LOAD TOOL: starts the load in the folder SIDE.
launch() {
    local side=$1 launcher to from
    mkdir "$side"
    mkfifo "$side/to" "$side/from"
    choose_launcher "$2" "$4"
    (cd "$side" && exec "${launcher[@]}" "--hash-seed=$seed" "--random-seed=$seed" "$BENCH/loads.js" "$3" <to >from 2>load.log) &
    launched[$side]=$!
    exec {to}>"$side/to" {from}<"$side/from"
    to_load[$side]=$to from_load[$side]=$from
}

# A server's client is let run for its turns alone.
await_load() {
    local side=$1 port manner=()
    [[ ${CLIENT:-} != polling ]] || manner=(chrt --idle 0 env "LD_PRELOAD=$BUILD/tests/support/never_sleep.so")
    read -r "pid[$side]" port <&"${from_load[$side]}"
    [[ $port ]] || return 0
    "${manner[@]}" taskset -c 1 wrk -t 1 -c 32 -d 1h "http://127.0.0.1:$port/" >/dev/null &
    client[$side]=$!
    kill -STOP $!
}

# wrk makes one write for each request.
count_requests() {
    local name
    while read -r name requests; do [[ $name != syscw: ]] || break; done <"/proc/$1/io"
}

# take_turn SIDE MS: sets `ns` and `count`.
take_turn() {
    local wrk=${client[$1]:-} requests started
    if [[ -z $wrk ]]; then
        echo "$2" >&"${to_load[$1]}"
        read -r ns count <&"${from_load[$1]}"
        return
    fi
    count_requests "$wrk"
    count=$((-requests)) started=${EPOCHREALTIME/./}
    kill -CONT "$wrk"
    read -rt "$(($2 / 1000)).$(printf %03d $(($2 % 1000)))" <&"${from_load[$1]}" || true
    count_requests "$wrk"
    count=$((count + requests)) ns=$((1000 * (${EPOCHREALTIME/./} - started)))
    kill -STOP "$wrk"
}

# One process is both sides here, with its collector stopped or running: two differ by more than a collector costs.
# The pauses let the collector see that a stall has ended, and catch up.
take_collector_turn() {
    [[ $1 == traced ]] || kill -STOP "$collector"
    sleep 0.03
    take_turn traced "$TURN_MS"
    kill -CONT "$collector"
    sleep 0.03
}

# measure NODE LOAD TOOL: prints the lines that summarize.awk reads.
measure() (
    local -A launched pid client=() to_load from_load took
    local processes=(traced) attached side sides ns count turn total_ns=0 total_count=0 collector cpu_before lost=0 bytes fd
    # A new folder each time, since a cluster's workers may still be writing to the last one.
    cd "$(mktemp -d -p .)" || exit
    # V8's seeds move a program's speed by a percent or two, so both sides get the same.
    local seed=$((RANDOM + 1))
    [[ $3 == collector ]] || { launch untraced "$1" "$2" untraced && processes=(untraced traced); }
    launch traced "$1" "$2" "$3"
    for side in "${processes[@]}"; do await_load "$side"; done
    cd traced || exit
    attach "$3" "${pid[traced]}" 2>tool.log
    collector=$attached
    ((launched[traced] == pid[traced])) || collector=${launched[traced]}

    # In turns too: on Node 26, a process that sat idle while the other warmed up stayed 7% slower at `await`.
    for ((turn = 0; turn < WARM_UP_TURNS; turn++)); do
        for side in "${processes[@]}"; do
            take_turn "$side" 100
            [[ $side == untraced ]] || total_count=$((total_count + count))
        done
    done
    for side in "${processes[@]}"; do
        # A process that has no twin and no client runs where the kernel puts it, as a user's would.
        ((${#processes[@]} + ${#client[@]} > 1)) || continue
        # Only now, and only the main thread, so that the pool's and V8's threads stay free.
        taskset -pc 0 "${pid[$side]}" >/dev/null
    done
    cpu_before=$(cpu_ns "$collector")
    for ((turn = 0; turn < TURNS; turn++)); do
        # In a fixed order, a major collection in every other turn would fall to one side.
        ((RANDOM % 2)) && sides=(untraced traced) || sides=(traced untraced)
        for side in "${sides[@]}"; do
            if [[ $3 == collector ]]; then take_collector_turn "$side"; else take_turn "$side" "$TURN_MS"; fi
            took[$side]="$ns $count"
            [[ $side == untraced ]] || total_ns=$((total_ns + ns)) total_count=$((total_count + count))
        done
        echo "$2 $3 turn ${took[untraced]} ${took[traced]}"
    done
    local costs in_target
    in_target=$(shim_kib "${pid[traced]}")
    costs="$(($(cpu_ns "$collector") - cpu_before)) $total_ns $(peak_kib "$collector")"

    [[ -z $attached ]] || kill -TERM "$attached"
    for side in "${!client[@]}"; do kill -KILL "${client[$side]}"; done
    for fd in "${to_load[@]}"; do exec {fd}>&-; done
    wait 2>/dev/null
    [[ ! -e t.uvt ]] || lost=$("$UVTRACE" report --json t.uvt | jq .lost_events)
    bytes=$(find . \( -name t.uvt -o -name 'node_trace*' -o -name '*.cpuprofile' \) -printf '%s\n' | awk '{ sum += $1 } END { printf "%.0f", sum }')
    echo "$2 $3 round $costs $bytes $total_count $lost $in_target"
    rm -rf ./*
)
