#include "cli/record/snapshot.h"

#include "cli/base/clock.h"
#include "cli/record/arena_copy.h"
#include "cli/record/arena_history.h"
#include "cli/record/event_list.h"
#include "cli/target/process.h"
#include "cli/trace/chunker.h"
#include "cli/trace/header.h"

enum {
    MOST_TRIES = 5
};

struct past {
    struct arena_copy *copy;
    struct tick_clock clock;
    struct ring_origin origin;
    struct arena_history *history;
    struct heartbeat last_seen;
};

struct writer {
    struct recorder_part part;
    struct snapshot *snapshot;
    struct output_file *file;
    struct chunker *chunker;
    uint64_t last_ns;
    GError *error;
};

static struct heartbeat this_moment(void)
{
    struct tick_clock clock;
    tick_clock_start(&clock);
    return (struct heartbeat){clock.anchor, (int64_t)clock_ns(CLOCK_REALTIME)};
}

static void forget_past(struct past *past)
{
    g_clear_pointer(&past->history, arena_history_free);
    g_clear_pointer(&past->copy, arena_copy_free);
}

static void recall_past(struct past *past, const struct snapshot *snapshot, const struct arena_map *map)
{
    /* Taken before the copy, so that every ring is whole up to it. */
    past->last_seen = snapshot->subject == SUBJECT_PROCESS ? this_moment() : arena_last_beat(map->arena);
    past->copy = arena_copy_new(map, snapshot->subject == SUBJECT_DEAD_FILE);
    const struct arena *arena = past->copy->map.arena;
    g_array_append_val(past->copy->readings, past->last_seen.time);
    tick_clock_from_readings(&past->clock, past->copy->readings);
    past->origin =
        (struct ring_origin){.pid = snapshot->subject == SUBJECT_PROCESS ? snapshot->pid : arena->pid,
                             .clock = arena->flags & ARENA_USES_TSC ? &past->clock : NULL,
                             .inner_pid = arena->pid,
                             .is_past = true};
    past->history = arena_history_new(&past->copy->map, &past->origin, UINT32_MAX);
}

/* A collector that is kept off the CPU may find that a hot ring has lapped since it looked at the clock. */
static bool was_overtaken(const struct past *past, const struct snapshot *snapshot)
{
    return snapshot->subject != SUBJECT_DEAD_FILE &&
           (past->copy->lacks_a_ring || past->history->whole_since_ns >= past->last_seen.time.ns);
}

static void write_bytes(struct writer *writer, const void *bytes, size_t size)
{
    if (!writer->error && output_file_write(writer->file, bytes, size, &writer->error))
        writer->snapshot->size += size;
}

static void on_chunk(void *context, const struct chunk_header *header, const GByteArray *bytes)
{
    struct writer *writer = context;
    writer->snapshot->event_count += header->event_count;
    write_bytes(writer, bytes->data, bytes->len);
}

static void on_event(struct recorder_part *part, const struct event *event)
{
    struct writer *writer = (struct writer *)part;
    writer->last_ns = event->time_ns;
    chunker_add(writer->chunker, event);
}

static void add_about_process(GArray *events, const struct past *past, struct event event)
{
    event.pid = event.tid = past->origin.pid;
    event_list_add(events, &event);
}

static void add_note(GArray *events, const struct past *past, uint64_t time_ns, const char *text)
{
    add_about_process(
        events, past,
        (struct event){.time_ns = time_ns, .type = EVENT_NOTE, .data = text, .size = strlen(text)});
}

static GArray *opening_events(const struct past *past, const struct snapshot *snapshot)
{
    const struct arena *arena = past->copy->map.arena;
    const struct arena_history *history = past->history;
    GArray *events = event_list_new();
    struct process_info info = arena_process_info(arena);
    if (snapshot->subject == SUBJECT_PROCESS)
        process_identify(snapshot->pid, &info);
    g_autoptr(GString) fields = process_info_encode(&info);
    add_about_process(events, past,
                      (struct event){.time_ns = MIN(arena->start.ns, history->start_ns),
                                     .type = EVENT_PROCESS,
                                     .data = fields->str,
                                     .size = fields->len});
    /* Those of a running process are among what was observed. */
    g_auto(GStrv) problems = snapshot->subject == SUBJECT_PROCESS ? NULL : arena_problems(arena);
    for (char **problem = problems; problem && *problem; problem++)
        add_note(events, past, history->start_ns, *problem);
    if (history->has_excerpts)
        add_note(events, past, history->start_ns,
                 "of the older past only the stalls were kept; what lay between them counts as lost");
    if (arena->homeless_events)
        add_about_process(events, past,
                          (struct event){.time_ns = history->start_ns,
                                         .type = EVENT_LOSS,
                                         .kind = LOSS_ELSEWHERE,
                                         .count = arena->homeless_events});
    return events;
}

