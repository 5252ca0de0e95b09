#include "cli/verify/per_call.h"

#include "cli/verify/console_calls.h"
#include "cli/verify/pattern.h"
#include "cli/verify/printed.h"

#define MARK '\x1e'
/* A declaration is hoisted, so it can stand last, in a script and in a module. */
#define MARKER_FUNCTION                                                                                      \
    "\n;function uvtrace$call(index, method) { return (...values) => { "                                     \
    "process.stdout.write(`\\x1e${index}\\n`); console[method](...values); "                                 \
    "process.stdout.write('\\x1e\\n'); }; }\n"
#define VALUE_LABEL                                                                                          \
    "(?i)^(?:[=-]*>|→|(?:(?:will |should |expected "                                                         \
    ")?(?:outputs?|prints?|logs?|results?|returns)\\b:?|输出[:：]?))\\s*"

#define VALUE_THEN_REMARK                                                                                    \
    "^(-?[\\d.]+n?|true|false|null|undefined|NaN|'[^']*'|\"[^\"]*\")[,;:]? "                                 \
    "+(?!null|true|false|undefined|NaN)(?:[a-zA-Z]{2,} |\\().*"

enum {
    CALLS_IN_EVIDENCE = 6,
    LABEL_SIZE = 200,
};

struct commented_call {
    int line;
    bool literal;
    char *comment, *value; /* the second without a label such as "=>" */
    GPtrArray *runs;       /* the lines that it printed in each */
    bool stated;           /* the comment is no mere remark */
    int rank;
};

struct per_call {
    const char *source;
    GString *marked_source;
    GArray *calls;
    GPtrArray *outputs; /* of each run, whole */
};

static void commented_call_clear(void *data)
{
    struct commented_call *call = data;
    g_free(call->comment);
    g_free(call->value);
    g_ptr_array_unref(call->runs);
}

static struct commented_call *call_at(const struct per_call *calls, size_t index)
{
    return &g_array_index(calls->calls, struct commented_call, index);
}

