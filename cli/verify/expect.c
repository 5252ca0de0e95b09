#include "cli/verify/expect.h"

#include "cli/base/clock.h"
#include "cli/base/error.h"
#include "cli/verify/transcript.h"

#define NUMBER_LIMIT 1e9 /* in seconds, still within 63 bits of nanoseconds */

struct parser {
    const char *at;
    GError **error;
};

static bool is_word_byte(char c)
{
    return g_ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
}

static void skip_space(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t,");
}

static bool at_end(struct parser *parser)
{
    skip_space(parser);
    return !*parser->at || *parser->at == '#';
}

static bool expected(struct parser *parser, const char *what)
{
    if (at_end(parser))
        return fail_with(parser->error, "expected %s at the end of the line", what);
    return fail_with(parser->error, "expected %s at '%s'", what, parser->at);
}

/* Takes the words or the sign if they come next. */
static bool accept(struct parser *parser, const char *phrase)
{
    skip_space(parser);
    const char *at = parser->at;
    for (; *phrase; phrase++) {
        if (*phrase == ' ' && g_ascii_isspace(*at))
            at += strspn(at, " \t");
        else if (*phrase == g_ascii_tolower(*at))
            at++;
        else
            return false;
    }
    if (g_ascii_isalpha(phrase[-1]) && is_word_byte(*at))
        return false;
    parser->at = at;
    return true;
}

static char *take_word(struct parser *parser)
{
    skip_space(parser);
    const char *start = parser->at;
    while (is_word_byte(*parser->at))
        parser->at++;
    return g_strndup(start, parser->at - start);
}

static bool take_quoted(struct parser *parser, char **text)
{
    skip_space(parser);
    char quote = *parser->at;
    if (quote != '"' && quote != '\'')
        return expected(parser, "a line of output in quotes");
    g_autoptr(GString) content = g_string_new(NULL);
    const char *at = parser->at + 1;
    for (; *at && *at != quote; at++) {
        at += *at == '\\' && (at[1] == quote || at[1] == '\\');
        g_string_append_c(content, *at);
    }
    if (!*at)
        return fail_with(parser->error, "no closing quote in %s", parser->at);
    parser->at = at + 1;
    *text = g_strdup(g_strstrip(content->str));
    return true;
}

static const struct measure *accept_measure(struct parser *parser)
{
    const struct measure *longest = NULL;
    for (const struct measure *measure = measures; measure->phrase; measure++)
        if (accept(&(struct parser){.at = parser->at}, measure->phrase) &&
            (!longest || strlen(measure->phrase) > strlen(longest->phrase)))
            longest = measure;
    if (longest)
        accept(parser, longest->phrase);
    return longest;
}

static bool parse_query(struct parser *parser, struct query *query)
{
    enum operand operand = query->measure->operand;
    if (operand == OPERAND_LINE && !take_quoted(parser, &query->operand))
        return false;
    if (operand == OPERAND_PHASE || operand == OPERAND_WORK) {
        struct parser start = *parser;
        query->operand = take_word(parser);
        if (operand == OPERAND_PHASE ? !is_phase_name(query->operand) : !is_work_name(query->operand))
            return expected(&start, operand == OPERAND_PHASE ? "a phase" : "a kind of pool job");
    }
    if (accept(parser, "between"))
        return take_quoted(parser, &query->after) && (accept(parser, "and") || expected(parser, "'and'")) &&
               take_quoted(parser, &query->before);
    if (accept(parser, "after"))
        return take_quoted(parser, &query->after);
    return !accept(parser, "before") || take_quoted(parser, &query->before);
}

static bool parse_number(struct parser *parser, enum value_type type, int64_t *number)
{
    static const struct {
        const char *sign;
        enum value_type type;
        int64_t scale;
    } units[] = {{"ns", VALUE_DURATION, 1},         {"us", VALUE_DURATION, NS_PER_US},
                 {"µs", VALUE_DURATION, NS_PER_US}, {"ms", VALUE_DURATION, NS_PER_MS},
                 {"s", VALUE_DURATION, NS_PER_S},   {"%", VALUE_SHARE, SHARE_PER_PERCENT}};
    skip_space(parser);
    char *end;
    double value = g_ascii_strtod(parser->at, &end);
    if (!g_ascii_isdigit(*parser->at) || value > NUMBER_LIMIT)
        return expected(parser, "a number up to a billion");
    *number = (int64_t)value;
    if (type == VALUE_COUNT && (double)*number != value)
        return expected(parser, "a whole number");
    parser->at = end;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (units[i].type == type && accept(parser, units[i].sign)) {
            *number = (int64_t)(value * (double)units[i].scale + 0.5);
            return true;
        }
    }
    return type == VALUE_COUNT || value == 0 ||
           expected(parser, type == VALUE_SHARE ? "'%'" : "a unit (ns, us, ms or s)");
}

static bool parse_names(struct parser *parser, struct assertion *assertion)
{
    const struct measure *measure = assertion->left.measure;
    g_autoptr(GString) name = g_string_new(NULL);
    for (;;) {
        struct parser start = *parser;
        g_autofree char *word = take_word(parser);
        if (!measure->knows_name(word)) {
            g_autofree char *what = g_strdup_printf("a value that '%s' can have", measure->phrase);
            return expected(&start, what);
        }
        g_string_append_printf(name, "%s%s", name->len ? " " : "", word);
        bool last = at_end(parser);
        if (last || accept(parser, "or")) {
            g_ptr_array_add(assertion->names, g_strdup(name->str));
            g_string_truncate(name, 0);
        }
        if (last)
            return true;
    }
}

