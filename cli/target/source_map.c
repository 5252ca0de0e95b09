#include "cli/target/source_map.h"

#include <unistd.h>

#include "cli/target/source_map_json.h"

enum {
    SEGMENTS_PER_CHECKPOINT = 256,
    MAX_DIGITS = 7,
};

/* A place in the mappings, which stay encoded: decoded, they would take five times the memory. */
struct cursor {
    const char *next;
    int64_t line, column, source, source_line, source_column, name;
    int fields; /* of the segment just read: 1 for code with no source, 4, or 5 with a name */
};

/* A plain map is one section. */
struct section {
    int64_t line, column;
    char *mappings;
    GArray *checkpoints; /* of struct cursor */
    GPtrArray *sources, *names;
};

struct source_map {
    GArray *sections;
    GStringChunk *texts;
    size_t size;
};

static int digit_value(char digit)
{
    if (g_ascii_isalpha(digit))
        return g_ascii_isupper(digit) ? digit - 'A' : digit - 'a' + 26;
    return g_ascii_isdigit(digit) ? digit - '0' + 52 : digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

static bool add_number(const char **at, int64_t *sum)
{
    int64_t value = 0;
    for (int digits = 0, digit; digits < MAX_DIGITS && (digit = digit_value(**at)) >= 0; digits++) {
        ++*at;
        value |= (int64_t)(digit & 31) << 5 * digits;
        if (digit < 32) {
            *sum += value & 1 ? -(value >> 1) : value >> 1;
            return true;
        }
    }
    return false;
}

/* False at the end, and on a malformed segment, where `next` is left short of the end. */
static bool advance(struct cursor *cursor)
{
    for (; *cursor->next == ',' || *cursor->next == ';'; cursor->next++)
        if (*cursor->next == ';') {
            cursor->line++;
            cursor->column = 0;
        }
    int64_t *fields[] = {&cursor->column, &cursor->source, &cursor->source_line, &cursor->source_column,
                         &cursor->name};
    const char *at = cursor->next;
    int count = 0;
    for (; *at && *at != ',' && *at != ';'; count++)
        if (count == G_N_ELEMENTS(fields) || !add_number(&at, fields[count]))
            return false;
    if (count != 1 && count < 4)
        return false;
    cursor->next = at;
    cursor->fields = count;
    return true;
}

static bool is_url(const char *path)
{
    return g_uri_peek_scheme(path) != NULL;
}

static char *resolve_source(const char *base, const char *root, const char *source)
{
    g_autofree char *joined = root && *root && !is_url(source) && source[0] != '/'
                                  ? g_strconcat(root, g_str_has_suffix(root, "/") ? "" : "/", source, NULL)
                                  : g_strdup(source);
    char *from_url = g_str_has_prefix(joined, "file:") ? g_filename_from_uri(joined, NULL, NULL) : NULL;
    if (from_url)
        return from_url;
    return is_url(joined) || base[0] != '/' ? g_steal_pointer(&joined)
                                            : g_canonicalize_filename(joined, base);
}

static const char *keep(struct source_map *map, const char *text)
{
    map->size += sizeof text + (text ? strlen(text) : 0);
    return text ? g_string_chunk_insert(map->texts, text) : NULL;
}

static bool add_section(struct source_map *map, const json_t *json, const json_t *offset, const char *base,
                        GError **error)
{
    const json_t *mappings = json_object_get(json, "mappings"), *sources = json_object_get(json, "sources");
    if (json_integer_value(json_object_get(json, "version")) != 3 || !json_is_string(mappings) ||
        !json_is_array(sources))
        return fail_with(error, "not a source map of version 3");
    struct section section = {
        .line = CLAMP(json_integer_value(json_object_get(offset, "line")), 0, INT32_MAX),
        .column = CLAMP(json_integer_value(json_object_get(offset, "column")), 0, INT32_MAX),
        .mappings = g_strdup(json_string_value(mappings)),
        .checkpoints = g_array_new(false, false, sizeof(struct cursor)),
        .sources = g_ptr_array_new(),
        .names = g_ptr_array_new(),
    };
    g_array_append_val(map->sections, section);

    const char *root = json_string_value(json_object_get(json, "sourceRoot"));
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const char *source = json_string_value(json_array_get(sources, i));
        g_autofree char *path = source ? resolve_source(base, root, source) : NULL;
        g_ptr_array_add(section.sources, (void *)keep(map, path));
        if (map->size > SOURCE_MAP_MAX_SIZE)
            return fail_with(error, "its list of sources is too long");
    }
    const json_t *names = json_object_get(json, "names");
    for (size_t i = 0; i < json_array_size(names); i++)
        g_ptr_array_add(section.names, (void *)keep(map, json_string_value(json_array_get(names, i))));

    struct cursor cursor = {.next = section.mappings};
    for (size_t count = 0; advance(&cursor); count++)
        if (count % SEGMENTS_PER_CHECKPOINT == 0)
            g_array_append_val(section.checkpoints, cursor);
    map->size += json_string_length(mappings) + section.checkpoints->len * sizeof cursor;
    return *cursor.next == '\0' || fail_with(error, "its mappings are malformed");
}

