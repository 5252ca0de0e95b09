# shellcheck shell=bash
# What every end-to-end test can use. The runner sets ROOT, BUILD and NODE; the working folder is scratch.
set -Eeuo pipefail
trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

export UVTRACE=$BUILD/uvtrace SHIM=$BUILD/libuvtrace.so
export PROGRAMS=$ROOT/tests/programs SUPPORT=$BUILD/tests/support

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
    [[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: expected '$2', got '$1'"
}

# assert_match FILE REGEX
assert_match() {
    grep -aqE -- "$2" "$1" || fail "line ${BASH_LINENO[0]}: no /$2/ in $1: $(head -c 3000 "$1")"
}

# assert_no_match FILE REGEX
assert_no_match() {
    ! grep -aE -- "$2" "$1" || fail "line ${BASH_LINENO[0]}: unwanted /$2/ in $1"
}

# assert_status STATUS COMMAND...: leaves the command's output in the files `out` and `err`.
assert_status() {
    local expected=$1 status=0
    shift
    "$@" >out 2>err || status=$?
    ((status == expected)) || fail "line ${BASH_LINENO[0]}: status $status, not $expected, from $*: $(cat err)"
}

# assert_json FILE FILTER [JQ OPTION]...: the jq filter is true of the JSON value in FILE.
assert_json() {
    jq -e "${@:3}" "$2" "$1" >/dev/null || fail "line ${BASH_LINENO[0]}: not true of $1: $2"$'\n'"$(head -c 3000 "$1")"
}

# assert_rows FILE FILTER [JQ OPTION]...: the same for JSON Lines, read as one array.
assert_rows() {
    assert_json "$1" "$2" --slurp "${@:3}"
}

# wait_until COMMAND...: for up to 30 s.
wait_until() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || fail "line ${BASH_LINENO[0]}: never true: $*"
        sleep 0.02
    done
}

node_major() {
    "$NODE" -p 'parseInt(process.versions.node)'
}

# The kind of the pool request with which fs.readFile begins.
first_request_of_read_file() {
    (($(node_major) < 26)) && echo fs.open || echo fs.readFile
}

first_allowed_cpu() {
    grep -oP 'Cpus_allowed_list:\s*\K[0-9]+' /proc/self/status
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

# Puts the product and Node where an ordinary user reaches them, and points UVTRACE, SHIM and NODE there.
share_with_nobody() {
    need_root
    mkdir public
    cp "$UVTRACE" "$SHIM" public/
    UVTRACE=$PWD/public/uvtrace SHIM=$PWD/public/libuvtrace.so
    chmod 777 .
    as_nobody test -x "$NODE" || { cp "$NODE" public/node && NODE=$PWD/public/node; }
}

as_nobody() {
    setpriv --reuid 65534 --regid 65534 --clear-groups env HOME="$PWD" XDG_CACHE_HOME="$PWD/cache" "$@"
}

# Prints the node_modules folder with the packages of tests/npm, which it installs on first use.
npm_packages() {
    "$ROOT/tests/tools/npm-install.sh" "$ROOT/tests/npm" "$BUILD/npm"
}

# trace_rows [RECORD OPTION]... -- COMMAND...: records into t.uvt, and leaves the timeline in `rows`.
trace_rows() {
    assert_status 0 "$UVTRACE" record -q -o t.uvt "$@"
    "$UVTRACE" timeline --json t.uvt >rows
}

is_gone() {
    [[ ! -e /proc/$1 || $(cut -d ' ' -f 3 "/proc/$1/stat" 2>/dev/null) == Z ]]
}

# assert_file_requests_are_named OPTION...
assert_file_requests_are_named() {
    trace_rows "$@" -- "$NODE" --no-warnings "$PROGRAMS/loop/whole_files.js"
    local kinds='["fs.open", "fs.read", "fs.write", "fs.scandir", "fs.copyfile"]'
    (($(node_major) < 26)) || kinds='["fs.readFile", "fs.writeFile", "fs.readdirRecursive", "fs.cp"]'
    assert_rows rows '[.[] | select(.type == "work").kind] | all(startswith("fs.")) and '"$kinds"' - . == []'
}
