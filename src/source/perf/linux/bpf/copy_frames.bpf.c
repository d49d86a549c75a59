/* Runs in the kernel with each sample, and copies the frames that the sampled thread keeps on its
 * heap, as a usp_copy_plan directs. It only reads the process, and always lets the sample pass.
 * Needs Linux 5.17, for bpf_loop, with BTF, for the fields of the kernel's structures. */
#include "source/perf/linux/bpf/protocol.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum {
    KEEP_SAMPLE = 1,
    MAX_PROGRAMS = 8192,
    MAX_STEPS = 4 * USP_MAX_COPIED_FRAMES, /* through groups, threads, runs and frames together */
    POINTER_TAGS = 3,
    /* A string's header and the start of its text. The rest is read from the running process. */
    NAME_SIZE = 128,
    FILE_SIZE = 192,
    /* On x86_64 a pthread_t is the thread pointer. On aarch64 it lies a little below that. */
    LARGEST_THREAD_HEADER = 4096,
};

enum { GO_ON, STOP }; /* what a step tells bpf_loop */

/* The fields that are needed of the kernel's structures. The loader finds their offsets. */
#define KERNELS __attribute__((preserve_access_index))

struct mm_struct {
    unsigned long start_code, end_code, start_stack;
} KERNELS;

struct thread_struct {
    unsigned long fsbase; /* on x86_64 */
    struct {
        unsigned long tp_value; /* on aarch64 */
    } KERNELS uw;
} KERNELS;

struct task_struct {
    struct mm_struct *mm;
    struct thread_struct thread;
} KERNELS;

/* The copying for one sample. It is too large for the stack. */
typedef struct copying {
    usp_copy_plan plan;
    uint64_t thread_pointer;
    uint64_t group, thread, run, frame; /* the next of each to visit; 0 if none is left */
    uint64_t last_code, last_file;      /* which a recursion or a neighbour need not copy again */
    uint32_t frame_count;

    uint32_t size; /* of the pieces */
    usp_chunk_header header;
    /* The verifier cannot see that a piece is read only within its size, so there is room to
     * spare. */
    uint8_t pieces[USP_COPY_CHUNK_SIZE + 2 * (sizeof(usp_piece_header) + USP_LARGEST_COPIED_PIECE)];
} copying;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_PROGRAMS);
    __type(key, usp_program_key);
    __type(value, usp_copy_plan);
} plans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, copying);
} copyings SEC(".maps");

/* The loader sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} chunks SEC(".maps");

/* The kernel lets only programs under such a licence read a process's memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

static __always_inline uint64_t read_word(uint64_t address) {
    uint64_t word = 0;
    bpf_probe_read_user(&word, sizeof word, (const void *)address);
    return word;
}

static __noinline int send_chunk(copying *c, uint16_t flags) {
    uint64_t size = c->size;
    c->header.end_time = bpf_ktime_get_ns();
    c->header.flags = flags;
    if (size <= sizeof c->pieces)
        bpf_ringbuf_output(&chunks, &c->header, sizeof c->header + size, BPF_RB_NO_WAKEUP);
    c->header.number++;
    c->size = 0;
    return 0;
}

/* Returns the copied bytes, which the next piece may overwrite; NULL if they cannot be read. */
static __always_inline const uint8_t *copy_piece(copying *c, uint64_t object, usp_copied_span span,
                                                 uint32_t is_thread) {
    if (c->size >= USP_COPY_CHUNK_SIZE)
        send_chunk(c, 0);
    uint64_t size = span.size;
    /* Without the barrier, Clang tests the span as one word, which older verifiers cannot
     * follow. */
    barrier_var(size);
    usp_piece_header *piece = (void *)&c->pieces[c->size & (USP_COPY_CHUNK_SIZE - 1)];
    if (!object || size > USP_LARGEST_COPIED_PIECE ||
        bpf_probe_read_user(piece + 1, size, (const void *)(object + span.start)) != 0)
        return NULL;
    *piece = (usp_piece_header){object + span.start, size, is_thread};
    c->size += sizeof *piece + size;
    return (const uint8_t *)(piece + 1);
}

static __always_inline uint64_t word_in(const uint8_t *bytes, usp_copied_span span,
                                        uint32_t offset) {
    uint32_t within = (offset - span.start) & (USP_LARGEST_COPIED_PIECE - sizeof(uint64_t));
    return bytes ? *(const uint64_t *)(bytes + within) : 0;
}

