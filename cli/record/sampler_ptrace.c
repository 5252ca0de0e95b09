#include "cli/record/sampler_ptrace.h"

#include <elf.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base/clock.h"
#include "cli/target/memory.h"

enum {
    DEADLINE_MS = 20,
    ANSWER_WAIT_MS = 200,
    KERNEL_REGISTERS = 27,
    KERNEL_PC = 16,
};

/* x86-64: where each register, by DWARF's number, lies in the kernel's set. */
static const uint8_t register_places[REGISTER_COUNT] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};

/* Memory that both processes map. A byte on the socket hands it from one to the other. */
struct exchange {
    pid_t tid;
    struct js_guard guard;

    enum ptrace_outcome outcome;
    uint64_t registers[KERNEL_REGISTERS], pause_ns;
    ssize_t stack_size;
    uint8_t stack[SAMPLED_STACK_SIZE];
};

struct ptrace_sampler {
    struct exchange *exchange;
    pid_t helper; /* 0 while there is none */
    int socket;
};

/* The helper is the child of a threaded process, so from here to `serve` there are only system calls. */

/* A stop cuts a blocking write short and fails an epoll wait, so it is for JS alone. */
static bool runs_js(struct exchange *exchange)
{
    uint64_t word = 1;
    uint8_t byte = 1;
    struct iovec local[] = {{&word, sizeof word}, {&byte, sizeof byte}};
    struct iovec remote[] = {{(void *)exchange->guard.word, sizeof word},
                             {(void *)exchange->guard.byte, sizeof byte}};
    if (process_vm_readv(exchange->tid, local, 2, remote, 2, 0) < 0 && errno == EPERM)
        exchange->outcome = PTRACE_REFUSED;
    return word == 0 && byte == 0;
}

/* False if the helper must end, which is the only way to let go of a thread that is not stopped. */
static bool sample_thread(struct exchange *exchange)
{
    pid_t tid = exchange->tid;
    if (!runs_js(exchange))
        return true;
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0) {
        exchange->outcome = errno == ESRCH ? PTRACE_MISSED : PTRACE_REFUSED;
        return true;
    }
    if (!runs_js(exchange) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0)
        return false;
    /* WNOWAIT leaves a signal that the thread stopped with in place, should the helper be killed now. */
    siginfo_t stop;
    if (waitid(P_PID, tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0 || stop.si_code != CLD_TRAPPED)
        return false;
    uint64_t stopped_ns = monotonic_ns();
    struct iovec registers = {exchange->registers, sizeof exchange->registers};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers) == 0) {
        exchange->stack_size = memory_copy(tid, exchange->registers[register_places[REGISTER_SP]],
                                           exchange->stack, sizeof exchange->stack);
        exchange->outcome = PTRACE_SAMPLED;
    }
    /* Anything but a ptrace event is a signal on its way to the thread. A stop by SIGSTOP outlasts the
     * detach. */
    long signal = stop.si_status >> 8 ? 0 : stop.si_status;
    exchange->pause_ns = monotonic_ns() - stopped_ns;
    return ptrace(PTRACE_DETACH, tid, 0, signal) == 0;
}

[[noreturn]] static void serve(struct exchange *exchange, int socket)
{
    /* It must not keep the command's pipes open, nor outlive the collector while stopped. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(socket, 0) != 0)
        _exit(1);
    closefrom(1);
    int timer;
    struct sigevent deadly = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &deadly, &timer) != 0)
        _exit(1);
    for (char byte; read(0, &byte, 1) == 1;) {
        struct itimerspec deadline = {.it_value.tv_nsec = DEADLINE_MS * NS_PER_MS}, never = {};
        if (syscall(SYS_timer_settime, timer, 0, &deadline, NULL) != 0 || !sample_thread(exchange))
            break;
        syscall(SYS_timer_settime, timer, 0, &never, NULL);
        send(0, &byte, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool start_helper(struct ptrace_sampler *sampler)
{
    int sockets[2];
    if (sampler->exchange == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    /* A fork that sends no SIGCHLD, which the collector would take for news of its command. */
    pid_t helper = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (helper == 0)
        serve(sampler->exchange, sockets[1]);
    close(sockets[1]);
    if (helper < 0) {
        close(sockets[0]);
        return false;
    }
    sampler->helper = helper;
    sampler->socket = sockets[0];
    return true;
}

static void end_helper(struct ptrace_sampler *sampler)
{
    if (!sampler->helper)
        return;
    kill(sampler->helper, SIGKILL);
    waitpid(sampler->helper, NULL, __WALL);
    close(sampler->socket);
    sampler->helper = 0;
}

struct ptrace_sampler *ptrace_sampler_new(void)
{
    struct ptrace_sampler *sampler = g_new0(struct ptrace_sampler, 1);
    sampler->exchange =
        mmap(NULL, sizeof(struct exchange), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return sampler;
}

void ptrace_sampler_free(struct ptrace_sampler *sampler)
{
    if (!sampler)
        return;
    end_helper(sampler);
    if (sampler->exchange != MAP_FAILED)
        munmap(sampler->exchange, sizeof(struct exchange));
    g_free(sampler);
}

enum ptrace_outcome ptrace_sampler_take(struct ptrace_sampler *sampler, const struct js_thread *thread,
                                        const struct js_guard *guard, struct thread_capture *capture,
                                        uint64_t *pause_ns)
{
    if (!sampler->helper && !start_helper(sampler))
        return PTRACE_REFUSED;
    struct exchange *exchange = sampler->exchange;
    exchange->tid = thread->tid;
    exchange->guard = *guard;
    exchange->outcome = PTRACE_MISSED;
    char byte = 0;
    if (send(sampler->socket, &byte, 1, MSG_NOSIGNAL) != 1 ||
        poll(&(struct pollfd){sampler->socket, POLLIN, 0}, 1, ANSWER_WAIT_MS) != 1 ||
        read(sampler->socket, &byte, 1) != 1) {
        end_helper(sampler);
        return PTRACE_MISSED;
    }
    if (exchange->outcome == PTRACE_SAMPLED) {
        *capture = (struct thread_capture){.registers.pc = exchange->registers[KERNEL_PC],
                                           .stack = exchange->stack,
                                           .stack_size = MAX(exchange->stack_size, 0)};
        for (size_t i = 0; i < REGISTER_COUNT; i++)
            capture->registers.general[i] = exchange->registers[register_places[i]];
        *pause_ns = exchange->pause_ns;
    }
    return exchange->outcome;
}
