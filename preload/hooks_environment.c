/* The start of a JS thread: its main phase, and V8's calls around each garbage collection. */
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/hooks.h"
#include "preload/js/calls.h"
#include "preload/js/start.h"

typedef void gc_callback(void *isolate, unsigned type, unsigned flags, void *data);

void v8_before_gc(void *isolate, gc_callback *callback, void *data, unsigned types)
    FROM_HOST("_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
void v8_after_gc(void *isolate, gc_callback *callback, void *data, unsigned types)
    FROM_HOST("_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");

enum {
    ALL_GC_TYPES = 31
};

static void on_gc_start(void *, unsigned type, unsigned, void *)
{
    emit(EVENT_GC, type & ALL_GC_TYPES, 0, 0);
}

static void on_gc_end(void *, unsigned, unsigned, void *)
{
    emit_end(EVENT_GC);
}

static void watch_gc(void)
{
    void *isolate = v8_isolate_current && v8_before_gc && v8_after_gc ? v8_isolate_current() : NULL;
    if (isolate) {
        v8_before_gc(isolate, on_gc_start, NULL, ALL_GC_TYPES);
        v8_after_gc(isolate, on_gc_end, NULL, ALL_GC_TYPES);
    }
}

HOOK(hook_load_environment)
{
    /* An embedder may load several environments on one thread, and one overload calls another. */
    if (ring_writer.ring_class != RING_HELPER)
        return CALL_ORIGINAL();
    ring_release(&ring_writer);
    ring_writer.ring_class = syscall(SYS_gettid) == getpid() ? RING_MAIN : RING_WORKER;
    watch_gc();
    emit(EVENT_PHASE, PHASE_MAIN, 0, 0);
    if (shim.js_detail)
        js_detail_start();
    word result = CALL_ORIGINAL();
    if (js_thread)
        calls_reset(js_thread);
    return result;
}