static void clear_section(void *pointer)
{
    struct section *section = pointer;
    g_free(section->mappings);
    g_array_unref(section->checkpoints);
    g_ptr_array_unref(section->sources);
    g_ptr_array_unref(section->names);
}

struct source_map *source_map_load(source_map_input *input, void *context, const char *base, GError **error)
{
    json_t *json = source_map_json_load(input, context, error);
    if (!json)
        return NULL;
    struct source_map *map = g_new0(struct source_map, 1);
    map->sections = g_array_new(false, false, sizeof(struct section));
    g_array_set_clear_func(map->sections, clear_section);
    map->texts = g_string_chunk_new(4096);
    const json_t *sections = json_object_get(json, "sections");
    bool is_good = json_is_array(sections) || add_section(map, json, NULL, base, error);
    for (size_t i = 0; is_good && i < json_array_size(sections); i++) {
        const json_t *section = json_array_get(sections, i);
        is_good = add_section(map, json_object_get(section, "map"), json_object_get(section, "offset"), base,
                              error);
    }
    json_decref(json);
    if (!is_good)
        g_clear_pointer(&map, source_map_free);
    return map;
}

static size_t read_file(void *fd, char out[SOURCE_MAP_PIECE])
{
    ssize_t count = read(*(int *)fd, out, SOURCE_MAP_PIECE);
    return MAX(count, 0);
}

struct source_map *source_map_read(int fd, const char *base, GError **error)
{
    return source_map_load(read_file, &fd, base, error);
}

static size_t read_text(void *context, char out[SOURCE_MAP_PIECE])
{
    const char **rest = context;
    size_t count = strnlen(*rest, SOURCE_MAP_PIECE);
    memcpy(out, *rest, count);
    *rest += count;
    return count;
}

struct source_map *source_map_parse(const char *json, const char *base, GError **error)
{
    return source_map_load(read_text, &json, base, error);
}

void source_map_free(struct source_map *map)
{
    if (!map)
        return;
    g_array_unref(map->sections);
    g_string_chunk_free(map->texts);
    g_free(map);
}

size_t source_map_size(const struct source_map *map)
{
    return map->size;
}

static bool is_after(int64_t line, int64_t column, int64_t other_line, int64_t other_column)
{
    return line > other_line || (line == other_line && column > other_column);
}

struct origin {
    const char *file, *name; /* the name only where a segment starts at the very column */
    int64_t line, column;
};

static const char *text_at(const GPtrArray *texts, int64_t index)
{
    return index >= 0 && index < texts->len ? texts->pdata[index] : NULL;
}

static struct origin look_up_in(const struct section *section, int64_t line, int64_t column)
{
    if (section->checkpoints->len == 0)
        return (struct origin){};
    const struct cursor *checkpoints = &g_array_index(section->checkpoints, struct cursor, 0);
    size_t low = 0, high = section->checkpoints->len;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(is_after(checkpoints[middle].line, checkpoints[middle].column, line, column) ? &high : &low) =
            middle;
    }
    struct cursor found = {.line = -1}, cursor = checkpoints[low];
    while (!is_after(cursor.line, cursor.column, line, column)) {
        found = cursor;
        if (!advance(&cursor))
            break;
    }
    if (found.line != line || found.fields < 4 || found.source_line < 0 || found.source_column < 0)
        return (struct origin){};
    bool has_name = found.fields == 5 && found.column == column;
    return (struct origin){text_at(section->sources, found.source),
                           has_name ? text_at(section->names, found.name) : NULL, found.source_line + 1,
                           found.source_column + 1};
}

/* Takes and gives lines and columns that count from 1. */
static struct origin look_up(const struct source_map *map, uint64_t line_number, uint64_t column_number)
{
    if (line_number - 1 > INT32_MAX || column_number - 1 > INT32_MAX)
        return (struct origin){};
    int64_t line = line_number - 1, column = column_number - 1;
    for (size_t i = map->sections->len; i-- > 0;) {
        const struct section *section = &g_array_index(map->sections, struct section, i);
        if (!is_after(section->line, section->column, line, column))
            return look_up_in(section, line - section->line,
                              column - (line == section->line ? section->column : 0));
    }
    return (struct origin){};
}

bool source_map_apply(const struct source_map *map, struct stack_frame *frame)
{
    struct source_location generated = frame->generated.file ? frame->generated : frame->at;
    struct origin place = look_up(map, generated.line, generated.column);
    if (!place.file || !generated.file)
        return false;
    const char *name = generated.function ? look_up(map, frame->name_line, frame->name_column).name : NULL;
    frame->generated = generated;
    frame->at =
        (struct source_location){name ? name : generated.function, place.file, place.line, place.column};
    return true;
}
