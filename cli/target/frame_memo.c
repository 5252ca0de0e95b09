#include "cli/target/frame_memo.h"

#include "cli/base/clock.h"

enum {
    MOST_BYTES = 2 << 20
};

/* Short, since V8 may in time put other code at the same address. */
static constexpr uint64_t LIFETIME_NS = 4 * NS_PER_S;

struct entry {
    struct v8_caller caller;
    size_t count;
    struct stack_frame frames[];
};

struct frame_memo {
    GHashTable *entries;
    struct stack_sample *texts; /* owns the names */
    size_t bytes;
    uint64_t since_ns;
};

static guint hash_caller(const void *key)
{
    const struct v8_caller *caller = key;
    return (caller->pc * 31 + caller->shared) * 31 + (caller->bytecode_offset >> 32);
}

static gboolean is_same_caller(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct v8_caller)) == 0;
}

struct frame_memo *frame_memo_new(void)
{
    struct frame_memo *memo = g_new(struct frame_memo, 1);
    *memo = (struct frame_memo){.entries = g_hash_table_new_full(hash_caller, is_same_caller, g_free, NULL),
                                .texts = stack_sample_new()};
    return memo;
}

void frame_memo_free(struct frame_memo *memo)
{
    g_hash_table_unref(memo->entries);
    stack_sample_free(memo->texts);
    g_free(memo);
}

void frame_memo_age(struct frame_memo *memo, uint64_t now_ns)
{
    if (memo->bytes < MOST_BYTES && now_ns < memo->since_ns + LIFETIME_NS)
        return;
    g_hash_table_remove_all(memo->entries);
    g_string_chunk_clear(memo->texts->texts);
    memo->bytes = 0;
    memo->since_ns = now_ns;
}

const struct stack_frame *frame_memo_find(const struct frame_memo *memo, const struct v8_caller *caller,
                                          size_t *count)
{
    const struct entry *entry = g_hash_table_lookup(memo->entries, caller);
    *count = entry ? entry->count : 0;
    return entry ? entry->frames : NULL;
}

static size_t text_bytes(const struct source_location *location)
{
    return (location->function ? strlen(location->function) : 0) +
           (location->file ? strlen(location->file) : 0);
}

void frame_memo_keep(struct frame_memo *memo, const struct v8_caller *caller,
                     const struct stack_frame *frames, size_t count)
{
    struct entry *entry = g_malloc(sizeof *entry + count * sizeof *frames);
    entry->caller = *caller;
    entry->count = count;
    for (size_t i = 0; i < count; i++) {
        g_array_set_size(memo->texts->frames, 0);
        stack_sample_add(memo->texts, &frames[i]);
        entry->frames[i] = *stack_sample_frame(memo->texts, 0);
        memo->bytes += sizeof *frames + text_bytes(&frames[i].at) + text_bytes(&frames[i].generated);
    }
    g_hash_table_add(memo->entries, entry);
}