struct per_call *per_call_new(const char *source, int first_line)
{
    struct per_call *calls = g_new(struct per_call, 1);
    *calls = (struct per_call){source, g_string_new(NULL),
                               g_array_new(FALSE, FALSE, sizeof(struct commented_call)),
                               g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(calls->calls, commented_call_clear);
    g_autoptr(GArray) tokens = js_scan(source);
    g_autoptr(GArray) found = console_calls_find(tokens);
    const char *copied = source;
    for (size_t i = 0; i < found->len; i++) {
        const struct console_call *site = &g_array_index(found, struct console_call, i);
        if (!site->comment_token)
            continue;
        const struct js_token *console = js_token_at(tokens, site->token), *method = console + 2;
        g_string_append_len(calls->marked_source, copied, console->text - copied);
        g_string_append_printf(calls->marked_source, "uvtrace$call(%u, '%.*s')", calls->calls->len,
                               (int)method->size, method->text);
        copied = method->text + method->size;
        const struct js_token *comment = js_token_at(tokens, site->comment_token);
        struct commented_call call = {.line = first_line + comment->line, .literal = site->literal};
        call.comment = comment_text(comment);
        call.value = pattern_replace(VALUE_LABEL, call.comment, "");
        call.runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
        g_array_append_val(calls->calls, call);
    }
    g_string_append_printf(calls->marked_source, "%s%s", copied, MARKER_FUNCTION);
    return calls;
}

void per_call_free(struct per_call *calls)
{
    if (!calls)
        return;
    g_string_free(calls->marked_source, TRUE);
    g_array_unref(calls->calls);
    g_ptr_array_unref(calls->outputs);
    g_free(calls);
}

const char *per_call_marked_source(const struct per_call *calls)
{
    return calls->marked_source->str;
}

void per_call_add_run(struct per_call *calls, const char *marked_output, size_t size)
{
    for (size_t i = 0; i < calls->calls->len; i++)
        g_ptr_array_add(call_at(calls, i)->runs, g_ptr_array_new_with_free_func(g_free));
    char *output = g_utf8_make_valid(marked_output, (gssize)size);
    for (const char *at = output; (at = strchr(at, MARK));) {
        char *text;
        size_t index = strtoul(++at, &text, 10);
        if (g_ascii_isdigit(*at) && index < calls->calls->len)
            g_ptr_array_extend_and_steal(call_at(calls, index)->runs->pdata[calls->outputs->len],
                                         printed_lines(text, strchrnul(text, MARK) - text, true));
    }
    g_ptr_array_add(calls->outputs, output);
}

/* Whether `part` is the last words of `whole`. */
static bool is_ending(const char *whole, const char *part)
{
    struct wording *wording = wording_new("");
    for (const char *at = whole; at && *at && at - whole < LABEL_SIZE; at = strpbrk(at + 1, " =:")) {
        g_autofree char *ending = pattern_replace("^[ =:]*+(?:['\"](.*)['\"]$)?", at, "\\1");
        if (*ending)
            wording_learn(wording, ending);
    }
    g_autoptr(GArray) wanted = wanted_read(wording, part, true);
    bool found = wanted->len == 1 && wanted_count(wanted).known == 1;
    wording_free(wording);
    return found;
}

static bool prints_exactly(const struct per_call *calls, const struct commented_call *call, size_t run,
                           const char *value)
{
    struct wording *wording = wording_new(call->literal ? "" : calls->source);
    for (size_t i = 0; i < call->runs->len; i++)
        wording_study_run(wording, call->runs->pdata[i]);
    g_autoptr(GPtrArray) stated = printed_lines(value, strlen(value), true);
    wording_study_stated(wording, stated);
    const GPtrArray *lines = call->runs->pdata[run];
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    bool repeats = true;
    for (size_t i = 0; i < lines->len; i++) {
        g_ptr_array_add(keys, (char *)wording_learn(wording, lines->pdata[i]));
        repeats &= keys->pdata[i] == keys->pdata[0];
    }
    g_autoptr(GArray) wanted = wanted_read(wording, value, true);
    if (repeats && wanted->len == 1 && keys->len)
        g_ptr_array_set_size(keys, 1);
    bool same = wanted_count(wanted).known && wanted_matches(wanted, keys);
    wording_free(wording);
    return same;
}

static bool value_is_right(const struct per_call *calls, const struct commented_call *call, size_t run)
{
    const GPtrArray *lines = call->runs->pdata[run];
    if (!lines->len) {
        g_autofree char *error = pattern_group("\\b(\\w*Error)\\b", call->value);
        return error && strstr(calls->outputs->pdata[run], error);
    }
    if (prints_exactly(calls, call, run, call->comment) || prints_exactly(calls, call, run, call->value))
        return true;
    g_autofree char *bare = pattern_replace(VALUE_THEN_REMARK, call->value, "\\1");
    g_autofree char *unpadded = pattern_replace("^(['\"]) *(.*?) *\\1$", bare, "\\2");
    g_autofree char *as_arguments = pattern_replace(",(?![^[{]*[]}])", unpadded, " ");
    if (prints_exactly(calls, call, run, unpadded) || prints_exactly(calls, call, run, as_arguments))
        return true;
    /* "// 1" may stand for the line "count 1", and "// still 1" for the line "1". */
    return lines->len == 1 &&
           (((!call->literal || reads_as_value(bare)) && is_ending(lines->pdata[0], bare)) ||
            (!call->literal && is_ending(call->value, lines->pdata[0])));
}

/* 0 if the comment gives no place. *sure: it is written as one, "2nd" rather than "2". */
static int rank_in(const char *comment, bool *sure)
{
    static const char *const words[] = {"first", "second",  "third",  "fourth", "fifth",
                                        "sixth", "seventh", "eighth", "ninth",  "tenth"};
    *sure = true;
    g_autofree char *word =
        pattern_group("(?i)^\\W*(?:(?:this|will|is|be|always|\\w+ed|runs?|executes?|prints?|"
                      "logs?|fires?|comes) ){0,4}(\\w+)(?:$|\\W*[,(:—–-]|[.!])",
                      comment);
    for (size_t i = 0; word && i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(word, words[i]) == 0)
            return (int)i + 1;
    if (word && g_ascii_strcasecmp(word, "last") == 0)
        return G_MAXINT;
    g_autofree char *ordinal = pattern_group("(?i)^\\W*(?:\\w+ ){0,2}(\\d{1,4})(?:st|nd|rd|th)\\b", comment);
    *sure = ordinal;
    g_autofree char *number = pattern_group(
        "(?i)^[(#[]?(?:(?:step|order):? )?(\\d{1,4})(?![\\d.]*\\d|\\w| ?(?:ms|sec|or |/)|,? \\d)", comment);
    return ordinal || number ? (int)strtol(ordinal ? ordinal : number, NULL, 10) : 0;
}

static bool comments_are_ranks(struct per_call *calls)
{
    size_t ranked = 0, same_as_value = 0, printed = 0;
    for (const char *at = calls->outputs->pdata[0]; *at; at++)
        printed += *at == '\n' ? 1 : *at == MARK ? -1 : 0;
    for (size_t i = 0; i < calls->calls->len; i++) {
        struct commented_call *call = call_at(calls, i);
        const GPtrArray *lines = call->runs->pdata[0];
        bool sure;
        call->rank = rank_in(call->comment, &sure);
        if (!call->rank)
            continue;
        bool computes_number =
            !call->literal && (!lines->len || pattern_test("\\d|undefined|NaN", lines->pdata[0]));
        bool prints_number = lines->len && pattern_test("^\\d+$", lines->pdata[0]);
        if (!sure && (computes_number || (prints_number && (size_t)call->rank > printed)))
            return false;
        ranked++;
        same_as_value += prints_exactly(calls, call, 0, call->comment);
    }
    return printed && ranked >= 2 && same_as_value < ranked;
}

/* Whether a comment that does not match its call's output was meant to. `usual`: most of the others match. */
static bool is_wrong_value(const struct per_call *calls, const struct commented_call *call, bool usual)
{
    const GPtrArray *lines = call->runs->pdata[0];
    const char *output = calls->outputs->pdata[0];
    bool labelled =
        pattern_test("(?i)^(?:=>|(?:expected )?(?:output|prints|logs):)", call->comment) ||
        (!g_str_equal(call->comment, call->value) && !pattern_test("(?i) |^(?:first|last)$", call->value));
    /* A call that never ran is in a branch not taken, or in a function that a fragment only defines. */
    if (!lines->len)
        return *output && (labelled || reads_as_value(call->value)) &&
               !pattern_test("Error|^(?:''|\"\")", call->value);
    const char *line = lines->pdata[0];
    bool like_the_others = usual && strlen(call->value) <= 2 * strlen(line) + 8 &&
                           (strchr(line, ' ') || !strchr(call->value, ' '));
    g_autofree char *as_line = g_strdup_printf("\n%s\n", call->value);
    bool lone_rank = call->literal && call->rank && !g_ascii_isdigit(*line);
    return labelled || like_the_others || (*call->value && strstr(output, as_line)) ||
           (reads_as_value(call->value) && !lone_rank);
}

enum per_call_meaning per_call_interpret(struct per_call *calls)
{
    if (comments_are_ranks(calls))
        return PER_CALL_RANKS;
    size_t right = 0, stated = 0;
    for (size_t i = 0; i < calls->calls->len; i++) {
        struct commented_call *call = call_at(calls, i);
        call->stated = false;
        for (size_t run = 0; run < calls->outputs->len && !call->stated; run++)
            call->stated = value_is_right(calls, call, run);
        right += call->stated;
    }
    for (size_t i = 0; i < calls->calls->len; i++) {
        struct commented_call *call = call_at(calls, i);
        call->stated |= is_wrong_value(calls, call, 2 * right >= calls->calls->len);
        stated += call->stated;
    }
    return stated ? PER_CALL_VALUES : PER_CALL_REMARKS;
}

static int by_rank(const void *a, const void *b)
{
    return (*(struct commented_call *const *)a)->rank - (*(struct commented_call *const *)b)->rank;
}

GArray *per_call_ranked_lines(const struct per_call *calls, const struct wording *wording)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    for (size_t i = 0; i < calls->calls->len; i++)
        if (call_at(calls, i)->rank)
            g_ptr_array_add(ranked, call_at(calls, i));
    g_ptr_array_sort(ranked, by_rank);
    GArray *wanted = wanted_new();
    for (size_t i = 0; i < ranked->len; i++) {
        const struct commented_call *call = ranked->pdata[i];
        const GPtrArray *lines = call->runs->pdata[0];
        g_autofree char *line =
            lines->len ? g_strdup(lines->pdata[0]) : g_strdup_printf("(the call at line %d)", call->line);
        wanted_append(wanted, line, wording_find(wording, line, strlen(line)));
    }
    return wanted;
}

