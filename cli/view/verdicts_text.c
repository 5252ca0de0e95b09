#include "cli/base/text.h"
#include "cli/view/verdicts.h"

enum {
    INDENT = 14,
    LINE_WIDTH = 110,
    MOST_COLUMNS = 4,
    MOST_ROWS = 40,
    WIDEST_COLUMN = 44,
};

const char *verdict_color(enum verdict verdict, FILE *out)
{
    const struct palette *colors = palette_for(out);
    const char *by_verdict[VERDICT_COUNT] = {[VERDICT_HOLDS] = colors->green,
                                             [VERDICT_SKIPPED] = colors->dim,
                                             [VERDICT_INCONCLUSIVE] = colors->cyan,
                                             [VERDICT_VARIES] = colors->yellow,
                                             [VERDICT_REFUTED] = colors->red};
    return by_verdict[verdict];
}

static void put_line(FILE *out, const char *label, const char *text)
{
    g_autofree char *safe = text_safe(text);
    fprintf(out, "%*s%s%s\n", INDENT, "", label, safe);
}

struct column {
    char title[64];
    const GPtrArray *lines;
    size_t width;
};

static char *cell_text(const struct column *column, size_t row)
{
    char *text = text_safe(row < column->lines->len ? column->lines->pdata[row] : "");
    if (g_utf8_strlen(text, -1) <= WIDEST_COLUMN)
        return text;
    g_autofree char *whole = text;
    return g_strdup_printf("%.*s…", (int)(g_utf8_offset_to_pointer(whole, WIDEST_COLUMN - 1) - whole), whole);
}

static size_t fill_columns(struct column *columns, const struct outcome *outcome)
{
    size_t count = 0;
    for (; count < MIN(outcome->stated->len, MOST_COLUMNS / 2); count++) {
        columns[count] = (struct column){.lines = outcome->stated->pdata[count]};
        g_snprintf(columns[count].title, sizeof columns->title, count ? "or" : "stated at line %d",
                   outcome->check->line);
    }
    for (size_t i = 0; i < outcome->outputs->len && count < MOST_COLUMNS; i++) {
        const struct seen_output *output = &g_array_index(outcome->outputs, struct seen_output, i);
        if (!output->untraced)
            continue;
        columns[count] = (struct column){.lines = output->lines};
        g_snprintf(columns[count++].title, sizeof columns->title, "printed in %d of %d runs",
                   output->untraced, outcome->runs);
    }
    return count;
}

static bool row_differs(const struct column *columns, size_t count, size_t row)
{
    for (size_t i = 1; i < count; i++) {
        const GPtrArray *left = columns[0].lines, *right = columns[i].lines;
        if (g_strcmp0(row < left->len ? left->pdata[row] : NULL,
                      row < right->len ? right->pdata[row] : NULL) != 0)
            return true;
    }
    return false;
}

static void put_cell(FILE *out, const char *text, size_t width, bool last)
{
    fprintf(out, "%s%*s", text, last ? 0 : (int)(width + 3 - text_width(text, strlen(text))), "");
}

/* The stated and the printed orders, side by side, from just before where they part. */
static void put_orders(FILE *out, const struct outcome *outcome)
{
    const struct palette *colors = palette_for(out);
    struct column columns[MOST_COLUMNS];
    size_t count = fill_columns(columns, outcome), rows = 0, first = 0;
    for (size_t i = 0; i < count; i++)
        rows = MAX(rows, columns[i].lines->len);
    while (first + MOST_ROWS < rows && !row_differs(columns, count, first + 3))
        first++;
    size_t end = MIN(rows, first + MOST_ROWS);
    fprintf(out, "\n%*s%s", INDENT + 2, "", colors->dim);
    for (size_t i = 0; i < count; i++) {
        columns[i].width = strlen(columns[i].title);
        for (size_t row = first; row < end; row++) {
            g_autofree char *text = cell_text(&columns[i], row);
            columns[i].width = MAX(columns[i].width, text_width(text, strlen(text)));
        }
        put_cell(out, columns[i].title, columns[i].width, i + 1 == count);
    }
    fprintf(out, "%s\n", colors->reset);
    if (first)
        fprintf(out, "%*s(%zu lines)\n", INDENT + 2, "", first);
    for (size_t row = first; row < end; row++) {
        bool differs = row_differs(columns, count, row);
        fprintf(out, "%*s%s%s", INDENT, "", differs ? colors->bold : "", differs ? "≠ " : "  ");
        for (size_t i = 0; i < count; i++) {
            g_autofree char *text = cell_text(&columns[i], row);
            put_cell(out, text, columns[i].width, i + 1 == count);
        }
        fprintf(out, "%s\n", colors->reset);
    }
    if (end < rows)
        fprintf(out, "%*s(%zu more lines)\n", INDENT + 2, "", rows - end);
}

