# shellcheck shell=bash disable=SC2016 # the single quotes hold jq, Markdown and JavaScript
# `uvtrace verify` on articles: finding examples and their output, verdicts, limits and the command line.
ARTICLES=$ROOT/tests/articles

# verify STATUS ARGUMENT...: leaves the JSON in `out`.
verify() {
    assert_status "$1" "$UVTRACE" verify --node "$NODE" --json "${@:2}"
}

# quickly STATUS ARGUMENT...: one run of each kind, and no search for other orders.
quickly() {
    verify "$1" --runs 1 --budget 0 "${@:2}"
}

assert_verdicts() {
    assert_equal "$(jq -r '[.claims[].results[0].verdict] | join(" ")' out)" "$1"
}

# assert_evidence CLAIM-INDEX REGEX
assert_evidence() {
    assert_json out '.claims[$index].results[0].evidence | test($pattern)' --argjson index "$1" --arg pattern "$2"
}

# example CODE OUTPUT [TAG]: prints an article's worth of one example.
example() {
    printf '```js\n%s\n```\n\n```%s\n%b\n```\n\n' "$1" "${3:-}" "$2"
}

# alter ARTICLE SED-SCRIPT VERDICTS: the article holds as it is, and has these verdicts once edited.
alter() {
    quickly 0 "$ARTICLES/$1"
    assert_verdicts "${3//refuted/holds}"
    sed -E "$2" "$ARTICLES/$1" >altered.md
    quickly 1 altered.md
    assert_verdicts "$3"
}

test_later_blocks() {
    alter later-block.md 's/^tick$/timer/; s/^plain$/plane/; /^later$/d' 'refuted refuted refuted'
    assert_json out '[.claims[] | [.id, .line, .results[0].parts[0].line]]
        == [["altered.md:17", 17, 25], ["altered.md:40", 40, 47], ["altered.md:56", 56, 62]]'
}

test_runs_of_one_command_are_alternatives() {
    alter runs.md 's/^timer$/timers/; s/^bye moon/hello world/' 'refuted holds refuted'
    assert_json out '.claims[0].results[0].stated == [["timers", "immediate"], ["immediate", "timers"]]'
}

test_several_blocks_are_each_reported() {
    verify 1 "$ARTICLES/several-blocks.md"
    assert_verdicts 'refuted holds'
    assert_json out '[.claims[].results[0] | .runs > 1 and .matched == (if .verdict == "holds" then .runs else 0 end)] | all'
}

test_output_comments() {
    alter output-comments.md 's|^// tick|// tock|; s/A, B, C/A, C, B/; /\* slow one/d; s/go foo bar/go bar foo/; s/: rang 5/: rang 6/' \
        'refuted refuted refuted refuted holds refuted'
}

test_trailing_comments() {
    alter trailing-comments.md 's|// ready|// undefined|; s|// 4$|// 2|; t; s|// 2$|// 4|; s/runs first/runs third/; s|// middle|// muddle|' \
        'refuted refuted refuted refuted'
    assert_evidence 0 'line 8 prints "state ready", but its comment says "undefined"'
}

test_a_module_pair_shares_its_output() {
    alter module-pair.md 's/^undefined$/function/' 'refuted refuted'
    sed 's/typeof window/typeof require/' "$ARTICLES/module-pair.md" >differing.md
    quickly 1 differing.md
    assert_verdicts 'holds refuted'
}

test_a_module_pair_may_share_its_file_name() {
    sed -E 's|^```[cm]js$|&\n// pair.js|; s/^undefined$/$ node pair.js\n&/' "$ARTICLES/module-pair.md" >named.md
    quickly 0 named.md
    assert_verdicts 'holds holds'
}

test_indented_code() {
    alter indented.md 's/^    step 1/    step 3/; /^    tock/d' 'refuted refuted'
}

test_dressed_output() {
    alter dressed-output.md 's/^2. tick/2. immediate/; s/^timer 1 after/timer 3 after/; s/^job 50/job 49/; s/^RangeError/TypeError/; /^returned/d; s/: resumed/: paused/; s/^afterwards/beforehand/; s/^heads/edge/' \
        'refuted refuted refuted refuted refuted refuted refuted refuted'
}

test_what_cannot_be_checked_is_skipped_with_the_reason() {
    quickly 1 "$ARTICLES/unchecked.md"
    assert_verdicts 'skipped skipped skipped skipped skipped skipped'
    local index=0 reason
    for reason in 'fragment: it prints nothing' 'only in prose \(line 18\).*--expect' 'database is not defined' \
        'does not parse' 'no output is stated' TypeScript; do
        assert_evidence $((index++)) "$reason"
    done
    assert_match err 'nothing could be checked'
}

test_missing_imports_are_supplied_and_missing_files_flagged() {
    quickly 0 "$ARTICLES/gaps.md"
    assert_verdicts 'holds inconclusive'
    assert_evidence 0 'supplied the missing import of EventEmitter.*supplied the missing import of fs'
    assert_evidence 1 'notes.txt, which is missing; --fixtures'
    mkdir given
    echo 'remember the milk' >given/notes.txt
    quickly 0 --fixtures given "$ARTICLES/gaps.md"
    assert_verdicts 'holds holds'
    assert_json out '.claims[1].results[0].notes == []'
}