static void describe(GString *out, const struct commented_call *call, size_t run, bool right)
{
    g_autofree char *printed = printed_summary(call->runs->pdata[run]);
    g_string_append_printf(out, "%sline %d prints %s", out->len ? "; " : "", call->line, printed);
    if (!right) {
        g_string_append(out, ", but its comment says ");
        printed_append_quoted(out, call->value);
    }
}

int per_call_matching_runs(const struct per_call *calls, int *runs, GString *evidence)
{
    g_autofree bool *failed = g_new0(bool, calls->outputs->len);
    g_autoptr(GString) right_ones = g_string_new(NULL);
    size_t right_count = 0, wrong_count = 0;
    for (size_t i = 0; i < calls->calls->len; i++) {
        const struct commented_call *call = call_at(calls, i);
        bool wrong = false;
        for (size_t run = 0; call->stated && run < calls->outputs->len; run++) {
            if (value_is_right(calls, call, run))
                continue;
            if (!wrong && wrong_count++ < CALLS_IN_EVIDENCE)
                describe(evidence, call, run, false);
            failed[run] = wrong = true;
        }
        if (call->stated && right_count++ < CALLS_IN_EVIDENCE)
            describe(right_ones, call, 0, true);
    }
    if (!wrong_count)
        g_string_append_printf(evidence, "%s%s, as commented", right_ones->str,
                               right_count > CALLS_IN_EVIDENCE ? ", and so on" : "");
    if (right_count < calls->calls->len)
        g_string_append_printf(evidence, " (comments read as remarks: %zu)", calls->calls->len - right_count);
    int matched = *runs = (int)calls->outputs->len;
    for (size_t run = 0; run < calls->outputs->len; run++)
        matched -= failed[run];
    return matched;
}
