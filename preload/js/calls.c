#include "preload/js/calls.h"

#include "preload/ring.h"

thread_local struct js_thread *js_thread;

static struct js_call *innermost(struct js_thread *thread)
{
    return &thread->running[thread->depth];
}

static void tell_hook(struct js_thread *thread)
{
    *thread->wants_name = !site_is_own(&thread->naming.table, innermost(thread)->run.site);
}

/* Node reaches some of the program's functions, such as a stream's read(), by no way that hook.js watches. */
static void name_from_stack(struct js_thread *thread, js_site_id scheduled)
{
    enum {
        PATIENCE = 64
    };
    /* A look costs a microsecond, so it is taken seldom where Node keeps scheduling its own work. */
    uint16_t *misses = &thread->naming.table.sites[scheduled].times_without_own_frame;
    if (!site_is_own(&thread->naming.table, scheduled) && ++*misses > PATIENCE && *misses % PATIENCE)
        return;
    calls_name(thread, (struct ticket){.site = site_on_stack(&thread->naming, STACK_OUTERMOST_OWN)});
    if (!*thread->wants_name)
        *misses = 0;
}

struct ticket calls_ticket(struct js_thread *thread, js_site_id site)
{
    if (*thread->wants_name)
        name_from_stack(thread, site);
    return (struct ticket){site, *thread->wants_name ? innermost(thread)->scheduler : innermost(thread)->run};
}

void calls_begin(struct js_thread *thread, enum js_kind kind, struct ticket ticket, uint32_t delay_ms)
{
    if (thread->depth + 1 == MOST_NESTED_CALLS) {
        thread->too_deep++;
        return;
    }
    struct js_call call = {{++thread->last_serial, ticket.site}, ticket.scheduler};
    thread->running[++thread->depth] = call;
    tell_hook(thread);
    site_table_emit(&thread->naming.table, EVENT_JS_CALL, kind, call, &delay_ms,
                    delay_ms ? sizeof delay_ms : 0);
}

void calls_end(struct js_thread *thread)
{
    if (thread->too_deep) {
        thread->too_deep--;
    } else if (thread->depth) {
        emit_end(EVENT_JS_CALL);
        thread->depth--;
        tell_hook(thread);
    }
}

void calls_end_all(struct js_thread *thread)
{
    while (thread->depth)
        calls_end(thread);
    tell_hook(thread);
}

void calls_reset(struct js_thread *thread)
{
    thread->running[0] = (struct js_call){};
    calls_end_all(thread);
}

void calls_name(struct js_thread *thread, struct ticket ticket)
{
    if (!site_is_own(&thread->naming.table, ticket.site))
        return;
    struct js_call *call = innermost(thread);
    if (!call->run.serial)
        call->run.serial = ++thread->last_serial;
    call->run.site = ticket.site;
    if (ticket.scheduler.site != JS_NO_SITE)
        call->scheduler = ticket.scheduler;
    tell_hook(thread);
    site_table_emit(&thread->naming.table, EVENT_JS_RUNS, 0, *call, NULL, 0);
}