each_node_the_trace_finds_a_missing_file_whose_name_is_computed() {
    example 'require("fs").readFile(["a", "txt"].join("."), () => console.log("read"));' read >post.md
    quickly 0 post.md
    assert_evidence 0 'which is missing'
}

test_a_difference_shows_both_orders_and_the_timeline() {
    assert_status 1 "$UVTRACE" verify --node "$NODE" "$ARTICLES/several-blocks.md"
    assert_match out '^refuted .*several-blocks.md:3 '
    assert_match out 'stated at line 13 +printed in [0-9]+ of [0-9]+ runs'
    assert_match out '≠ second +promise$'
    assert_match out ' check +promise +example.js:6 .* promise$'
    assert_match out '2 claims: holds 1, refuted 1'
}

test_script_with_expected_output() {
    echo 'module.exports = "sibling";' >sibling.js
    echo 'setImmediate(() => console.log(require("./sibling"))); console.log("first");' >script.js
    printf '\xef\xbb\xbffirst \r\n\r\nsibling' >right.txt
    printf 'sibling\nfirst\n' >wrong.txt
    quickly 0 script.js --expect right.txt
    assert_verdicts holds
    quickly 1 script.js --expect wrong.txt
    assert_verdicts refuted
}

test_articles_as_people_save_them() {
    local edit
    cp "$ARTICLES/several-blocks.md" post.md
    quickly 1 post.md
    jq 'del(.. | .timeline?)' out >clean
    for edit in 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/^```/~~~/' 's/^```js/```javascript/' 's/^```js/```JS/' \
        's/^```js/```cjs/' 's/^```js/```mjs/' 's/^```js/```js {1,3} showLineNumbers/' 's/^/> /'; do
        sed "$edit" "$ARTICLES/several-blocks.md" >post.md
        quickly 1 post.md
        jq 'del(.. | .timeline?)' out | diff clean - || fail "differs after $edit"
    done
}

test_bad_input_is_named() {
    echo 'Only words.' >words.md
    assert_status 1 "$UVTRACE" verify words.md
    assert_match err 'words.md has no JavaScript example'
    printf 'fine\ncaf\xe9\n' >latin.md
    assert_status 1 "$UVTRACE" verify latin.md
    assert_match err 'latin.md:2: not UTF-8'
    assert_status 1 "$UVTRACE" verify absent.md
    assert_match err 'cannot read absent.md'
    assert_status 1 "$UVTRACE" verify /dev/zero
    assert_match err 'larger than 16 MiB'
    assert_status 1 "$UVTRACE" verify --node /bin/true words.md
    assert_match err 'is not Node'
    assert_status 1 "$UVTRACE" verify --claim no-such-claim
    assert_match err "no claim has the id 'no-such-claim'"
    assert_status 2 "$UVTRACE" verify script.js
    assert_status 2 "$UVTRACE" verify --runs 0
    assert_status 2 "$UVTRACE" verify --fixtures absent words.md
}

test_each_kind_of_expectation_flips() {
    quickly 0 "$ARTICLES/mechanism.md"
    assert_json out '.claims[0].id == "stat-then-timer" and (.claims[0].results[0].parts | length == 24 and all(.verdict == "holds"))'
    sed -E '/^```expect/,$ { s/^order "stat", "immediate"/order "immediate", "stat"/; s/ (is|=) / is not /; s/ >=? / < /; s/ <= / > / }' \
        "$ARTICLES/mechanism.md" >altered.md
    quickly 1 altered.md
    assert_json out '.claims[0].results[0].parts | length == 24 and (.[:-1] | all(.verdict == "refuted")) and .[-1].verdict == "inconclusive"'
    assert_evidence 0 'phase of "stat" is poll'
}

test_a_faulty_expect_block_is_named_before_anything_runs() {
    local faulty
    for faulty in 'phase of "a" is tiemrs' 'idle time > 5' 'order "a"' 'phase of "a" < poll' 'iterations = idle time' 'colour is red'; do
        example "require('fs').writeFileSync('$PWD/ran', ''); console.log('a');" "\n$faulty" expect >post.md
        assert_status 1 "$UVTRACE" verify post.md
        assert_match err '^uvtrace: post.md:7: '
    done
    [[ ! -e ran ]] || fail 'the example ran'
}

# rare_order NTH: code that prints "a", "b", except in its NTH untraced run.
rare_order() {
    printf '%s\n' "const fs = require('fs');
if (!/libuvtrace/.test(fs.readFileSync('/proc/self/maps', 'utf8'))) fs.appendFileSync('$PWD/count', 'x');
console.log(fs.statSync('$PWD/count').size === $1 ? 'b\\na' : 'a\\nb');"
}

