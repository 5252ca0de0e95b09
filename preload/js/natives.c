#include "preload/js/natives.h"

#include <string.h>

#include "preload/js/heap.h"

enum {
    MOST_ARGUMENTS = 3
};

typedef js_value native_function(struct js_thread *thread, const js_value *arguments);

static uint32_t number_of(js_value value)
{
    uint32_t number = 0;
    napi_get_value_uint32(engine.env, value, &number);
    return number;
}

static js_value schedule(struct js_thread *thread, const js_value *arguments)
{
    struct naming *naming = &thread->naming;
    js_site_id site = site_of_function(naming, arguments[0]);
    /* The program may schedule a function that is not its own, as in setTimeout(resolve, 10). */
    struct site *known = &naming->table.sites[site];
    if (!site_is_own(&naming->table, site) && !known->is_scheduled_by_node) {
        js_site_id place = site_on_stack(naming, STACK_SCHEDULER);
        if (site == JS_NO_SITE || site_is_own(&naming->table, place))
            site = site_renamed(naming, place, site, 0);
        else
            known->is_scheduled_by_node = true;
    }
    return ticket_to_js(calls_ticket(thread, site));
}

static js_value reschedule(struct js_thread *thread, const js_value *arguments)
{
    return ticket_to_js(calls_ticket(thread, ticket_from_js(arguments[0]).site));
}

static js_value request(struct js_thread *thread, const js_value *arguments)
{
    js_site_id site = site_of_function(&thread->naming, arguments[0]);
    if (!site_is_own(&thread->naming.table, site))
        return NULL;
    return ticket_to_js(calls_ticket(thread, site));
}

static js_value begin(struct js_thread *thread, const js_value *arguments)
{
    calls_begin(thread, number_of(arguments[0]), ticket_from_js(arguments[1]), number_of(arguments[2]));
    return NULL;
}

static js_value end(struct js_thread *thread, const js_value *)
{
    calls_end(thread);
    return NULL;
}

static js_value unwound(struct js_thread *thread, const js_value *)
{
    calls_end_all(thread);
    return NULL;
}

static js_value runs_request(struct js_thread *thread, const js_value *arguments)
{
    calls_name(thread, ticket_from_js(arguments[0]));
    return NULL;
}

static js_value runs_function(struct js_thread *thread, const js_value *arguments)
{
    calls_name(thread, (struct ticket){.site = site_of_function(&thread->naming, arguments[0])});
    return NULL;
}

static js_value runs_module(struct js_thread *thread, const js_value *arguments)
{
    calls_name(thread, (struct ticket){.site = site_of_module(&thread->naming, arguments[0])});
    return NULL;
}

static js_value captured(struct js_thread *, const js_value *arguments)
{
    return heap_captured_objects(arguments[0]);
}

static js_value dispatch(napi_env env, napi_arguments call)
{
    js_value arguments[MOST_ARGUMENTS];
    size_t count = MOST_ARGUMENTS;
    void *function;
    if (!js_thread || napi_get_cb_info(env, call, &count, arguments, NULL, &function) != NAPI_OK)
        return NULL;
    return ((native_function *)function)(js_thread, arguments);
}

js_value natives_create(struct js_thread *thread)
{
    static const struct {
        const char *name;
        native_function *function;
    } functions[] = {
        {"schedule", schedule},
        {"reschedule", reschedule},
        {"request", request},
        {"begin", begin},
        {"end", end},
        {"unwound", unwound},
        {"runsRequest", runs_request},
        {"runsFunction", runs_function},
        {"runsModule", runs_module},
        {"captured", captured},
    };
    js_value natives, value;
    if (napi_create_object(engine.env, &natives) ||
        napi_create_arraybuffer(engine.env, 1, (void **)&thread->wants_name, &value) ||
        napi_set_named_property(engine.env, natives, "wantsName", v8_keep_forever(engine.isolate, value)))
        return NULL;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        const char *name = functions[i].name;
        if (napi_create_function(engine.env, name, strlen(name), dispatch, (void *)functions[i].function,
                                 &value) ||
            napi_set_named_property(engine.env, natives, name, value))
            return NULL;
    }
    return natives;
}
