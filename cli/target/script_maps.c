#include "cli/target/script_maps.h"

#include <inttypes.h>
#include <unistd.h>

#include "cli/target/process_file.h"
#include "cli/target/source_map.h"

enum {
    MAX_URL = 4 << 20,
    MAX_URL_HEAD = 80,
    UNITS_AT_ONCE = 16384,
    ENTRY_COST = 512,
};

static const char base64_mark[] = ";base64,";

struct script_maps {
    GHashTable *by_script; /* path and length -> struct source_map, or NULL if it cannot be used */
    size_t size;
    void (*note)(void *context, pid_t pid, const char *text);
    void *context;
};

struct script_maps *script_maps_new(void (*note)(void *context, pid_t pid, const char *text), void *context)
{
    struct script_maps *maps = g_new(struct script_maps, 1);
    *maps = (struct script_maps){
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)source_map_free), 0, note,
        context};
    return maps;
}

void script_maps_free(struct script_maps *maps)
{
    g_hash_table_unref(maps->by_script);
    g_free(maps);
}

/* An inline map may be tens of megabytes, so it is decoded as it is read. */
struct inline_map {
    const struct v8_heap *heap;
    v8_value url;
    int64_t at, length;
    int decoder_state;
    unsigned decoder_bits;
};

static size_t read_inline(void *context, char out[SOURCE_MAP_PIECE])
{
    struct inline_map *map = context;
    uint16_t units[UNITS_AT_ONCE];
    char text[UNITS_AT_ONCE];
    size_t count = MIN(map->length - map->at, UNITS_AT_ONCE);
    if (!v8_string_read(map->heap, map->url, map->at, count, units))
        return 0;
    map->at += count;
    for (size_t i = 0; i < count; i++)
        text[i] = (char)units[i];
    return g_base64_decode_step(text, count, (uint8_t *)out, &map->decoder_state, &map->decoder_bits);
}

/* Where the data starts in a URL such as "data:application/json;base64,...", or 0. */
static int64_t find_base64(const struct v8_heap *heap, v8_value url)
{
    uint16_t units[MAX_URL_HEAD] = {};
    int64_t length = v8_string_length(heap, url);
    v8_string_read(heap, url, 0, CLAMP(length, 0, MAX_URL_HEAD), units);
    g_autofree char *head = g_utf16_to_utf8(units, MAX_URL_HEAD, NULL, NULL, NULL);
    const char *mark = head && g_str_has_prefix(head, "data:") ? strstr(head, base64_mark) : NULL;
    return mark ? mark - head + (int64_t)strlen(base64_mark) : 0;
}

static struct source_map *load_escaped(const char *url, const char *folder, GError **error)
{
    g_autofree char *json = g_uri_unescape_string(strchr(url, ','), NULL);
    return source_map_parse(json ? json + 1 : "", folder, error);
}

/* A deployment may have put a new script and its map in place of the one that still runs. */
static bool was_replaced(pid_t pid, const struct v8_script *script)
{
    int fd = process_file_open(pid, script->path);
    if (fd < 0)
        return false;
    int64_t units = 0, bytes = 0;
    uint8_t piece[16384];
    for (ssize_t count; bytes <= 4 * script->length && (count = read(fd, piece, sizeof piece)) > 0;
         bytes += count)
        for (ssize_t i = 0; i < count; i++)
            units += ((piece[i] & 0xc0) != 0x80) + (piece[i] >= 0xf0);
    close(fd);
    /* Node may have dropped a byte order mark. */
    return units != script->length && units != script->length + 1;
}

static struct source_map *load_file(pid_t pid, const struct v8_script *script, const char *url,
                                    const char *folder, GError **error)
{
    g_autofree char *name = g_uri_peek_scheme(url)
                                ? g_filename_from_uri(url, NULL, NULL)
                                : g_uri_unescape_segment(url, url + strcspn(url, "?#"), NULL);
    if (!name || (name[0] != '/' && folder[0] != '/')) {
        fail_with(error, "it is not a local file");
        return NULL;
    }
    if (was_replaced(pid, script)) {
        fail_with(error, "the script has changed since it was loaded");
        return NULL;
    }
    g_autofree char *path = g_canonicalize_filename(name, folder[0] == '/' ? folder : "/");
    g_autofree char *base = g_path_get_dirname(path);
    int fd = process_file_open(pid, path);
    if (fd < 0) {
        fail_errno(error, "cannot open %s", path);
        return NULL;
    }
    struct source_map *map = source_map_read(fd, base, error);
    close(fd);
    return map;
}

static struct source_map *load(struct script_maps *maps, pid_t pid, const struct v8_heap *heap,
                               const struct v8_script *script)
{
    g_autoptr(GError) error = NULL;
    v8_value string = v8_script_map_url(heap, script);
    struct inline_map inline_map = {heap, string, find_base64(heap, string), v8_string_length(heap, string),
                                    0,    0};
    g_autofree char *url = inline_map.at ? NULL : v8_string(heap, string, MAX_URL),
                    *folder = g_path_get_dirname(script->path);
    struct source_map *map = NULL;
    if (inline_map.at)
        map = source_map_load(read_inline, &inline_map, folder, &error);
    else if (!url)
        fail_with(&error, "its URL cannot be read");
    else if (g_str_has_prefix(url, "data:"))
        map = load_escaped(url, folder, &error);
    else
        map = load_file(pid, script, url, folder, &error);
    if (!map && !strstr(script->path, "/node_modules/")) {
        g_autofree char *text =
            g_strdup_printf("the source map of %s was not applied: %s; give it to `uvtrace "
                            "report --source-maps DIR`",
                            script->path, error->message);
        maps->note(maps->context, pid, text);
    }
    return map;
}

void script_maps_apply(struct script_maps *maps, pid_t pid, const struct v8_heap *heap,
                       const struct v8_script *script, struct stack_frame *frame)
{
    if (!script->path)
        return;
    g_autofree char *key = g_strdup_printf("%" PRId64 " %s", script->length, script->path);
    struct source_map *map;
    if (!g_hash_table_lookup_extended(maps->by_script, key, NULL, (void **)&map)) {
        if (maps->size > SOURCE_MAP_MAX_SIZE) {
            g_hash_table_remove_all(maps->by_script);
            maps->size = 0;
        }
        map = load(maps, pid, heap, script);
        maps->size += ENTRY_COST + (map ? source_map_size(map) : 0);
        g_hash_table_insert(maps->by_script, g_steal_pointer(&key), map);
    }
    if (map)
        source_map_apply(map, frame);
}