static bool parse_right_side(struct parser *parser, struct assertion *assertion)
{
    const struct measure *left = assertion->left.measure;
    const struct measure *right = assertion->right.measure = accept_measure(parser);
    if (!right && left->type == VALUE_NAME)
        return parse_names(parser, assertion);
    if (!right && left->type == VALUE_DURATION && accept(parser, "unlimited")) {
        assertion->number = DURATION_UNLIMITED;
        return true;
    }
    if (!right)
        return parse_number(parser, left->type, &assertion->number);
    if (right->type != left->type)
        return fail_with(parser->error, "'%s' cannot be compared with '%s'", left->phrase, right->phrase);
    return parse_query(parser, &assertion->right) && (left->type == VALUE_NAME || !accept(parser, "+") ||
                                                      parse_number(parser, left->type, &assertion->number));
}

static bool parse_comparison(struct parser *parser, struct assertion *assertion)
{
    enum {
        LESS = RELATION_LESS,
        EQUAL = RELATION_EQUAL,
        GREATER = RELATION_GREATER
    };
    static const struct {
        const char *sign;
        unsigned accepted;
    } relations[] = {
        {"is not", LESS | GREATER}, {"!=", LESS | GREATER},  {"is", EQUAL}, {"==", EQUAL}, {"=", EQUAL},
        {"<=", LESS | EQUAL},       {">=", GREATER | EQUAL}, {"<", LESS},   {">", GREATER}};
    for (size_t i = 0; i < G_N_ELEMENTS(relations) && !assertion->accepted; i++)
        if (accept(parser, relations[i].sign))
            assertion->accepted = relations[i].accepted;
    if (!assertion->accepted)
        return expected(parser, "'is', 'is not', '<', '<=', '>' or '>='");
    bool ranks = !(assertion->accepted & LESS) != !(assertion->accepted & GREATER);
    if (ranks && assertion->left.measure->type == VALUE_NAME)
        return fail_with(parser->error, "'%s' takes only 'is' and 'is not'", assertion->left.measure->phrase);
    return parse_right_side(parser, assertion);
}

static bool parse_order(struct parser *parser, struct assertion *assertion)
{
    bool pair = assertion->kind == ASSERT_EITHER_ORDER;
    while (assertion->lines->len < 2 || (!pair && !at_end(parser))) {
        char *line = NULL;
        if (!take_quoted(parser, &line))
            return false;
        g_ptr_array_add(assertion->lines, line);
    }
    return true;
}

static bool parse_assertion(struct parser *parser, struct assertion *assertion)
{
    if (accept(parser, "either order")) {
        assertion->kind = ASSERT_EITHER_ORDER;
        return parse_order(parser, assertion);
    }
    bool show = assertion->only_shown = accept(parser, "show");
    assertion->sometimes = !show && accept(parser, "sometimes");
    if (accept(parser, "order")) {
        assertion->kind = ASSERT_ORDER;
        return parse_order(parser, assertion);
    }
    assertion->kind = ASSERT_COMPARISON;
    assertion->left.measure = accept_measure(parser);
    if (!assertion->left.measure)
        return expected(parser, "'order', 'either order' or a measure such as 'phase of'");
    return parse_query(parser, &assertion->left) && (show || parse_comparison(parser, assertion));
}

static bool parse_command(struct expect_block *block, const char *line, GError **error)
{
    struct shell_command command = {};
    shell_command_parse(&command, line);
    bool ok = command.kind == COMMAND_NODE && !block->command.script;
    if (ok)
        invocation_copy(&block->command, &command.invocation);
    shell_command_clear(&command);
    return ok || fail_with(error, "expected one command, such as '$ NAME=value node example.js'");
}

static bool parse_line(struct expect_block *block, const char *line, int number, GError **error)
{
    struct parser parser = {line, error};
    if (at_end(&parser))
        return true;
    if (accept(&parser, "$"))
        return parse_command(block, parser.at, error);
    struct assertion *assertion = g_rc_box_new0(struct assertion);
    assertion->line = number;
    assertion->lines = g_ptr_array_new_with_free_func(g_free);
    assertion->names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(block->assertions, assertion);
    if (!parse_assertion(&parser, assertion) ||
        !(at_end(&parser) || expected(&parser, "the end of the line")))
        return false;
    assertion->text = g_strstrip(g_strndup(line, parser.at - line));
    return true;
}

bool expect_parse(struct expect_block *block, const char *text, int first_line, GError **error)
{
    *block = (struct expect_block){.assertions = g_ptr_array_new_with_free_func(assertion_free)};
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (int i = 0; lines[i]; i++) {
        if (!parse_line(block, lines[i], first_line + i, error)) {
            g_prefix_error(error, "%d: ", first_line + i);
            expect_block_clear(block);
            return false;
        }
    }
    if (block->assertions->len)
        return true;
    expect_block_clear(block);
    return fail_with(error, "%d: the expect block asserts nothing", first_line);
}

void expect_block_clear(struct expect_block *block)
{
    invocation_clear(&block->command);
    g_ptr_array_unref(block->assertions);
}

static void query_clear(struct query *query)
{
    g_free(query->operand);
    g_free(query->after);
    g_free(query->before);
}

static void assertion_clear(void *data)
{
    struct assertion *assertion = data;
    g_free(assertion->text);
    g_ptr_array_unref(assertion->lines);
    g_ptr_array_unref(assertion->names);
    query_clear(&assertion->left);
    query_clear(&assertion->right);
}

void assertion_free(void *assertion)
{
    if (assertion)
        g_rc_box_release_full(assertion, assertion_clear);
}

static bool query_needs_trace(const struct query *query)
{
    return query->measure && (!query->measure->from_output || query->after || query->before);
}

bool assertion_needs_trace(const struct assertion *assertion)
{
    return query_needs_trace(&assertion->left) || query_needs_trace(&assertion->right);
}
