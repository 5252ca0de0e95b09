#include "cli/view/export/thinning.h"

#include "cli/base/clock.h"

enum {
    ITEM_BUDGET = 2000000
};

static constexpr uint64_t FINEST_NS = NS_PER_US;
static constexpr uint64_t COARSEST_NS = 50 * NS_PER_MS;

struct thinning thinning_start(const struct export_job *job)
{
    const struct trace_reader *reader = job->reader;
    struct chunk_range range = export_chunks(job);
    uint64_t event_count = 0;
    for (size_t i = range.first; i <= range.last && i < reader->chunk_count; i++)
        event_count += reader->chunks[i].header.event_count;
    if (event_count <= ITEM_BUDGET)
        return (struct thinning){};
    return (struct thinning){.chunk = reader->chunks + range.first,
                             .last_chunk = reader->chunks + range.last,
                             .items_per_event = (double)ITEM_BUDGET / (double)event_count};
}

void thinning_advance(struct thinning *thinning, uint64_t time_ns)
{
    for (; thinning->chunk != thinning->last_chunk && time_ns > thinning->chunk->header.end_ns;
         thinning->chunk++) {
        double allowed = thinning->chunk->header.event_count * thinning->items_per_event;
        double spent = (double)(thinning->item_count - thinning->items_before_chunk);
        uint64_t *resolution_ns = &thinning->resolution_ns;
        if (spent > allowed)
            *resolution_ns = CLAMP(*resolution_ns * 2, FINEST_NS, COARSEST_NS);
        else if (spent < allowed / 2)
            *resolution_ns = *resolution_ns > FINEST_NS ? *resolution_ns / 2 : 0;
        thinning->coarsest_ns = MAX(thinning->coarsest_ns, *resolution_ns);
        thinning->items_before_chunk = thinning->item_count;
    }
}
