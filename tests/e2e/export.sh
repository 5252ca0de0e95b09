# shellcheck shell=bash
# shellcheck disable=SC2016 # jq and inner shells expand what is in single quotes
# uvtrace export.

check_page() {
    NODE_PATH=$(npm_packages) node "$PROGRAMS/live/check_page.js" "$@"
}

record_chain() {
    "$UVTRACE" record -q -- "$NODE" -e "let left = $1; (function turn() { if (left--) setImmediate(turn); })()"
}

test_chrome_has_tracks_nesting_and_arrows() {
    "$UVTRACE" record -q --detail js --capture-output -- "$NODE" "$PROGRAMS/live/busy_pool.js" >/dev/null
    "$UVTRACE" export --format chrome | jq .traceEvents >events
    "$UVTRACE" timeline --json >rows
    assert_json events '[.[] | select(.name == "thread_name").args.name] | unique == ["main", "pool", "worker"]'
    assert_json events 'any(.name == "process_name" and .args.name == "busy_pool.js")'
    assert_json events 'any(.cat == "callback" and (.name | test("onTimer")) and (.args.file | test("busy_pool.js")))'
    assert_json events 'any(.ph == "i" and .name == "done")'
    assert_equal "$(jq '[.[] | select(.cat == "phase")] | length' events)" \
        "$(jq -s '[.[] | select(.type == "phase" and .dur_ns != 0)] | length' rows)"

    # With Perfetto's own rounding, no two slices of a track may partly overlap.
    local slices='[.[] | select(.ph == "X") | .from = (.ts * 1000 | floor) | .to = .from + (.dur * 1000 | floor)] as $slices'
    assert_json events "$slices"' | all($slices[]; . as $a |
        all($slices[]; .tid != $a.tid or .from <= $a.from or .from >= $a.to or .to <= $a.to))'

    # Two reads of a file, each of four requests before Node 26.
    local arrows=$(($(node_major) < 26 ? 8 : 2))
    # Each arrow leaves a loop, passes through its work on a pool thread, and ends in the callback that delivers it.
    assert_equal "$(jq '[.[] | select(.ph == "f")] | length' events)" "$(jq -s '[.[] | select(.type == "work")] | length' rows)"
    assert_json events "$slices"' | def around: . as $point | (.ts * 1000 | floor) as $at |
            [$slices[] | select(.tid == $point.tid and .from <= $at and $at < .to)] | last;
        [.[] | select(.cat == "flow")] | group_by(.id) | length >= '"$arrows"' and all(
            map(.ph) == ["s", "t", "f"] and .[0].tid == .[2].tid and (.[0] | around) != null and
            (.[1] | around.cat) == "work" and (.[2] | around.cat == "callback" and (.name as $kind | around.name | startswith($kind))))'
}

test_exports_take_the_filters() {
    "$UVTRACE" record -q -- "$NODE" "$PROGRAMS/live/shop.js" >/dev/null
    "$UVTRACE" export -f chrome --phase poll --min 150ms | jq .traceEvents >events
    assert_json events '[.[] | select(.ph == "X")] | length > 1 and all(.dur > 149999) and all(.cat != "phase" or .name == "poll")'
    assert_json events 'any(.cat == "finding" and .args.cause == "blocking-js" and (.args.culprit | test("priceBasket")))'
    "$UVTRACE" export -f chrome --from 5ms --to 15ms | jq .traceEvents >events
    assert_json events '[.[] | select(.ph == "X")] | length > 0 and all(.ts <= 15000 and .ts + .dur >= 4999)'
    "$UVTRACE" export -f chrome --pid 1 >nothing
    assert_json nothing '.traceEvents == []'

    "$UVTRACE" export -f folded >stacks
    assert_match stacks ';route [^;]*shop\.js:[0-9]+;priceBasket [^;]*shop\.js:[0-9]+[; ]'
    assert_equal "$(grep -cvE '^[^ ].* [1-9][0-9]*$' stacks || true)" 0
    "$UVTRACE" export -f folded --phase poll --min 300ms >stacks
    assert_match stacks priceBasket
    local filter
    for filter in --min=1h --to=1ms --from=1h --phase=close --pid=1 --tid=1; do
        assert_status 0 "$UVTRACE" export -f folded "$filter"
        assert_no_match out .
        assert_match err 'no stacks to export'
    done

    "$UVTRACE" export -o page.html --from 5ms --to 15ms
    check_page filtered page.html
}

test_page_goes_from_a_finding_to_its_place_and_stack() {
    "$UVTRACE" record -q -- "$NODE" "$PROGRAMS/live/shop.js" >/dev/null
    "$UVTRACE" export --format html -o page.html
    check_page findings page.html
}

test_names_and_output_stay_text() {
    "$UVTRACE" record -q --detail js --capture-output -- "$NODE" "$PROGRAMS/live/hostile.js" >/dev/null
    "$UVTRACE" export -o page.html
    check_page hostile page.html
    "$UVTRACE" export -o trace.json
    assert_json trace.json '.traceEvents | any(.cat == "output" and (.name | startswith("</script><img")))'
    "$UVTRACE" export -o stacks.folded
    assert_match stacks.folded 'alert\(1\)><!--"\\,\\x1b'
    assert_no_match stacks.folded $'\e'
}

test_page_stays_light_with_millions_of_events() {
    record_chain 250000
    "$UVTRACE" export -o page.html
    assert_no_match page.html '"This trace is large'
    check_page large page.html

    record_chain 1000000
    (ulimit -d 65536 && "$UVTRACE" export -o page.html && "$UVTRACE" export -f chrome -o /dev/null)
    assert_match page.html '"This trace is large'
    check_page large page.html
}

test_failure_leaves_the_earlier_output() {
    record_chain 30000
    echo good >trace.json
    assert_status 1 bash -c 'ulimit -f 100 && exec "$UVTRACE" export -o trace.json'
    assert_match err 'cannot write trace.json: File too large'
    assert_status 1 "$UVTRACE" export -o missing/trace.json
    assert_match err 'cannot write missing/trace.json'
    assert_status 1 "$UVTRACE" export -o trace.json missing.uvt
    assert_status 1 "$UVTRACE" export -f chrome -o uvtrace.uvt
    assert_match err 'is the trace itself'
    assert_status 1 bash -c '"$UVTRACE" export -f html >/dev/full'
    assert_match err 'No space left'

    head -c 100 /dev/zero >>uvtrace.uvt
    assert_status 1 "$UVTRACE" export -o trace.json
    assert_match err damaged
    assert_equal "$(cat trace.json)" good
    assert_equal "$(find . -name '.uvtrace*')" ''
    assert_status 1 "$UVTRACE" export -f chrome --to 1h --min 10us
    assert_json out '.traceEvents | length > 2'
}

test_export_usage_and_pipes() {
    record_chain 30000
    assert_status 2 "$UVTRACE" export
    assert_match err 'give --format'
    assert_status 2 "$UVTRACE" export --format svg
    assert_status 2 script -qec "$UVTRACE export -f html" /dev/null
    assert_match out 'add -o trace.html'
    local format
    for format in chrome html; do
        { "$UVTRACE" export -f "$format" 2>err || true; } | head -c 1 >/dev/null
        assert_no_match err .
        { trap '' PIPE && "$UVTRACE" export -f "$format" 2>err; } | head -c 1 >/dev/null
        assert_no_match err .
    done
}