static void put_timeline(FILE *out, const char *timeline)
{
    g_auto(GStrv) lines = g_strsplit(timeline, "\n", -1);
    fputc('\n', out);
    for (char **line = lines; *line && **line; line++)
        fprintf(out, "    %s\n", *line);
}

static void put_result(FILE *out, const struct claim_result *result)
{
    const struct outcome *deciding = result->deciding;
    bool shows_orders =
        deciding->stated->len && deciding->verdict >= VERDICT_VARIES && deciding->outputs->len < MOST_COLUMNS;
    for (size_t i = 0; i < result->outcomes->len; i++) {
        const struct outcome *outcome = result->outcomes->pdata[i];
        bool is_marked = result->outcomes->len > 1 && deciding->verdict != VERDICT_HOLDS;
        g_autofree char *label = check_is_only_shown(outcome->check) ? g_strdup("also: ")
                                 : is_marked ? g_strdup_printf("line %d %s: ", outcome->check->line,
                                                               verdict_name(outcome->verdict))
                                             : g_strdup("");
        if (outcome != deciding || !shows_orders || is_marked || outcome->evidence->len < 2 * LINE_WIDTH)
            put_line(out, label, outcome->evidence->str);
    }
    for (size_t i = 0; i < result->notes->len; i++)
        put_line(out, "note: ", result->notes->pdata[i]);
    if (shows_orders)
        put_orders(out, deciding);
    if (deciding->timeline)
        put_timeline(out, deciding->timeline);
    if (shows_orders || deciding->timeline)
        fputc('\n', out);
}

/* The versions that gave the verdict of this one; NULL if an earlier one did. */
static char *versions_agreeing(const struct checked_claim *checked, size_t node)
{
    g_autoptr(GString) versions = g_string_new(NULL);
    for (size_t i = 0; checked->results->len > 1 && i < checked->results->len; i++) {
        if (result_at(checked, i)->deciding->verdict != result_at(checked, node)->deciding->verdict)
            continue;
        if (i < node)
            return NULL;
        g_string_append_printf(versions, "%s%s", versions->len ? ", " : "  on ",
                               result_at(checked, i)->node->version);
    }
    return g_strdup(versions->str);
}

void verdicts_write_claim(const struct checked_claim *checked, FILE *out)
{
    const struct palette *colors = palette_for(out);
    g_autofree char *id = text_safe(checked->claim->id), *text = text_safe(checked->claim->text);
    for (size_t node = 0; node < checked->results->len; node++) {
        g_autofree char *versions = versions_agreeing(checked, node);
        if (!versions)
            continue;
        enum verdict verdict = result_at(checked, node)->deciding->verdict;
        fprintf(out, "%s%-*s%s%s%s%s  %s%s%s%s\n", verdict_color(verdict, out), INDENT, verdict_name(verdict),
                colors->reset, colors->bold, id, colors->reset, text, colors->dim, versions, colors->reset);
        put_result(out, result_at(checked, node));
    }
}

void verdicts_write_summary(const struct verification *verification, FILE *out)
{
    static const enum verdict order[] = {VERDICT_HOLDS, VERDICT_REFUTED, VERDICT_VARIES, VERDICT_INCONCLUSIVE,
                                         VERDICT_SKIPPED};
    fputc('\n', out);
    for (size_t node = 0; node < verification->nodes->len; node++) {
        size_t counts[VERDICT_COUNT] = {}, total = verification->claims->len;
        for (size_t i = 0; i < total; i++)
            counts[result_at(verification->claims->pdata[i], node)->deciding->verdict]++;
        fprintf(out, "node %s, %zu claim%s", g_array_index(verification->nodes, struct node, node).version,
                total, total == 1 ? "" : "s");
        for (size_t i = 0, shown = 0; i < G_N_ELEMENTS(order); i++)
            if (counts[order[i]])
                fprintf(out, "%s %s %zu", shown++ ? "," : ":", verdict_name(order[i]), counts[order[i]]);
        fputc('\n', out);
    }
}
