/*
 * The resolver. It starts from exported functions and knows the rest by what they do, never by a local
 * symbol or a version, so a stripped build gives the same sites as its original.
 */
#include "cli/target/node_build.h"
#include "preload/uv_layout.h"

enum {
    MOST_FUNCTIONS = 2000,
    READ_BUFFER_HINT = 65536
};

#define FOR_INSTRUCTIONS(at, function)                                                                       \
    for (const struct instruction *at = (function)->instructions;                                            \
         at < (function)->instructions + (function)->count; at++)

struct resolver {
    struct node_build *build;
    enum image_id image;
    struct code *code;
};

static const struct function *exported(const struct resolver *resolver, const char *name)
{
    uint64_t address = elf_image_export(code_image(resolver->code), name);
    return address ? code_function(resolver->code, address) : NULL;
}

static bool leaves(const struct function *function, const struct instruction *at)
{
    return at->target && (at->target < function->range.start || at->target >= function->range.end);
}

static bool calls_import(const struct instruction *at, const char *name)
{
    return at->import && strcmp(at->import, name) == 0;
}

/* The function in this image that an instruction calls or jumps out to. */
static const struct function *callee_of(const struct resolver *resolver, const struct function *function,
                                        const struct instruction *at)
{
    if (at->import)
        return g_str_has_prefix(at->import, "uv_") ? exported(resolver, at->import) : NULL;
    return leaves(function, at) ? code_function(resolver->code, at->target) : NULL;
}

static const struct function *address_taken_by(const struct resolver *resolver, const struct instruction *at)
{
    struct address_range range;
    bool is_function = at->reference &&
                       elf_image_function_at(code_image(resolver->code), at->reference, &range) &&
                       range.start == at->reference;
    return is_function ? code_function(resolver->code, at->reference) : NULL;
}

/* Such a callee may change every scratch register, whatever its caller's compiler knew about it. */
static bool calls_unknown_code(const struct function *function)
{
    FOR_INSTRUCTIONS (at, function)
        if (at->flow == FLOW_CALL && (at->is_indirect || at->import))
            return true;
    return false;
}

static void add_site(const struct resolver *resolver, enum site_role role, const struct function *function,
                     const struct instruction *at)
{
    if (!function)
        return;
    /* Cold parts jump back into their function; a patch must know where. */
    FOR_INSTRUCTIONS (other, function)
        if (other->flow != FLOW_CALL && !other->import && leaves(function, other))
            code_function(resolver->code, other->target);
    struct site site = {role, resolver->image, function, at ? at - function->instructions : 0};
    g_array_append_val(resolver->build->sites, site);
}

static struct call_facts facts_at(const struct resolver *resolver, const struct function *function,
                                  const struct instruction *at)
{
    return code_call_facts(resolver->code, function, at - function->instructions);
}

static bool is_epoll_wait(const struct instruction *at)
{
    return calls_import(at, "epoll_pwait") || calls_import(at, "epoll_wait");
}

/* Which phase function this is, or SITE_ROLE_COUNT. */
static enum site_role phase_run_by(const struct resolver *resolver, const struct function *function)
{
    bool runs_handles = false;
    FOR_INSTRUCTIONS (at, function) {
        if (is_epoll_wait(at))
            return SITE_POLL;
        runs_handles |= at->is_indirect && facts_at(resolver, function, at).field == HANDLE_OWN_CB;
    }
    return !runs_handles                                          ? SITE_ROLE_COUNT
           : function_uses_offset(function, LOOP_TIMER_HEAP)      ? SITE_TIMERS
           : function_uses_offset(function, LOOP_IDLE_HANDLES)    ? SITE_IDLE
           : function_uses_offset(function, LOOP_PREPARE_HANDLES) ? SITE_PREPARE
           : function_uses_offset(function, LOOP_CHECK_HANDLES)   ? SITE_CHECK
                                                                  : SITE_ROLE_COUNT;
}

static void find_phases(const struct resolver *resolver, const struct function *run,
                        GHashTable *watcher_runners)
{
    add_site(resolver, SITE_RUN, run, NULL);
    FOR_INSTRUCTIONS (at, run) {
        const struct function *callee = at->flow == FLOW_CALL ? callee_of(resolver, run, at) : NULL;
        enum site_role role =
            callee && calls_unknown_code(callee) ? phase_run_by(resolver, callee) : SITE_ROLE_COUNT;
        if (role != SITE_ROLE_COUNT)
            add_site(resolver, role, run, at);
        if (role == SITE_IDLE || role == SITE_PREPARE || role == SITE_CHECK)
            g_hash_table_add(watcher_runners, (void *)callee);
    }
}

