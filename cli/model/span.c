#include "cli/model/span.h"

#include <glib.h>

#define NAME_IN(names, index, otherwise)                                                                     \
    ((size_t)(index) < G_N_ELEMENTS(names) && (names)[index] ? (names)[index] : (otherwise))

const char *span_type_name(enum span_type type)
{
    static const char *const names[SPAN_TYPE_COUNT] = {
        [SPAN_PHASE] = "phase",
        [SPAN_WAIT] = "wait",
        [SPAN_CALLBACK] = "callback",
        [SPAN_DRAIN] = "drain",
        [SPAN_GC] = "gc",
        [SPAN_JS_CALL] = "callback",
        [SPAN_NESTED_LOOP] = "nested-loop",
        [SPAN_WORK] = "work",
        [SPAN_OUTPUT] = "output",
        [SPAN_LOSS] = "loss",
        [SPAN_NOTE] = "note",
        [SPAN_PROCESS] = "process",
        [SPAN_LEVEL] = "level",
    };
    return names[type];
}

const char *phase_name(enum phase phase)
{
    static const char *const names[] = {
        [PHASE_MAIN] = "main",   [PHASE_TIMERS] = "timers",   [PHASE_PENDING] = "pending",
        [PHASE_IDLE] = "idle",   [PHASE_PREPARE] = "prepare", [PHASE_POLL] = "poll",
        [PHASE_CHECK] = "check", [PHASE_CLOSE] = "close",     [PHASE_EXIT] = "exit",
    };
    return NAME_IN(names, phase, NULL);
}

const char *callback_kind_name(uint8_t kind)
{
    static const char *const names[] = {
        [CALLBACK_TIMER_BATCH] = "timer-batch",
        [CALLBACK_IMMEDIATE_BATCH] = "immediate-batch",
        [CALLBACK_NATIVE_TIMER] = "native-timer",
        [CALLBACK_NATIVE_IMMEDIATE] = "native-immediate",
        [CALLBACK_TCP_READ] = "tcp-read",
        [CALLBACK_PIPE_READ] = "pipe-read",
        [CALLBACK_TTY_READ] = "tty-read",
        [CALLBACK_UDP_READ] = "udp-read",
        [CALLBACK_ACCEPT] = "accept",
        [CALLBACK_CONNECT] = "connect",
        [CALLBACK_WRITE_DONE] = "write-done",
        [CALLBACK_SHUTDOWN] = "shutdown",
        [CALLBACK_UDP_SEND] = "udp-send",
        [CALLBACK_CLOSE] = "close",
        [CALLBACK_SIGNAL] = "signal",
        [CALLBACK_CHILD_EXIT] = "child-exit",
        [CALLBACK_MESSAGE] = "message",
        [CALLBACK_ASYNC] = "async",
        [CALLBACK_FD_READY] = "fd-ready",
        [CALLBACK_FS_WATCH] = "fs-watch",
        [CALLBACK_IDLE] = "idle",
        [CALLBACK_PREPARE] = "prepare",
        [CALLBACK_CHECK] = "check",
        [CALLBACK_WORK] = "work",
        [CALLBACK_CRYPTO] = "crypto",
        [CALLBACK_ZLIB] = "zlib",
        [CALLBACK_ADDON] = "addon",
        [CALLBACK_DNS_LOOKUP] = "dns.lookup",
        [CALLBACK_DNS_REVERSE] = "dns.lookupService",
        [CALLBACK_READ_FILE] = "fs.readFile",
        [CALLBACK_WRITE_FILE] = "fs.writeFile",
        [CALLBACK_COPY_TREE] = "fs.cp",
        [CALLBACK_LIST_TREE] = "fs.readdirRecursive",
    };
    /* In the order of uv_fs_type. */
    static const char *const fs_names[] = {
        "fs",         "fs.open",     "fs.close",   "fs.read",      "fs.write",     "fs.sendfile",
        "fs.stat",    "fs.lstat",    "fs.fstat",   "fs.ftruncate", "fs.utime",     "fs.futime",
        "fs.access",  "fs.chmod",    "fs.fchmod",  "fs.fsync",     "fs.fdatasync", "fs.unlink",
        "fs.rmdir",   "fs.mkdir",    "fs.mkdtemp", "fs.rename",    "fs.scandir",   "fs.link",
        "fs.symlink", "fs.readlink", "fs.chown",   "fs.fchown",    "fs.realpath",  "fs.copyfile",
        "fs.lchown",  "fs.opendir",  "fs.readdir", "fs.closedir",  "fs.statfs",    "fs.mkstemp",
        "fs.lutime",
    };
    return kind >= CALLBACK_FS ? NAME_IN(fs_names, kind - CALLBACK_FS, "fs")
                               : NAME_IN(names, kind, "unknown");
}

static const char *gc_name(uint8_t type)
{
    static const char *const names[] = {[1] = "scavenge",
                                        [2] = "minor-mark-sweep",
                                        [4] = "mark-compact",
                                        [8] = "incremental",
                                        [16] = "weak-callbacks"};
    return NAME_IN(names, type, "unknown");
}

static const char *js_kind_name(const struct span *span)
{
    static const char *const names[] = {[JS_TIMEOUT] = "timeout",     [JS_INTERVAL] = "interval",
                                        [JS_IMMEDIATE] = "immediate", [JS_TICK] = "tick",
                                        [JS_MICROTASK] = "promise",   [JS_PROMISE] = "promise"};
    return span->js.site && span->js.site->is_module ? "module" : NAME_IN(names, span->kind, "unknown");
}

const char *js_api_name(enum js_kind kind)
{
    static const char *const names[] = {[JS_TIMEOUT] = "setTimeout",       [JS_INTERVAL] = "setInterval",
                                        [JS_IMMEDIATE] = "setImmediate",   [JS_TICK] = "nextTick",
                                        [JS_MICROTASK] = "queueMicrotask", [JS_PROMISE] = "promise"};
    return NAME_IN(names, kind, "unknown");
}

const char *span_kind_name(const struct span *span)
{
    switch (span->type) {
    case SPAN_CALLBACK:
    case SPAN_WORK:
        return callback_kind_name(span->kind);
    case SPAN_JS_CALL:
        return js_kind_name(span);
    case SPAN_DRAIN:
        return span->kind == DRAIN_TICKS ? "ticks" : "microtasks";
    case SPAN_GC:
        return gc_name(span->kind);
    default:
        return NULL;
    }
}

const char *timeout_reason_name(enum timeout_reason reason)
{
    static const char *const names[] = {
        [TIMEOUT_STOPPING] = "loop stopping",   [TIMEOUT_NOTHING_ACTIVE] = "nothing active",
        [TIMEOUT_PENDING] = "callback pending", [TIMEOUT_IDLE] = "immediate or idle handle",
        [TIMEOUT_CLOSING] = "handle closing",   [TIMEOUT_TIMER] = "next timer",
        [TIMEOUT_NO_TIMER] = "no timer",
    };
    return NAME_IN(names, reason, NULL);
}
