#include "source/perf/linux/bpf/copier.h"

#include "source/process/proc_text.h"

#include <errno.h>

enum {
    SMALLEST_RING = 512 << 10,
    LARGEST_RING = 64 << 20,
    /* The ring is to hold a tenth of a second of copies of fifty frames. */
    RING_BYTES_PER_HZ = 2048,
};

void usp_frame_copier_init(usp_frame_copier *copier, const usp_allocator *allocator,
                           uint64_t sample_rate) {
    *copier = (usp_frame_copier){.obstacle = usp_bpf_program_absence(),
                                 .ring_size = SMALLEST_RING,
                                 .copies.allocator = allocator};
    while (copier->ring_size < usp_min(sample_rate * RING_BYTES_PER_HZ, LARGEST_RING))
        copier->ring_size *= 2;
    if (!copier->obstacle && !usp_bpf_gate_open(&copier->gate))
        copier->obstacle = errno == EPERM || errno == EACCES
                               ? "BPF needs root, or CAP_BPF and CAP_PERFMON"
                               : "this kernel has no BPF for perf events";
}

void usp_frame_copier_deinit(usp_frame_copier *copier) {
    usp_bpf_gate_close(&copier->gate);
    usp_bpf_program_destroy(copier->program);
    usp_frame_copies_deinit(&copier->copies);
}

void usp_frame_copier_give_up(usp_frame_copier *copier, const char *obstacle) {
    if (copier->gate.is_open)
        copier->obstacle = obstacle;
    usp_bpf_gate_close(&copier->gate);
    usp_bpf_program_destroy(copier->program);
    copier->program = NULL;
}

static void start_working(usp_frame_copier *copier) {
    const char *obstacle = NULL;
    copier->program = usp_bpf_program_load(&copier->copies, copier->ring_size, &obstacle);
    if (!copier->program)
        usp_frame_copier_give_up(copier, obstacle);
    else if (!usp_bpf_gate_lead_to(&copier->gate, usp_bpf_program_descriptor(copier->program)))
        usp_frame_copier_give_up(copier, "the kernel refuses to run the BPF program");
}

static bool read_key(const usp_allocator *allocator, uint32_t tid, usp_program_key *key) {
    usp_buffer text = {0};
    bool is_read = usp_live_read_file(allocator, tid, "stat", &text, NULL) == USP_OK;
    usp_bytes stat = usp_buffer_bytes(&text);
    is_read = is_read &&
              usp_parse_decimal(usp_stat_field(stat, USP_STAT_START_CODE), &key->start_code) &&
              usp_parse_decimal(usp_stat_field(stat, USP_STAT_END_CODE), &key->end_code) &&
              usp_parse_decimal(usp_stat_field(stat, USP_STAT_START_STACK), &key->start_stack);
    usp_vector_deinit(allocator, &text);
    return is_read && key->start_stack;
}

void usp_frame_copier_cover(usp_frame_copier *copier, usp_process *process) {
    usp_copy_plan plan;
    usp_program_key key;
    if (usp_frame_copier_may_work(copier) && !copier->program)
        start_working(copier);
    if (copier->program && usp_languages_plan_copy(process->languages, &plan) &&
        read_key(copier->copies.allocator, process->live.pid, &key))
        usp_bpf_program_set_plan(copier->program, &key, &plan);
}

void usp_frame_copier_collect(usp_frame_copier *copier) {
    if (copier->program)
        usp_bpf_program_collect(copier->program);
}