static const struct instruction *find_call(const struct resolver *resolver, const struct function *caller,
                                           const struct function *callee)
{
    FOR_INSTRUCTIONS (at, caller)
        if (!at->import && callee_of(resolver, caller, at) == callee)
            return at;
    return NULL;
}

/* uv__work_submit: what uv_random and uv_fs_stat both call with two functions as the last arguments. */
static const struct function *find_submit(const struct resolver *resolver)
{
    const struct function *random = exported(resolver, "uv_random"), *stat = exported(resolver, "uv_fs_stat");
    if (!random || !stat)
        return NULL;
    FOR_INSTRUCTIONS (at, random) {
        const struct function *callee = at->import ? NULL : callee_of(resolver, random, at);
        if (callee && find_call(resolver, stat, callee) && facts_at(resolver, random, at).constants[4])
            return callee;
    }
    return NULL;
}

static void find_pool(const struct resolver *resolver, const struct function *submit)
{
    static const char *const starters[WORK_FAMILY_COUNT] = {
        [WORK_FS] = "uv_fs_stat", [WORK_LOOKUP] = "uv_getaddrinfo", [WORK_REVERSE] = "uv_getnameinfo"};
    add_site(resolver, SITE_WORK_SUBMIT, submit, NULL);
    for (int family = 0; family < WORK_FAMILY_COUNT; family++) {
        const struct function *starter = exported(resolver, starters[family]);
        const struct instruction *call = starter ? find_call(resolver, starter, submit) : NULL;
        if (call)
            resolver->build->landmarks.work_done[family] = facts_at(resolver, starter, call).constants[4];
    }
    const struct function *queue_work = exported(resolver, "uv_queue_work");
    if (queue_work && !find_call(resolver, queue_work, submit))
        add_site(resolver, SITE_QUEUE_WORK, queue_work, NULL);
}

static enum site_role role_of_field(struct call_facts call, bool runs_watchers)
{
    /* alloc_cb shares offsets with two real callbacks, and is known by the size that it is offered. */
    if (!call.is_through_field || call.constants[1] == READ_BUFFER_HINT)
        return SITE_ROLE_COUNT;
    switch (call.field) {
    case WORK_RUN:
        return SITE_WORK_RUN;
    case WORK_DONE:
        return SITE_WORK_DONE;
    case HANDLE_CLOSE_CB:
        return SITE_CLOSE_CALLBACK;
    case WRITE_CB:
        return SITE_WRITE_CALLBACK;
    case SHUTDOWN_CB:
        return SITE_SHUTDOWN_CALLBACK;
    case FS_CB:
        return SITE_URING_CALLBACK;
    case HANDLE_OWN_CB:
        return runs_watchers ? SITE_WATCHER_CALLBACK : SITE_HANDLE_CALLBACK;
    case FS_EVENT_CB:
        return SITE_FS_WATCH_CALLBACK;
    case STREAM_READ_CB:
        return SITE_READ_CALLBACK;
    case UDP_RECV_CB:
        return SITE_UDP_READ_CALLBACK;
    case STREAM_CONNECTION_CB:
        return SITE_ACCEPT_CALLBACK;
    default:
        return SITE_ROLE_COUNT;
    }
}

static void find_calls_out(const struct resolver *resolver, const struct function *function,
                           bool runs_watchers)
{
    FOR_INSTRUCTIONS (at, function) {
        enum site_role role = at->is_indirect ? role_of_field(facts_at(resolver, function, at), runs_watchers)
                              : is_epoll_wait(at)          ? SITE_EPOLL_WAIT
                              : calls_import(at, "write")  ? SITE_WRITE
                              : calls_import(at, "writev") ? SITE_WRITEV
                              : calls_import(at, "dup3")   ? SITE_DUP
                                                           : SITE_ROLE_COUNT;
        if (role != SITE_ROLE_COUNT)
            add_site(resolver, role, function, at);
    }
}