static GArray *closing_events(const struct past *past, uint64_t end_ns)
{
    const struct arena *arena = past->copy->map.arena;
    GArray *events = event_list_new();
    g_autofree char *text = arena->flags & ARENA_HAS_EXITED
                                ? g_strdup_printf("the process exited with status %d", arena->exit_status)
                                : g_strdup("the process was last seen alive here: it crashed or was killed");
    add_note(events, past, end_ns, text);
    add_about_process(events, past, (struct event){.time_ns = end_ns, .type = EVENT_PROCESS_END});
    return events;
}

static void write_header(struct writer *writer, const struct past *past)
{
    struct trace_header header = trace_header_make(past->history->start_ns, writer->snapshot->threshold_ms);
    header.start_unix_ns =
        (int64_t)((uint64_t)past->last_seen.unix_ns + header.start_ns - past->last_seen.time.ns);
    header.checksum = HEADER_CHECKSUM(&header);
    write_bytes(writer, &header, sizeof header);
}

static struct event_stream stream_of(const GArray *events)
{
    struct event *first = events ? (struct event *)events->data : NULL;
    return (struct event_stream){first, first ? first + events->len : NULL, NULL};
}

static bool write_past(const struct past *past, struct snapshot *snapshot, struct output_file *file,
                       GError **error)
{
    g_autoptr(Recorder) recorder = recorder_new();
    struct writer writer = {.part.event = on_event, .snapshot = snapshot, .file = file};
    writer.chunker = chunker_new(&(struct chunker_options){
        .model = recorder_model(recorder), .consume = on_chunk, .context = &writer});
    recorder_add(recorder, &writer.part);
    write_header(&writer, past);

    bool is_dead = snapshot->subject == SUBJECT_DEAD_FILE;
    g_autoptr(GArray) opening = opening_events(past, snapshot);
    struct event_stream first = stream_of(opening), observed = stream_of(snapshot->observed);
    recorder_merge(recorder, &first);
    recorder_merge(recorder, &observed);
    arena_history_merge(past->history, recorder);
    recorder_drain(recorder, is_dead ? INT64_MAX : MIN(past->last_seen.time.ns, INT64_MAX));

    uint64_t end_ns = MAX(writer.last_ns, MIN(past->last_seen.time.ns, INT64_MAX));
    if (is_dead) {
        g_autoptr(GArray) closing = closing_events(past, end_ns);
        struct event_stream last = stream_of(closing);
        recorder_merge(recorder, &last);
        recorder_drain(recorder, end_ns);
    }
    bool was_killed = is_dead && !(past->copy->map.arena->flags & ARENA_HAS_EXITED);
    chunker_cut(writer.chunker, end_ns, was_killed ? ENDING_TARGET_KILLED : ENDING_COMPLETE);
    chunker_free(writer.chunker);
    g_clear_pointer(&recorder, recorder_free);

    snapshot->length_ns = end_ns - MIN(end_ns, past->history->start_ns);
    snapshot->whole_ns = MIN(snapshot->length_ns, end_ns - MIN(end_ns, past->history->whole_since_ns));
    if (writer.error)
        g_propagate_error(error, writer.error);
    return !writer.error;
}

bool snapshot_write(struct snapshot *snapshot, const struct arena_map *map, struct output_file *file,
                    GError **error)
{
    struct past past = {};
    for (int tries = 0; !tries || (tries < MOST_TRIES && was_overtaken(&past, snapshot)); tries++) {
        forget_past(&past);
        recall_past(&past, snapshot, map);
    }
    bool is_written = past.history->start_ns <= INT64_MAX
                          ? write_past(&past, snapshot, file, error)
                          : fail_with(error, "the arena holds no events of an event loop");
    forget_past(&past);
    return is_written;
}

bool snapshot_write_from_file(struct snapshot *snapshot, int fd, const char *name, struct output_file *file,
                              GError **error)
{
    snapshot->subject = arena_file_is_held(fd) ? SUBJECT_LIVE_FILE : SUBJECT_DEAD_FILE;
    g_autoptr(ArenaMap) map = arena_map_open(fd, error);
    if (map && snapshot_write(snapshot, map, file, error))
        return true;
    g_prefix_error(error, "%s: ", name);
    return false;
}
