#include "cli/verify/comments.h"

#include "cli/verify/console_calls.h"
#include "cli/verify/pattern.h"

#define LABEL(words) "(?i)^\\W{0,4}(?:[\\w.']+ ){0,3}(?:" words ")(?: [\\w.+]+){0,4}?(?: ?\\([^()]*\\))? *"
#define SURE_WORDS "outputs?|prints?|printed|logs|stdout|输出(?:结果|顺序)?|打印(?:结果|顺序)?"
#define LIKELY_WORDS "results?|order|answer|expected|log|console|(?:执行|运行)?结果"
#define LABEL_END "(?:[:：]|=>|-+>|→)"

struct comment_line {
    char *text;
    int line;
};

char *text_after_output_label(const char *text)
{
    return pattern_group(LABEL(SURE_WORDS) LABEL_END "((?s).*)", text);
}

static char *after_label(const char *text, bool *sure)
{
    char *rest = text_after_output_label(text);
    if (!rest)
        rest = pattern_group("(?i)^\\W*(?:expected |actual |console )?(?:output|prints|输出)\\W*()$", text);
    if (!rest)
        rest = pattern_group("^[$>] *node \\S+()$", text);
    *sure = rest;
    if (!rest)
        rest = pattern_group(LABEL(LIKELY_WORDS) LABEL_END "(.*)", text);
    return rest ? rest : pattern_group("(?i)^(?:=>|→|(?:prints|logs|outputs) )(.*)", text);
}

static void comment_line_clear(void *line)
{
    g_free(((struct comment_line *)line)->text);
}

static void append_comment_lines(GArray *lines, const struct js_token *comment)
{
    g_autofree char *text = comment_text(comment);
    g_auto(GStrv) pieces = g_strsplit(*text ? text : " ", "\n", -1);
    for (int i = 0; pieces[i]; i++) {
        struct comment_line line = {g_strdup(g_strstrip(pieces[i])), comment->line + i};
        g_array_append_val(lines, line);
    }
}

/* Lines up to the next label or gap; `at` moves past them. */
static void append_paragraph(GString *text, const GArray *lines, size_t *at)
{
    for (; *at < lines->len; ++*at) {
        const char *line = g_array_index(lines, struct comment_line, *at).text;
        g_autofree char *next_label = text_after_output_label(line);
        if (next_label || (!*line && text->len))
            break;
        if (*line)
            g_string_append_printf(text, "%s\n", line);
    }
}

static void add_output(GArray *outputs, enum stated_form form, const char *text, int line, bool sure)
{
    struct comment_output output = {stated_output_new(form, text), line};
    output.stated->tentative = !sure;
    output.stated->in_comment = true;
    g_array_append_val(outputs, output);
}

/* `at_edge`: the comments open or close the example, and so speak of all of it. */
static void read_comment_group(GArray *outputs, const GArray *lines, bool at_edge, bool at_end)
{
    size_t known = outputs->len;
    for (size_t at = 0; at < lines->len;) {
        const struct comment_line *label = &g_array_index(lines, struct comment_line, at++);
        bool sure;
        g_autofree char *rest = after_label(label->text, &sure);
        if (!rest)
            continue;
        g_autoptr(GString) text = g_string_new(g_strstrip(rest));
        if (text->len)
            g_string_append_c(text, '\n');
        append_paragraph(text, lines, &at);
        if (text->len)
            add_output(outputs, at_edge ? STATED_WHOLE : STATED_EXCERPT, text->str, label->line, sure);
    }
    if (outputs->len > known || !at_end)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    append_paragraph(text, lines, &(size_t){});
    if (text->len)
        add_output(outputs, STATED_WHOLE, text->str, g_array_index(lines, struct comment_line, 0).line,
                   false);
}

static bool continues_group(const GArray *tokens, size_t index)
{
    const struct js_token *token = js_token_at(tokens, index);
    return token->kind == JS_COMMENT && token->line <= js_token_at(tokens, index - 1)->end_line + 1;
}

/* An output that follows earlier ones covers only the code in between. */
static void limit_to_their_statements(GArray *outputs, size_t first_of_last_group)
{
    bool follows_firm_output = false;
    for (size_t i = 0; i < first_of_last_group; i++)
        follows_firm_output |= !g_array_index(outputs, struct comment_output, i).stated->tentative;
    for (size_t i = 0; follows_firm_output && i < outputs->len; i++)
        g_array_index(outputs, struct comment_output, i).stated->form = STATED_EXCERPT;
}

GArray *comments_find_outputs(const char *source)
{
    g_autoptr(GArray) tokens = js_scan(source);
    g_autoptr(GArray) calls = console_calls_find(tokens);
    g_autofree bool *on_call = g_new0(bool, tokens->len + 1);
    int first_call_comment = -1;
    for (size_t i = calls->len; i--;) {
        size_t comment = g_array_index(calls, struct console_call, i).comment_token;
        if (!comment)
            continue;
        /* A bare "Output:" by a call opens a list that goes on below. */
        g_autofree char *text = comment_text(js_token_at(tokens, comment));
        g_autofree char *rest = text_after_output_label(text);
        on_call[comment] = !rest || *rest;
        if (on_call[comment])
            first_call_comment = js_token_at(tokens, comment)->line;
    }
    size_t code_end = tokens->len;
    while (js_token_at(tokens, code_end - 1)->kind == JS_COMMENT)
        code_end--;

    GArray *outputs = g_array_new(FALSE, FALSE, sizeof(struct comment_output));
    for (size_t at = 0; at < tokens->len;) {
        if (js_token_at(tokens, at)->kind != JS_COMMENT || on_call[at]) {
            at++;
            continue;
        }
        size_t first = at, known = outputs->len;
        g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct comment_line));
        g_array_set_clear_func(lines, comment_line_clear);
        do
            append_comment_lines(lines, js_token_at(tokens, at++));
        while (continues_group(tokens, at));
        read_comment_group(outputs, lines, first == 0 || first >= code_end, first >= code_end);
        if (at == tokens->len)
            limit_to_their_statements(outputs, known);
    }
    if (first_call_comment >= 0)
        add_output(outputs, STATED_PER_CALL, NULL, first_call_comment, false);
    return outputs;
}

char *comments_only_text(const char *source)
{
    g_autoptr(GArray) tokens = js_scan(source);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < tokens->len; i++) {
        if (js_token_at(tokens, i)->kind != JS_COMMENT)
            return NULL;
        g_autofree char *comment = comment_text(js_token_at(tokens, i));
        g_string_append_printf(text, "%s\n", comment);
    }
    return g_strdup(text->str);
}
