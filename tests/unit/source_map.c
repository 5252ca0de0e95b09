#include "cli/target/source_map.h"
#include "tests/unit/unit.h"

/* Line 1: columns 1 (named), 5 (no source) and 9; line 2: nothing; line 3: column 3, in the second source. */
#define BODY                                                                                                 \
    "\"version\":3,\"sources\":[\"../a.ts\",\"webpack://app/"                                                \
    "b.ts\"],\"names\":[\"load\"],\"mappings\":\"AAAAA,I,IAgBE;;ECDD\""

static struct source_map *parse(const char *json, GError **error)
{
    return source_map_parse(json, "/app/dist", error);
}

static void assert_maps(const char *json, int line, int column, const char *expected)
{
    g_autoptr(SourceMap) map = parse(json, NULL);
    assert_non_null(map);
    struct stack_frame frame = {.at = {"t", "app.js", line, column}, .name_line = line, .name_column = 1};
    /* Twice, as when a report maps what the recorder has mapped. */
    assert_int_equal(source_map_apply(map, &frame), source_map_apply(map, &frame));
    g_autofree char *actual = g_strdup_printf("%s %s:%d:%d", frame.at.function, frame.at.file,
                                              (int)frame.at.line, (int)frame.at.column);
    assert_string_equal(actual, expected);
}

static void a_place_maps_by_the_segment_that_it_is_in(void **)
{
    assert_maps("{" BODY "}", 1, 4, "load /app/a.ts:1:1");
    assert_maps("{" BODY "}", 1, 5, "t app.js:1:5");
    assert_maps("{" BODY "}", 1, 500, "load /app/a.ts:17:3");
    assert_maps("{" BODY "}", 2, 1, "t app.js:2:1");
    assert_maps("{" BODY "}", 3, 2, "t app.js:3:2");
    assert_maps("{" BODY "}", 3, 3, "t webpack://app/b.ts:16:2");
    assert_maps("{" BODY "}", 0, 0, "t app.js:0:0");
}

static void maps_as_tools_really_write_them_are_read(void **)
{
    assert_maps("\xef\xbb\xbf{\r\n" BODY "\r\n}\r\n", 1, 1, "load /app/a.ts:1:1");
    assert_maps(")]}'\n{" BODY "}", 1, 1, "load /app/a.ts:1:1");
    assert_maps("{\"sourcesContent\": [\"\\\"]\\ud800\\u0000\\\\\", null]," BODY "}", 1, 1,
                "load /app/a.ts:1:1");
    assert_maps("{\"sourcesContent\":null,\"sourceRoot\":\"/src/lib\"," BODY "}", 1, 1, "load /src/a.ts:1:1");
    static const char sections[] =
        "{\"version\":3,\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"map\":{" BODY
        "}},{\"offset\":{\"line\":5,\"column\":100},\"map\":{" BODY "}}]}";
    assert_maps(sections, 6, 109, "t /app/a.ts:17:3");
    assert_maps(sections, 8, 3, "t webpack://app/b.ts:16:2");
}

static void every_segment_of_a_long_line_is_found(void **)
{
    g_autoptr(GString) json = g_string_new("{\"version\":3,\"sources\":[\"a.ts\"],\"mappings\":\"AAAA");
    for (int i = 1; i < 2000; i++)
        g_string_append(json, ",EACA");
    g_autoptr(SourceMap) map = parse(g_string_append(json, "\"}")->str, NULL);
    for (int column = 0; column < 4000; column++) {
        struct stack_frame frame = {.at = {NULL, "app.js", 1, column + 1}};
        assert_true(source_map_apply(map, &frame));
        assert_int_equal(frame.at.line, column / 2 + 1);
    }
}

static void assert_refused(const char *json, const char *why)
{
    g_autoptr(GError) error = NULL;
    assert_null(parse(json, &error));
    assert_non_null(strstr(error->message, why));
}

static void a_bad_map_is_refused_with_its_cause(void **)
{
    assert_refused("", "not valid JSON");
    assert_refused("{" BODY, "not valid JSON");
    assert_refused("{\"version\":2}", "version 3");
    assert_refused("{\"version\":3,\"sources\":[],\"mappings\":\"AA\"}", "malformed");
    assert_refused("{\"version\":3,\"sources\":[],\"mappings\":\"AAA!\"}", "malformed");
}

static void sources_do_not_count_towards_the_limit(void **)
{
    g_autofree char *filler = g_strnfill(SOURCE_MAP_MAX_SIZE + (1 << 20), 'x');
    g_autofree char *with_sources = g_strconcat("{\"sourcesContent\":[\"", filler, "\"]," BODY "}", NULL);
    assert_maps(with_sources, 1, 1, "load /app/a.ts:1:1");
    g_autofree char *with_other = g_strconcat("{\"other\":[\"", filler, "\"]," BODY "}", NULL);
    assert_refused(with_other, "larger than the limit");
}

RUN_UNIT_TESTS(cmocka_unit_test(a_place_maps_by_the_segment_that_it_is_in),
               cmocka_unit_test(maps_as_tools_really_write_them_are_read),
               cmocka_unit_test(every_segment_of_a_long_line_is_found),
               cmocka_unit_test(a_bad_map_is_refused_with_its_cause),
               cmocka_unit_test(sources_do_not_count_towards_the_limit))