static void reach(GPtrArray *reached, GHashTable *seen, const struct function *function)
{
    if (function && reached->len < MOST_FUNCTIONS && g_hash_table_add(seen, (void *)function))
        g_ptr_array_add(reached, (void *)function);
}

static void find_uv_sites(const struct resolver *resolver)
{
    /* Whatever runs a callback is called from one of these, or has its address taken in one. */
    static const char *const roots[] = {
        "uv_run",   "uv_loop_init", "uv_tcp_init_ex", "uv_listen",         "uv_udp_init_ex", "uv_poll_init",
        "uv_spawn", "uv_tty_init",  "uv_try_write",   "uv_fs_event_start", "uv_fs_write"};
    g_autoptr(GHashTable) watcher_runners = g_hash_table_new(NULL, NULL);
    const struct function *run = exported(resolver, "uv_run"), *submit = find_submit(resolver);
    if (run)
        find_phases(resolver, run, watcher_runners);
    if (submit)
        find_pool(resolver, submit);
    add_site(resolver, SITE_LOOP_CLOSE, exported(resolver, "uv_loop_close"), NULL);

    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    /* A request's own callback runs inside SITE_WORK_DONE, and must not count twice. */
    for (int family = 0; family < WORK_FAMILY_COUNT; family++)
        g_hash_table_add(seen,
                         (void *)code_function(resolver->code, resolver->build->landmarks.work_done[family]));
    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++)
        reach(reached, seen, exported(resolver, roots[i]));
    for (guint i = 0; i < reached->len; i++) {
        const struct function *function = reached->pdata[i];
        find_calls_out(resolver, function, g_hash_table_contains(watcher_runners, function));
        FOR_INSTRUCTIONS (at, function) {
            reach(reached, seen, callee_of(resolver, function, at));
            reach(reached, seen, address_taken_by(resolver, at));
        }
    }
}

static const struct instruction *next_call_to(const struct resolver *resolver,
                                              const struct function *function,
                                              const struct instruction *after, const char *name)
{
    uint64_t address = elf_image_export(code_image(resolver->code), name);
    FOR_INSTRUCTIONS (at, function)
        if ((!after || at > after) && at->flow == FLOW_CALL &&
            (calls_import(at, name) || (address && at->target == address)))
            return at;
    return NULL;
}

static void add_calls_to(const struct resolver *resolver, enum site_role role,
                         const struct function *function, const char *name)
{
    for (const struct instruction *at = NULL; function && (at = next_call_to(resolver, function, at, name));)
        add_site(resolver, role, function, at);
}

/* MicrotaskQueue::PerformCheckpoint is the virtual call that follows Context::GetMicrotaskQueue. */
static void find_checkpoints(const struct resolver *resolver, const struct function *close)
{
    for (const struct instruction *get = NULL;
         close && (get = next_call_to(resolver, close, get, "_ZN2v87Context17GetMicrotaskQueueEv"));) {
        const struct instruction *at = get + 1, *end = close->instructions + close->count;
        while (at < end && at->flow == FLOW_NEXT)
            at++;
        if (at < end && at->flow == FLOW_CALL && at->is_indirect)
            add_site(resolver, SITE_DRAIN_MICROTASKS, close, at);
    }
}

/* A MessagePort's constructor gives uv_async_init the function that delivers its messages. */
static uint64_t find_on_message(const struct resolver *resolver)
{
    const struct function *constructor = exported(
        resolver,
        "_ZN4node6worker11MessagePortC1EPNS_11EnvironmentEN2v85LocalINS4_7ContextEEENS5_INS4_6ObjectEEE");
    const struct instruction *call =
        constructor ? next_call_to(resolver, constructor, NULL, "uv_async_init") : NULL;
    return call ? facts_at(resolver, constructor, call).constants[2] : 0;
}

