#include "cli/verify/wanted.h"

#include "cli/verify/pattern.h"
#include "cli/verify/printed.h"

enum {
    LIST_SIZE = 600,   /* bytes; a longer line is taken as it stands */
    LISTS_TRIED = 300, /* in one output, which bounds the search */
    OBJECT_LINES = 40, /* that one printed object may be spread over */
};

static void wanted_line_clear(void *line)
{
    g_free(((struct wanted_line *)line)->text);
}

GArray *wanted_new(void)
{
    GArray *wanted = g_array_new(FALSE, FALSE, sizeof(struct wanted_line));
    g_array_set_clear_func(wanted, wanted_line_clear);
    return wanted;
}

void wanted_append(GArray *wanted, const char *text, const char *key)
{
    struct wanted_line line = {.text = g_strdup(text), .key = key};
    g_array_append_val(wanted, line);
}

void wanted_insert_gap(GArray *wanted, size_t index)
{
    struct wanted_line gap = {.text = g_strdup("..."), .gap = true};
    g_array_insert_val(wanted, index, gap);
}

static const char *after_match(const char *pattern, const char *text)
{
    g_autofree char *match = pattern_group(pattern, text);
    return text + (match ? strlen(match) : 0);
}

struct list_reader {
    const struct wording *wording;
    const char *line;
    bool alone; /* the only line stated, so that an arrow leads to the next item rather than to a remark */
    bool dead_end[LIST_SIZE + 1];
    GArray *wanted;
};

static bool read_items(struct list_reader *reader, const char *at);

static bool read_after_item(struct list_reader *reader, const char *end)
{
    const char *next = after_match("^(['\"`”’]?(?:\\s|[,;，、→⇒]|[=-]*>|\\\\n|\\b(?:and )?then\\b)*)", end);
    const char *past_remark = after_match("^(\\([^()]*\\)(?:\\s|[,;，→]|[=-]*>)*)", next);
    if (!*next || g_str_equal(next, ".") || read_items(reader, next) ||
        (past_remark > next && next > end && (!*past_remark || read_items(reader, past_remark))))
        return true;
    if (pattern_test("^[\\s,]*(?:\\.\\.\\.|…)$", end)) {
        wanted_insert_gap(reader->wanted, reader->wanted->len);
        return true;
    }
    return pattern_test("^['\"`]?(?:\\s*(?://|/\\*|←|<[-=])|\\s+(?:#|--?|[—–])\\s)", end) ||
           (!reader->alone && pattern_test("^['\"`]?\\s+(?:[=-]+>|→)", end));
}

/* Takes the longest known line that leaves a readable rest. */
static bool read_item(struct list_reader *reader, const char *at)
{
    size_t before = reader->wanted->len;
    for (const char *end = at + strlen(at); end > at; end = g_utf8_prev_char(end)) {
        bool splits_word = g_ascii_isalnum(end[-1]) && g_ascii_isalnum(*end);
        const char *key = splits_word || end[-1] == ' ' ? NULL : wording_find(reader->wording, at, end - at);
        if (!key)
            continue;
        g_autofree char *text = g_strndup(at, end - at);
        wanted_append(reader->wanted, text, key);
        if (read_after_item(reader, end))
            return true;
        g_array_set_size(reader->wanted, before);
    }
    return false;
}

static bool read_items(struct list_reader *reader, const char *at)
{
    if (reader->dead_end[at - reader->line])
        return false;
    const char *unquoted = after_match("^(['\"`“‘])", at);
    bool found = read_item(reader, at) || (unquoted > at && read_item(reader, unquoted));
    reader->dead_end[at - reader->line] = !found;
    return found;
}

static bool read_dressed_line(GArray *wanted, const struct wording *wording, const char *line, bool alone)
{
    if (strlen(line) > LIST_SIZE)
        return false;
    struct list_reader reader = {.wording = wording, .line = line, .alone = alone, .wanted = wanted};
    const char *bare = after_match(
        "(?i)^(\\(?\\d+[.):] +|[-*•] +|(?:[=-]*>|→|//|#) *|uncaught (?:\\(in promise\\) )?|output: *)", line);
    return read_items(&reader, line) || (bare > line && read_items(&reader, bare));
}

static bool read_choice(GArray *wanted, const struct wording *wording, const char *line)
{
    g_auto(GStrv) sides = pattern_split("(?i) +(?:or|/|\\|) +", line);
    g_autoptr(GArray) choice = wanted_new();
    if (g_strv_length(sides) != 2 || !read_dressed_line(choice, wording, sides[0], false) ||
        !read_dressed_line(choice, wording, sides[1], false) || choice->len != 2)
        return false;
    wanted_append(wanted, line, g_array_index(choice, struct wanted_line, 0).key);
    g_array_index(wanted, struct wanted_line, wanted->len - 1).other_key =
        g_array_index(choice, struct wanted_line, 1).key;
    return true;
}

