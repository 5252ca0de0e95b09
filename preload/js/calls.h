/* The callbacks that are running on a JS thread, and which of them schedules the next. */
#pragma once

#include "preload/js/naming.h"

/* What is known of a callback when it is scheduled. It travels in the JS heap with the callback, as a BigInt.
 */
struct ticket {
    js_site_id site;
    struct js_run scheduler;
};

static inline js_value ticket_to_js(struct ticket ticket)
{
    return js_bigint(ticket.site | (uint64_t)ticket.scheduler.site << 16 |
                     (uint64_t)ticket.scheduler.serial << 32);
}

static inline struct ticket ticket_from_js(js_value value)
{
    uint64_t bits = js_bigint_bits(value);
    return (struct ticket){(js_site_id)bits, {bits >> 32, (js_site_id)(bits >> 16)}};
}

enum {
    MOST_NESTED_CALLS = 16
};

struct js_thread {
    /* The first stands for the libuv callback or the phase that the others run in. */
    struct js_call running[MOST_NESTED_CALLS];
    uint32_t depth, too_deep, last_serial;
    uint8_t *wants_name; /* shared with hook.js: the innermost callback has not reached the program's code */
    const void *stack_end;
    js_value promise_key;
    struct naming naming;
};

/* NULL without --detail js. */
extern thread_local struct js_thread *js_thread __attribute__((visibility("hidden")));

/* For a site that is being scheduled: by the running callback, or if that is Node's, by the one that led to
 * it. */
struct ticket calls_ticket(struct js_thread *thread, js_site_id site);

void calls_begin(struct js_thread *thread, enum js_kind kind, struct ticket ticket, uint32_t delay_ms);
void calls_end(struct js_thread *thread);
void calls_end_all(struct js_thread *thread);

/* The innermost callback runs this site. Without a scheduler in the ticket it keeps the one it had. */
void calls_name(struct js_thread *thread, struct ticket ticket);

/* Between libuv callbacks: nothing runs, and the next has no name yet. */
void calls_reset(struct js_thread *thread);
