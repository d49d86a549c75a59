/* The STACK records. Threads sweep stretches of the code as if nothing came before each. In the
 * rare case that what came before does matter, the stretch is swept again when its turn comes, so
 * the records are those of one sweep from start to end. */
#include "os/workers.h"
#include "output/parts.h"
#include "output/sym_sweep.h"

enum {
    /* A debug file can claim code of any size. This much is believed: a base, and a multiple of
     * the file's own size. */
    BASE_SIZE_WITHOUT_CODE = 4 << 20,
    CODE_PER_DEBUG_BYTE = 16,
    /* Instructions that analysis may read: a base, and a multiple of the size of the code. */
    BASE_ANALYSIS = 1 << 26,
    ANALYSIS_PER_BYTE = 1 << 10,
};

typedef struct part {
    usp_sym_stretch stretch;
    uint64_t total_analysis; /* that is allowed up to the end of its segment */
} part;

typedef struct job {
    const usp_sym_subject *subject;
    usp_sym_counts *counts;
    usp_sym_sweep *sweeps[USP_MAX_WORKERS];
    USP_VECTOR(part) parts;
    uint64_t size_left;      /* bytes of code that may still be planned */
    uint64_t total_analysis; /* for the segments that are planned */
    uint64_t analysis_spent; /* by the parts that are reviewed */
} job;

static bool plan_segment(job *j, const usp_segment *segment) {
    const usp_sym_subject *subject = j->subject;
    uint64_t size = subject->has_code ? usp_min(segment->size, segment->bytes.size) : segment->size;
    j->counts->is_code_too_large |= size > j->size_left;
    size = usp_min(size, j->size_left);
    j->size_left -= size;
    j->total_analysis += size * ANALYSIS_PER_BYTE;
    uint64_t start = segment->address - subject->file->link_base;
    for (uint64_t limit = start + size, end = 0; start < limit; start = end) {
        end = limit - start > subject->part_size
                  ? usp_sym_sweep_find_break(j->sweeps[0], start + subject->part_size, limit)
                  : limit;
        usp_sym_stretch stretch = {segment, start, end, (end - start) * ANALYSIS_PER_BYTE,
                                   .is_tentative = true};
        if (!usp_vector_push(subject->file->allocator, &j->parts,
                             (part){stretch, j->total_analysis}))
            return false;
    }
    return true;
}

static bool print_part(void *context, size_t worker, size_t number, usp_printer *printer) {
    job *j = context;
    usp_sym_stretch stretch = j->parts.items[number].stretch;
    bool has_memory = usp_sym_sweep_run(j->sweeps[worker], &stretch, printer);
    j->parts.items[number].stretch = stretch;
    return has_memory;
}

static bool review_part(void *context, size_t worker, size_t number, usp_printer *printer) {
    job *j = context;
    part *p = &j->parts.items[number];
    usp_sym_stretch *own = &p->stretch;
    const usp_sym_stretch *before = number ? &p[-1].stretch : &(usp_sym_stretch){0};
    uint64_t entry_end = before->segment == own->segment ? before->entry_end : 0;
    uint64_t analysis_left = p->total_analysis - usp_min(j->analysis_spent, p->total_analysis);
    if (entry_end > own->start || before->padding_size ||
        own->analysis_spent >= usp_min(own->analysis_limit, analysis_left)) {
        *own = (usp_sym_stretch){own->segment,
                                 own->start,
                                 own->end,
                                 analysis_left,
                                 .entry_end = entry_end,
                                 .padding_size = before->padding_size};
        printer->size = 0;
        if (!print_part(j, worker, number, printer))
            return false;
    }
    j->analysis_spent += own->analysis_spent;
    j->counts->stack_records += own->record_count;
    return true;
}

static bool write_records(FILE *out, job *j, const usp_arch *arch) {
    const usp_binary *file = j->subject->file;
    j->sweeps[0] = usp_sym_sweep_create(j->subject, arch);
    if (!j->sweeps[0])
        return false;
    for (size_t i = 0; i < file->segments.count; i++)
        if (usp_sym_sweeps_segment(file, i) && !plan_segment(j, &file->segments.items[i]))
            return false;
    usp_parts parts = {j->parts.count, usp_worker_count(), j, print_part, review_part};
    for (size_t i = 1; i < usp_min(parts.worker_count, parts.count); i++) {
        j->sweeps[i] = usp_sym_sweep_create(j->subject, arch);
        if (!j->sweeps[i])
            return false;
    }
    return usp_write_parts(out, &parts, file->allocator);
}

bool usp_write_sym_stack(FILE *out, const usp_sym_subject *subject, usp_sym_counts *counts) {
    const usp_binary *file = subject->file;
    const usp_arch *arch = usp_arch_of(file->cpu);
    if (!arch)
        return true;
    job j = {subject, counts, .total_analysis = BASE_ANALYSIS};
    j.size_left = subject->has_code
                      ? file->bytes.size
                      : BASE_SIZE_WITHOUT_CODE + (uint64_t)file->bytes.size * CODE_PER_DEBUG_BYTE;
    bool has_memory = write_records(out, &j, arch);
    counts->is_analysis_cut_short = j.analysis_spent >= j.total_analysis;
    for (size_t i = 0; i < USP_MAX_WORKERS; i++)
        usp_sym_sweep_destroy(j.sweeps[i]);
    usp_vector_deinit(file->allocator, &j.parts);
    return has_memory;
}
