/* Reads a trace in each way that a command does. */
#pragma once

#include "cli/view/timeline.h"
#include "tests/unit/made_up_trace.h"

static inline bool ignore_span(void *, const struct span *)
{
    return true;
}

static inline void read_in_every_way(const uint8_t *bytes, size_t size)
{
    static FILE *nowhere;
    if (!nowhere)
        nowhere = fopen("/dev/null", "w");
    g_autoptr(TraceReader) reader = open_trace_bytes(bytes, size, NULL);
    if (!reader)
        return;
    timeline_write_text(reader, &(struct timeline_options){}, nowhere, NULL);
    timeline_write_json(reader, &(struct span_filter){.shows_internal = true}, nowhere, NULL);
    trace_play(reader,
               &(struct playback_options){.from_ns = reader->end_ns, .consume = ignore_span, .queue_size = 4},
               NULL);
}