static __noinline int copy_code(copying *c, uint64_t code) {
    const usp_copy_plan *plan = &c->plan;
    const uint8_t *bytes = copy_piece(c, code, plan->code, 0);
    uint64_t name = word_in(bytes, plan->code, plan->code_name);
    uint64_t file = word_in(bytes, plan->code, plan->code_file);
    copy_piece(c, name, (usp_copied_span){0, NAME_SIZE}, 0);
    if (file != c->last_file)
        copy_piece(c, file, (usp_copied_span){0, FILE_SIZE}, 0);
    c->last_code = code;
    c->last_file = file;
    return 0;
}

static __always_inline void visit_frame(copying *c) {
    const usp_copy_plan *plan = &c->plan;
    const uint8_t *bytes = copy_piece(c, c->frame, plan->frame, 0);
    uint64_t code = word_in(bytes, plan->frame, plan->frame_code) & ~(uint64_t)POINTER_TAGS;
    c->frame = word_in(bytes, plan->frame, plan->frame_caller);
    c->frame_count++;
    if (code != c->last_code)
        copy_code(c, code);
}

static __always_inline void visit_run(copying *c) {
    const usp_copy_plan *plan = &c->plan;
    c->run = word_in(copy_piece(c, c->run, plan->run, 0), plan->run, plan->run_caller);
}

/* A state that has no frames may be one that this thread has made for another. */
static __always_inline void visit_thread(copying *c) {
    const usp_copy_plan *plan = &c->plan;
    uint64_t thread = c->thread;
    c->thread = read_word(thread + plan->thread_next);
    if (c->thread_pointer - read_word(thread + plan->thread_owner) >= LARGEST_THREAD_HEADER)
        return;
    uint64_t first = read_word(thread + plan->thread_frame);
    c->frame = plan->run.size ? read_word(first + plan->run_frame) : first;
    if (!c->frame)
        return;
    copy_piece(c, thread, plan->thread, 1);
    c->run = plan->run.size ? first : 0;
    c->thread = 0;
}

static __always_inline void visit_group(copying *c) {
    c->thread = read_word(c->group + c->plan.group_thread);
    c->group = read_word(c->group + c->plan.group_next);
}

static __always_inline copying *this_copying(void) {
    uint32_t only = 0;
    return bpf_map_lookup_elem(&copyings, &only);
}

static long take_step(uint32_t number, void *unused) {
    (void)number, (void)unused;
    copying *c = this_copying();
    if (!c || c->frame_count == USP_MAX_COPIED_FRAMES)
        return STOP;
    if (c->run)
        visit_run(c);
    else if (c->frame)
        visit_frame(c);
    else if (c->thread)
        visit_thread(c);
    else if (c->group)
        visit_group(c);
    else
        return STOP;
    return GO_ON;
}

static __always_inline uint64_t thread_pointer_of(const struct task_struct *task) {
    if (bpf_core_field_exists(task->thread.fsbase))
        return BPF_CORE_READ(task, thread.fsbase);
    return bpf_core_field_exists(task->thread.uw.tp_value) ? BPF_CORE_READ(task, thread.uw.tp_value)
                                                           : 0;
}

SEC("perf_event")
int copy_frames(void *sample) {
    (void)sample;
    const struct task_struct *task = (const void *)bpf_get_current_task();
    const struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (!mm)
        return KEEP_SAMPLE;
    usp_program_key key = {BPF_CORE_READ(mm, start_code), BPF_CORE_READ(mm, end_code),
                           BPF_CORE_READ(mm, start_stack)};
    const usp_copy_plan *plan = bpf_map_lookup_elem(&plans, &key);
    copying *c = this_copying();
    if (!plan || !c)
        return KEEP_SAMPLE;
    c->header = (usp_chunk_header){bpf_ktime_get_ns(), .processor = bpf_get_smp_processor_id()};
    c->plan = *plan;
    c->thread_pointer = thread_pointer_of(task);
    c->group = read_word(plan->first_group_pointer);
    c->thread = c->run = c->frame = c->last_code = c->last_file = 0;
    c->frame_count = c->size = 0;
    bpf_loop(MAX_STEPS, take_step, NULL, 0);
    int is_cut = c->group || c->thread || c->run || c->frame;
    send_chunk(c, USP_CHUNK_IS_LAST | (is_cut ? USP_CHUNK_IS_CUT : 0));
    return KEEP_SAMPLE;
}
