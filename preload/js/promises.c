/*
 * Each then() and await makes a promise, which V8 hands back when the reaction runs. In between it holds,
 * under a private symbol, a ticket; or a fork, while it is not yet known which of two handlers will run.
 */
#include "preload/js/promises.h"

#include "preload/js/heap.h"

enum fork_part {
    FORK_PARENT,
    FORK_IF_FULFILLED,
    FORK_IF_REJECTED,
    FORK_SIZE
};

static js_site_id site_of_handler(struct naming *naming, js_site_id place, js_value handler)
{
    /* With no handler the result only passes through. */
    if (!handler)
        return site_renamed(naming, place, JS_NO_SITE, JS_SITE_INTERNAL);
    js_site_id site = site_of_function(naming, handler);
    bool registered_by_node = !site_is_own(&naming->table, place);
    return registered_by_node && site != JS_NO_SITE ? site : site_renamed(naming, place, site, 0);
}

static js_value describe_reaction(struct js_thread *thread, js_value parent)
{
    struct naming *naming = &thread->naming;
    js_site_id place = site_on_stack(naming, STACK_INNERMOST);
    struct promise_method_call call;
    if (!heap_find_promise_method(parent, thread->stack_end, &call))
        return ticket_to_js(calls_ticket(thread, place));

    enum v8_promise_state state = v8_promise_state(parent);
    js_value handler = state == V8_REJECTED ? call.on_rejected : call.on_fulfilled;
    struct ticket ticket = calls_ticket(thread, site_of_handler(naming, place, handler));
    if (state != V8_PENDING)
        return ticket_to_js(ticket);
    struct ticket other = {site_of_handler(naming, place, call.on_rejected), ticket.scheduler};
    return v8_new_array(engine.isolate,
                        (js_value[FORK_SIZE]){parent, ticket_to_js(ticket), ticket_to_js(other)}, FORK_SIZE);
}

/* The ticket is good once: V8 comes again with the same promise if the handler returns a thenable. */
static struct ticket take_ticket(struct js_thread *thread, js_value promise)
{
    js_value context = v8_current_context(engine.isolate);
    js_value held = v8_get_private(promise, context, thread->promise_key);
    if (!held)
        return (struct ticket){};
    if (v8_is_object(held)) {
        js_value parent = v8_element(held, context, FORK_PARENT);
        bool rejected = parent && v8_promise_state(parent) == V8_REJECTED;
        held = v8_element(held, context, rejected ? FORK_IF_REJECTED : FORK_IF_FULFILLED);
    }
    struct ticket ticket = ticket_from_js(held);
    if (ticket.site != JS_NO_SITE)
        v8_set_private(promise, context, thread->promise_key,
                       ticket_to_js((struct ticket){.scheduler = ticket.scheduler}));
    return ticket;
}

static void on_promise(enum v8_promise_step step, js_value promise, js_value parent)
{
    struct js_thread *thread = js_thread;
    if (!thread)
        return;
    if (step == V8_PROMISE_BEFORE) {
        calls_begin(thread, JS_PROMISE, take_ticket(thread, promise), 0);
    } else if (step == V8_PROMISE_AFTER) {
        calls_end(thread);
    } else if (step == V8_PROMISE_MADE && v8_is_object(parent)) {
        js_value reaction = describe_reaction(thread, parent);
        if (reaction)
            v8_set_private(promise, v8_current_context(engine.isolate), thread->promise_key, reaction);
    }
}

void promises_watch(struct js_thread *thread)
{
    thread->promise_key = v8_keep_forever(engine.isolate, v8_new_private(engine.isolate, NULL));
    v8_set_promise_hook(engine.isolate, on_promise);
}