static void find_node_sites(const struct resolver *resolver)
{
    const struct elf_image *image = code_image(resolver->code);
    struct elf_symbol symbol;
    for (size_t cursor = 0;
         elf_image_next_symbol(image, SYMBOLS_EXPORTED,
                               "_ZN4node15LoadEnvironmentEPNS_11EnvironmentESt8function", &cursor, &symbol);)
        add_site(resolver, SITE_LOAD_ENVIRONMENT, code_function(resolver->code, symbol.address), NULL);
    add_calls_to(resolver, SITE_MESSAGE,
                 exported(resolver, "_ZN4node6worker11MessagePort9OnMessageENS1_21MessageProcessingModeE"),
                 "_ZN4node9AsyncWrap12MakeCallbackEN2v85LocalINS1_8FunctionEEEiPNS2_INS1_5ValueEEE");
    add_calls_to(
        resolver, SITE_IMMEDIATES, exported(resolver, "_ZN4node11Environment14CheckImmediateEP10uv_check_s"),
        "_ZN4node12MakeCallbackEPN2v87IsolateENS0_5LocalINS0_6ObjectEEENS3_INS0_8FunctionEEEiPNS3_INS0_"
        "5ValueEEENS_13async_contextE");
    const struct function *close = exported(resolver, "_ZN4node21InternalCallbackScope5CloseEv");
    add_calls_to(resolver, SITE_DRAIN_TICKS, close,
                 "_ZN2v88Function4CallENS_5LocalINS_7ContextEEENS1_INS_5ValueEEEiPS5_");
    find_checkpoints(resolver, close);

    struct landmarks *marks = &resolver->build->landmarks;
    marks->node_start = elf_image_extent(image).start;
    marks->node_end = elf_image_extent(image).end;
    marks->run_timers = elf_image_export(image, "_ZN4node11Environment9RunTimersEP10uv_timer_s");
    marks->on_message = find_on_message(resolver);
}

/* Asked for a minor collection, V8's function for tests goes straight to the one that runs them all. */
static void find_gc(const struct resolver *resolver)
{
    const struct function *request =
        exported(resolver, "_ZN2v87Isolate34RequestGarbageCollectionForTestingENS0_21GarbageCollectionTypeE");
    if (!request)
        return;
    FOR_INSTRUCTIONS (at, request) {
        if (at->flow != FLOW_JUMP || !(at->import || leaves(request, at)))
            continue;
        uint64_t space = facts_at(resolver, request, at).constants[1];
        if (space) {
            resolver->build->young_space = space;
            add_site(resolver, SITE_GC,
                     at->import ? exported(resolver, at->import) : callee_of(resolver, request, at), NULL);
            return;
        }
    }
}

static bool comes_after(const struct function *function, const struct instruction *at,
                        const struct instruction *earlier)
{
    while (at != earlier && at->came_from >= 0)
        at = &function->instructions[at->came_from];
    return at == earlier;
}

/* Node runs each native immediate under a TryCatch, as the method that follows the two destructors. */
static void find_guarded_calls(const struct resolver *resolver, const struct function *function)
{
    static const char try_catch[] = "_ZN2v88TryCatchC2EPNS_7IsolateE";
    FOR_INSTRUCTIONS (at, function) {
        struct call_facts call = at->is_indirect ? facts_at(resolver, function, at) : (struct call_facts){};
        if (!call.is_virtual || call.field != 2 * sizeof(uint64_t))
            continue;
        const struct instruction *guard = NULL;
        while ((guard = next_call_to(resolver, function, guard, try_catch)) &&
               !comes_after(function, at, guard)) {
        }
        if (guard)
            add_site(resolver, SITE_NATIVE_IMMEDIATE, function, at);
    }
}

static void find_native_immediates(const struct resolver *resolver)
{
    const struct function *run = exported(resolver, "_ZN4node11Environment27RunAndClearNativeImmediatesEb");
    if (!run)
        return;
    const GArray *sites = resolver->build->sites;
    guint known = sites->len;
    find_guarded_calls(resolver, run);
    /* Where the loop over them was not inlined. */
    FOR_INSTRUCTIONS (at, run) {
        const struct function *callee = sites->len == known ? callee_of(resolver, run, at) : NULL;
        if (callee)
            find_guarded_calls(resolver, callee);
    }
}

void node_build_find_probe_sites(struct node_build *build)
{
    find_gc(&(struct resolver){build, IMAGE_NODE, build->code[IMAGE_NODE]});
}

void node_build_find_sites(struct node_build *build)
{
    if (!build->code[IMAGE_NODE] || !build->code[IMAGE_UV])
        return;
    find_uv_sites(&(struct resolver){build, IMAGE_UV, build->code[IMAGE_UV]});
    const struct resolver in_node = {build, IMAGE_NODE, build->code[IMAGE_NODE]};
    find_node_sites(&in_node);
    find_native_immediates(&in_node);
}
