/* The layout of a trace file; docs/trace-format.md describes it. Numbers are little-endian. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "preload/checksum.h"

#define TRACE_MAGIC "UVTRACE\n"
#define TRACE_DEFAULT_PATH "uvtrace.uvt"

enum {
    TRACE_VERSION = 1,
    CHUNK_MAGIC = 0x4b4e4843,    /* "CHNK" */
    CHUNK_MAX_BYTES = 256 << 20, /* of one section, packed or not */
};

struct trace_header {
    [[gnu::nonstring]] char magic[8];
    uint32_t version;
    uint32_t threshold_ms; /* what counted as a stall while recording */
    uint64_t start_ns;     /* CLOCK_MONOTONIC at the first event of a loop; the zero of every view */
    int64_t start_unix_ns; /* the same moment by the wall clock */
    uint32_t unused;
    uint32_t checksum;
};

enum trace_ending {
    ENDING_NONE, /* more should follow: if nothing does, the collector died or could not write */
    ENDING_COMPLETE,
    ENDING_DURATION,
    ENDING_INTERRUPTED,
    ENDING_SIZE_LIMIT,
    ENDING_TARGET_KILLED,
};

/* Each is one zstd frame, or is absent. */
enum chunk_section {
    SECTION_CARRY, /* events that recreate what was open when the chunk began */
    SECTION_EVENTS,
    SECTION_SUMMARY, /* lets a report skip the events; never the only record of anything */
    SECTION_COUNT,
};

struct chunk_header {
    uint32_t magic;
    uint32_t ending; /* enum trace_ending; set in the last chunk */
    uint64_t start_ns, end_ns;
    uint64_t lost_events;
    uint32_t event_count;
    uint32_t sizes[SECTION_COUNT];
    uint32_t unused;
    uint32_t checksum;
};

#define HEADER_CHECKSUM(header) checksum(header, sizeof *(header) - sizeof(uint32_t))

static inline uint64_t chunk_size(const struct chunk_header *header)
{
    uint64_t size = sizeof *header;
    for (int section = 0; section < SECTION_COUNT; section++)
        size += header->sizes[section];
    return size;
}