/* A list with an item that is never printed, if enough of the others are. */
static bool read_faulty_list(GArray *wanted, const struct wording *wording, const char *line)
{
    bool punctuated = pattern_test(", |→|[=-]>", line);
    g_auto(GStrv) items = pattern_split(punctuated ? " *(?:,|→|[=-]+>) *" : " +", line);
    size_t before = wanted->len, known = 0;
    for (char **item = items; *item; item++) {
        const char *key = wording_find(wording, *item, strlen(*item));
        wanted_append(wanted, *item, key);
        known += key != NULL;
    }
    if (known >= (punctuated ? 1 : 3) && 2 * known >= wanted->len - before)
        return true;
    g_array_set_size(wanted, before);
    return false;
}

/* An object that the author spread over lines. Returns how many it takes, or 0. */
static size_t read_spread_object(GArray *wanted, const struct wording *wording, const GPtrArray *lines,
                                 size_t at)
{
    g_autoptr(GString) joined = g_string_new(lines->pdata[at]);
    if (!strchr("[{,", joined->str[joined->len - 1]))
        return 0;
    for (size_t i = at + 1; i < MIN(lines->len, at + OBJECT_LINES); i++) {
        g_string_append_printf(joined, " %s", (char *)lines->pdata[i]);
        const char *key = wording_find(wording, joined->str, joined->len);
        if (key) {
            wanted_append(wanted, joined->str, key);
            return i - at + 1;
        }
    }
    return 0;
}

static bool is_gap(const char *line)
{
    return pattern_test("(?i)^(?://|#)? *[([]?(?:\\.{3,}|…|⋮|\\^C|and so on|etc\\b)", line);
}

static bool is_remark(const char *line)
{
    return pattern_test("(?i)^(?://|# )|^\\([^()]* [^()]*\\)$|^(?:\\w+ )?output:$", line);
}

static bool is_sentence(const char *line)
{
    return pattern_test("^(?:\\S+ ){6}|^\\S+ .*[.:]$|^\\w+:$", line);
}

GArray *wanted_read(const struct wording *wording, const char *stated, bool in_comment)
{
    GArray *wanted = wanted_new();
    g_autoptr(GPtrArray) lines = printed_lines(stated, strlen(stated), true);
    for (size_t i = 0, tried = 0, taken; i < lines->len; i++) {
        const char *line = lines->pdata[i], *key = wording_find(wording, line, strlen(line));
        bool alone = lines->len == 1 || (in_comment && i == 0 && is_sentence(lines->pdata[1]));
        if (key || tried++ >= LISTS_TRIED)
            wanted_append(wanted, line, key);
        else if ((taken = read_spread_object(wanted, wording, lines, i)))
            i += taken - 1;
        else if (read_dressed_line(wanted, wording, line, alone) || read_choice(wanted, wording, line))
            tried--;
        else if (is_gap(line))
            wanted_insert_gap(wanted, wanted->len);
        else if (in_comment && i > 0 && is_sentence(line) && wanted_count(wanted).known == wanted->len)
            break;
        else if (!is_remark(line) && !(alone && read_faulty_list(wanted, wording, line)))
            wanted_append(wanted, line, NULL);
    }
    return wanted;
}

struct wanted_census wanted_count(const GArray *wanted)
{
    struct wanted_census census = {};
    for (size_t i = 0; i < wanted->len; i++) {
        const struct wanted_line *line = &g_array_index(wanted, struct wanted_line, i);
        census.lines += !line->gap;
        census.known += line->key != NULL;
    }
    return census;
}

static bool accepts(const GArray *wanted, size_t index, const char *key)
{
    const struct wanted_line *line = &g_array_index(wanted, struct wanted_line, index);
    return line->key == key || line->other_key == key;
}

static bool is_gap_at(const GArray *wanted, size_t index)
{
    return index < wanted->len && g_array_index(wanted, struct wanted_line, index).gap;
}

bool wanted_matches(const GArray *wanted, const GPtrArray *keys)
{
    size_t want = 0, have = 0, after_gap = 0, gap_end = 0;
    while (have < keys->len || is_gap_at(wanted, want)) {
        if (is_gap_at(wanted, want)) {
            after_gap = ++want;
            gap_end = have;
        } else if (want < wanted->len && accepts(wanted, want, keys->pdata[have])) {
            want++;
            have++;
        } else if (after_gap) {
            want = after_gap;
            have = ++gap_end;
        } else {
            return false;
        }
    }
    return want == wanted->len;
}

size_t wanted_common_prefix(const GArray *wanted, const GPtrArray *keys)
{
    size_t same = 0;
    while (same < MIN(wanted->len, keys->len) && accepts(wanted, same, keys->pdata[same]))
        same++;
    return same;
}

bool wanted_could_follow(const GArray *wanted, const GPtrArray *keys)
{
    size_t same = wanted_common_prefix(wanted, keys);
    return same == keys->len || is_gap_at(wanted, same);
}