test_varies_counts_each_order() {
    example "$(rare_order 3)" 'a\nb' >post.md
    verify 1 --runs 4 --budget 0 post.md
    assert_json out '.claims[0].results[0] | .verdict == "varies" and .runs == 4 and .matched == 3
        and [.orders[] | [.lines, .runs]] == [[["a", "b"], 3], [["b", "a"], 1]]'
    assert_evidence 0 '"a", "b" in 3 runs; "b", "a" in 1 run'
}

test_a_race_runs_until_both_orders_show_or_the_budget_ends() {
    example "$(rare_order 25)" 'either order "a", "b"' expect >post.md
    verify 0 --budget 200 post.md
    assert_json out '.claims[0].results[0] | .verdict == "holds" and .runs == 25'
    verify 0 --budget 0.2 post.md
    assert_verdicts inconclusive
    assert_evidence 0 'the other order was never seen'
}

test_an_order_that_hung_on_a_deadline_is_said_to() {
    example 'setTimeout(() => console.log("timer"), 0); setImmediate(() => console.log("immediate"));' \
        'either order "timer", "immediate"' expect >post.md
    example 'setTimeout(() => { console.log("timer"); setImmediate(() => console.log("immediate")); }, 0);' 'timer\nimmediate' >>post.md
    verify 0 --runs 8 --budget 0 post.md
    assert_evidence 0 "hung on a timer's deadline"
    assert_json out '.claims[1].results[0].notes == []'
}

test_a_difference_that_tracing_makes_is_reported() {
    example 'console.log(/libuvtrace/.test(require("fs").readFileSync("/proc/self/maps", "utf8")) ? "traced" : "plain");' plain >post.md
    verify 0 --budget 0 post.md
    assert_verdicts holds
    assert_evidence 0 'tracing makes a difference: "traced" came in'
}

# Code that leaves a process in a session of its own, with its id in the file `stray`.
stray_process() {
    echo "const child = require('child_process').spawn('sleep', ['300'], { detached: true, stdio: 'inherit' });
child.unref(); require('fs').writeFileSync('$PWD/stray', String(child.pid)); console.log('started');"
}

test_a_stuck_example_does_not_stop_the_rest() {
    {
        example "$(stray_process) for (;;);" 'started\nended'
        example 'for (const line = "x".repeat(999); ; ) require("fs").writeSync(1, line + "\n");' 'y'
        example 'setInterval(() => console.log("again"), 1000); console.log("begin");' 'begin\n...'
        example 'console.log("fine");' fine
    } >post.md
    quickly 0 --timeout 4 post.md
    assert_verdicts 'inconclusive inconclusive holds holds'
    assert_evidence 0 'time limit'
    assert_evidence 1 'output limit'
    is_gone "$(cat stray)" || fail 'a process was left'
}

test_examples_leave_nothing_behind() {
    mkdir tmp here
    example "$(stray_process) console.log(require('fs').existsSync('litter')); require('fs').writeFileSync('litter', '');" 'started\nfalse' >post.md
    (cd here && TMPDIR=$PWD/../tmp "$UVTRACE" verify --node "$NODE" --runs 2 ../post.md >../out)
    assert_equal "$(find tmp here -mindepth 1)" ''
    is_gone "$(cat stray)" || fail 'a process was left'
}

test_ending_uvtrace_ends_the_example() {
    local signal pid status
    example "$(stray_process) for (;;);" started >post.md
    for signal in TERM KILL; do
        mkdir "$signal"
        rm -f stray
        TMPDIR=$PWD/$signal "$UVTRACE" verify --node "$NODE" --timeout 200 post.md &
        pid=$! status=0
        wait_until test -s stray
        kill "-$signal" "$pid"
        wait "$pid" || status=$?
        assert_equal "$(kill -l "$status")" "$signal"
        wait_until is_gone "$(cat stray)"
    done
    assert_equal "$(ls TERM)" ''
}

test_an_articles_text_stays_text() {
    example 'console.log("\x1b]0;title\x07");' 'other\033[2J' | sed '1i # Head\x1b[2J\n' >post.md
    assert_status 1 "$UVTRACE" verify --node "$NODE" --runs 1 post.md
    assert_match out 'x1b]0;title'
    assert_no_match out $'\e'
}

test_several_nodes_give_a_table() {
    printf '#!/bin/sh\n[ "$1" = --version ] && echo v99.0.0 || OTHER=1 exec "%s" "$@"\n' "$NODE" >other-node
    chmod +x other-node
    example 'console.log(process.env.OTHER ? "new" : "old");' old >post.md
    local nodes=(--node "$NODE" --node ./other-node --runs 1)
    assert_status 1 "$UVTRACE" verify "${nodes[@]}" post.md
    assert_match out "^claim +$("$NODE" --version) +v99.0.0\$"
    assert_match out '^post.md:1 +holds +refuted$'
    assert_status 1 "$UVTRACE" verify "${nodes[@]}" --markdown post.md
    assert_match out '^\| `post.md:1` .* \| holds \| refuted \|$'
}
