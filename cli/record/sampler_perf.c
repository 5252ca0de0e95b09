#include "cli/record/sampler_perf.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/base/clock.h"

enum {
    /* An ordinary user may lock about half a megabyte for each CPU. */
    ROOMY_BUFFER = 256 << 10,
    SMALL_BUFFER = 64 << 10,
    SAMPLED_REGISTERS = 0xff01ff, /* x86-64: ax to ip, and r8 to r15 */
    PC = REGISTER_COUNT,
};

/* DWARF's number for each register, in the order in which perf writes them. */
static const uint8_t register_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, PC, 8, 9, 10, 11, 12, 13, 14, 15};

struct sample_record {
    struct perf_event_header header;
    uint64_t time_ns;
    uint32_t cpu, reserved;
    uint64_t abi, registers[G_N_ELEMENTS(register_numbers)], stack_capacity;
    uint8_t stack[SAMPLED_STACK_SIZE];
    uint64_t stack_size;
};

struct perf_sampler {
    int fd;
    struct perf_event_mmap_page *control;
    size_t buffer_size;
    uint64_t interval_ns;
    struct sample_record record;
};

static int open_event(pid_t tid, bool excludes_kernel)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = NS_PER_S,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = SAMPLED_REGISTERS,
        .sample_stack_user = SAMPLED_STACK_SIZE,
        .disabled = true,
        .exclude_kernel = excludes_kernel,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .wakeup_events = 1,
    };
    return syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_sampler *perf_sampler_open(pid_t tid)
{
    /* Samples that land in the kernel take privilege. */
    int fd = open_event(tid, false);
    if (fd < 0 && (fd = open_event(tid, true)) < 0)
        return NULL;
    for (size_t size = ROOMY_BUFFER; size >= SMALL_BUFFER; size /= 2) {
        void *control = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (control == MAP_FAILED)
            continue;
        struct perf_sampler *perf = g_new0(struct perf_sampler, 1);
        perf->fd = fd;
        perf->control = control;
        perf->buffer_size = size;
        return perf;
    }
    close(fd);
    return NULL;
}

void perf_sampler_close(struct perf_sampler *perf)
{
    if (!perf)
        return;
    munmap(perf->control, getpagesize() + perf->buffer_size);
    close(perf->fd);
    g_free(perf);
}

int perf_sampler_fd(const struct perf_sampler *perf)
{
    return perf->fd;
}

void perf_sampler_set_interval(struct perf_sampler *perf, uint64_t interval_ns)
{
    if (interval_ns == perf->interval_ns)
        return;
    /* Restarted, so that the first sample comes one new interval from now. */
    ioctl(perf->fd, PERF_EVENT_IOC_DISABLE, 0);
    if (interval_ns) {
        ioctl(perf->fd, PERF_EVENT_IOC_PERIOD, &interval_ns);
        ioctl(perf->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    perf->interval_ns = interval_ns;
}

void perf_sampler_set_gap(struct perf_sampler *perf, uint64_t gap_ns)
{
    ioctl(perf->fd, PERF_EVENT_IOC_PERIOD, &gap_ns);
}

int perf_sampler_cpu(const struct perf_sampler *perf)
{
    return perf->record.time_ns ? (int)perf->record.cpu : -1;
}

static void copy_out(const struct perf_sampler *perf, uint64_t position, void *out, size_t size)
{
    const uint8_t *buffer = (const uint8_t *)perf->control + getpagesize();
    size_t start = position % perf->buffer_size, first = MIN(size, perf->buffer_size - start);
    memcpy(out, buffer + start, first);
    memcpy((uint8_t *)out + first, buffer, size - first);
}

bool perf_sampler_take(struct perf_sampler *perf, struct thread_capture *capture, uint64_t *time_ns)
{
    struct sample_record *record = &perf->record;
    for (bool is_sample = false; !is_sample;) {
        /* Acquire and release pair with the kernel's: a record is whole when read, and read before it is
         * reused. */
        uint64_t tail = perf->control->data_tail;
        if (__atomic_load_n(&perf->control->data_head, __ATOMIC_ACQUIRE) == tail)
            return false;
        copy_out(perf, tail, &record->header, sizeof record->header);
        is_sample = record->header.type == PERF_RECORD_SAMPLE && record->header.size == sizeof *record;
        if (is_sample)
            copy_out(perf, tail, record, sizeof *record);
        __atomic_store_n(&perf->control->data_tail, tail + record->header.size, __ATOMIC_RELEASE);
    }
    *time_ns = record->time_ns;
    *capture = (struct thread_capture){.stack = record->stack,
                                       .stack_size = MIN(record->stack_size, SAMPLED_STACK_SIZE)};
    for (size_t i = 0; i < G_N_ELEMENTS(register_numbers); i++)
        *(register_numbers[i] == PC ? &capture->registers.pc
                                    : &capture->registers.general[register_numbers[i]]) =
            record->registers[i];
    return true;
}
