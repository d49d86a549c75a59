#include "source/alloc/linux/program.h"

#include "base/cursor.h"
#include "machine/arch.h"
#include "module/context.h"
#include "source/alloc/linux/allocators.h"

static const usp_measure measure = {
    .event = "allocations",
    .noun = "sample",
    .columns =
        {
            {"samples", "count", false},
            {"alloc_objects", "count", false},
            {"alloc_space", "bytes", false},
            {"inuse_objects", "count", false},
            {"inuse_space", "bytes", false},
            {"peak_objects", "count", false},
            {"peak_space", "bytes", false},
        },
    .column_count = 7,
    .main_column = 2,
    .is_always_weighed = true,
};

usp_status usp_alloc_recording_init(usp_alloc_recording *recording, usp_context *context,
                                    usp_frame_choice frames, usp_error *err) {
    recording->account->measure = &measure;
    usp_interner_init(&recording->names, context->allocator);
    usp_interner_init(&recording->reviewed_programs, context->allocator);
    return usp_alloc_stacks_init(&recording->stacks, context, frames, err);
}

void usp_alloc_recording_deinit(usp_alloc_recording *recording) {
    usp_alloc_stacks_deinit(&recording->stacks);
    usp_interner_deinit(&recording->names);
    usp_interner_deinit(&recording->reviewed_programs);
}

usp_status usp_alloc_program_init(usp_alloc_program *program, usp_alloc_recording *recording,
                                  uint32_t pid, usp_error *err) {
    const usp_allocator *allocator = recording->account->text.allocator;
    *program = (usp_alloc_program){.recording = recording,
                                   .code = {.pid = pid, .known_mappings.allocator = allocator},
                                   .stack_numbers.allocator = allocator,
                                   .site_numbers.allocator = allocator,
                                   .thread_names.allocator = allocator};
    usp_stack_store_init(&program->stacks, allocator);
    usp_ledger_init(&program->ledger, allocator);
    usp_processes *processes = &recording->stacks.processes;
    USP_TRY(usp_processes_exec(processes, pid, err));
    return usp_processes_adopt_thread(processes, (usp_thread_key){pid, pid}, err);
}

void usp_alloc_program_deinit(usp_alloc_program *program) {
    usp_map_deinit(&program->code.known_mappings);
    usp_stack_store_deinit(&program->stacks);
    usp_ledger_deinit(&program->ledger);
    usp_map_deinit(&program->stack_numbers);
    usp_map_deinit(&program->site_numbers);
    usp_map_deinit(&program->thread_names);
}

/* One record, which has at least the words that its kind needs, and where its results go. */
typedef struct record {
    usp_alloc_program *program;
    usp_record_header header;
    usp_cursor words;
    usp_answer *answer;
    usp_error *err;
} record;

static usp_status refuse(const record *r, const char *why) {
    return usp_fail(r->err, USP_E_MALFORMED, why);
}

static usp_status check_memory(const record *r, bool has_memory) {
    return has_memory ? USP_OK : usp_fail_memory(r->err);
}

/* Takes a stack's key off the record, and finds or adds the site of that stack and thread. */
static inline usp_status read_site(record *r, uint32_t *site) {
    usp_alloc_program *program = r->program;
    uint64_t key = usp_cursor_u64(&r->words);
    uint64_t site_key = key ^ usp_hash_u64(r->header.tid);
    usp_map_value *known = usp_map_find(&program->site_numbers, site_key);
    if (known) {
        *site = (uint32_t)known->number;
        return USP_OK;
    }
    const usp_map_value *stack = usp_map_find(&program->stack_numbers, key);
    if (!stack)
        return refuse(r, "an allocation has an unknown stack");
    if (!usp_ledger_add_site(&program->ledger, (uint32_t)stack->number, r->header.tid, site) ||
        !(known = usp_map_insert(&program->site_numbers, site_key)))
        return usp_fail_memory(r->err);
    known->number = *site;
    return USP_OK;
}

static usp_status read_allocation(record *r) {
    uint32_t site = 0;
    USP_TRY(read_site(r, &site));
    uint64_t address = usp_cursor_u64(&r->words);
    uint64_t size = usp_cursor_u64(&r->words);
    usp_amount amount = {USP_OBJECT_PARTS, size};
    if (r->header.intervals && size) {
        amount.bytes = r->header.intervals * r->program->recording->interval;
        amount.object_parts = (amount.bytes * USP_OBJECT_PARTS + size / 2) / size;
    }
    return check_memory(r, usp_ledger_allocate(&r->program->ledger, site, address, amount));
}

static usp_status read_free(record *r) {
    usp_ledger_free(&r->program->ledger, usp_cursor_u64(&r->words));
    return USP_OK;
}

static usp_status read_move(record *r) {
    uint64_t address = usp_cursor_u64(&r->words);
    return check_memory(r, usp_ledger_move(&r->program->ledger, r->header.tid, address));
}

static usp_status read_stay(record *r) {
    usp_ledger_stay(&r->program->ledger, r->header.tid);
    return USP_OK;
}

static usp_status read_map(record *r) {
    uint32_t site = 0;
    USP_TRY(read_site(r, &site));
    uint64_t start = usp_cursor_u64(&r->words);
    uint64_t size = usp_cursor_u64(&r->words);
    return check_memory(r, usp_ledger_map(&r->program->ledger, site, start, size));
}

static usp_status read_unmap(record *r) {
    uint64_t start = usp_cursor_u64(&r->words);
    uint64_t size = usp_cursor_u64(&r->words);
    return check_memory(r, usp_ledger_unmap(&r->program->ledger, start, size));
}

/* The process reports every mremap, since it does not know which mappings are of files. The ledger
 * holds only anonymous mappings, and so tells the two apart. */
static usp_status read_remap(record *r) {
    usp_ledger *ledger = &r->program->ledger;
    uint32_t site = 0;
    USP_TRY(read_site(r, &site));
    uint64_t start = usp_cursor_u64(&r->words);
    uint64_t size = usp_cursor_u64(&r->words);
    uint64_t old_start = usp_cursor_u64(&r->words);
    uint64_t old_size = usp_cursor_u64(&r->words);
    bool is_anonymous = usp_ledger_is_mapped(ledger, old_start);
    return check_memory(r, usp_ledger_unmap(ledger, old_start, old_size) &&
                               (is_anonymous ? usp_ledger_map(ledger, site, start, size)
                                             : usp_ledger_unmap(ledger, start, size)));
}

static usp_status read_thread(record *r) {
    usp_interner *names = &r->program->recording->names;
    const char *name = (const char *)(r->words.data + r->words.pos);
    uint32_t number = 0;
    usp_map_value *known = NULL;
    if (!usp_interner_add(names, name, strnlen(name, USP_THREAD_NAME_SIZE), &number) ||
        !(known = usp_map_insert(&r->program->thread_names, r->header.tid)))
        return usp_fail_memory(r->err);
    known->number = number;
    return USP_OK;
}

/* A key of 0 is replaced by one of ours, which is the stack's number plus 1. A thread's own keys
 * all have their highest bit set. */
static usp_status keep_stack(record *r, const usp_stack *stack, uint64_t *key) {
    uint32_t number = 0;
    const usp_sample_sink *sink = &r->program->recording->sink;
    if (!usp_stack_store_add(&r->program->stacks, stack, &number) ||
        (sink->expect && !sink->expect(sink->state, stack)))
        return usp_fail_memory(r->err);
    if (*key == 0)
        *key = (uint64_t)number + 1;
    usp_map_value *known = usp_map_insert(&r->program->stack_numbers, *key);
    if (known)
        known->number = number;
    return check_memory(r, known != NULL);
}

static usp_status read_stack(record *r) {
    uint64_t key = usp_cursor_u64(&r->words);
    uint64_t end = usp_cursor_u64(&r->words);
    usp_bytes frames = usp_cursor_bytes(&r->words, usp_cursor_remaining(&r->words));
    if (end > USP_END_DEPTH_LIMIT || frames.size > USP_MAX_SENT_FRAMES * sizeof(uint64_t))
        return refuse(r, "a stack is impossible");
    usp_stack stack;
    USP_TRY(usp_alloc_stacks_unpack(&r->program->recording->stacks, &r->program->code, frames,
                                    (usp_end)end, &stack, r->err));
    return keep_stack(r, &stack, &key);
}

/* Looks once at each program for an allocator of its own. False when memory runs out. */
static bool review_program(usp_alloc_recording *recording, const usp_process *process,
                           uint64_t entry_point) {
    const usp_mapping *code = usp_address_space_mapping_at(process->space, entry_point);
    if (!code || !code->module)
        return true;
    size_t reviewed_count = recording->reviewed_programs.entries.count;
    uint32_t number = 0;
    if (!usp_interner_add_string(&recording->reviewed_programs, usp_module_path(code->module),
                                 &number))
        return false;
    if (number == reviewed_count)
        usp_review_allocator(code->module, process->pid, recording->account);
    return true;
}

static usp_status read_new_code(record *r) {
    usp_alloc_program *program = r->program;
    usp_alloc_recording *recording = program->recording;
    usp_process *process = NULL;
    program->code.library_address = usp_cursor_u64(&r->words);
    USP_TRY(usp_alloc_stacks_read_code(&recording->stacks, &program->code, r->err));
    USP_TRY(usp_processes_get(&recording->stacks.processes, program->code.pid, &process, r->err));
    program->has_language = process->languages &&
                            usp_languages_survey(process->languages, process->space).is_any_loaded;
    return check_memory(r, review_program(recording, process, usp_cursor_u64(&r->words)));
}

static usp_status read_question(record *r) {
    usp_alloc_program *program = r->program;
    usp_stack_question question;
    memcpy(&question, r->words.data + r->words.pos, sizeof question);
    const usp_arch *arch = usp_arch_of(question.registers.cpu);
    if (!arch || question.registers.reserved || !usp_registers_has(&question.registers, arch->pc) ||
        !usp_registers_has(&question.registers, arch->sp))
        return refuse(r, "a thread's registers are impossible");
    usp_stack stack;
    bool is_identified = false;
    USP_TRY(usp_alloc_stacks_walk(&program->recording->stacks, &program->code, r->header.tid,
                                  &question, &stack, r->answer, &is_identified, r->err));
    r->answer->key = is_identified ? question.key : 0;
    return keep_stack(r, &stack, &r->answer->key);
}

static const struct {
    usp_status (*read)(record *r);
    uint16_t least_words;
} kinds[] = {
    [USP_RECORD_ALLOCATE] = {read_allocation, 3},
    [USP_RECORD_FREE] = {read_free, 1},
    [USP_RECORD_MOVE] = {read_move, 1},
    [USP_RECORD_STAY] = {read_stay, 1},
    [USP_RECORD_MAP] = {read_map, 3},
    [USP_RECORD_UNMAP] = {read_unmap, 2},
    [USP_RECORD_REMAP] = {read_remap, 5},
    [USP_RECORD_THREAD] = {read_thread, USP_THREAD_NAME_SIZE / sizeof(uint64_t)},
    [USP_RECORD_STACK] = {read_stack, 2},
    [USP_RECORD_NEW_CODE] = {read_new_code, 2},
    [USP_RECORD_QUESTION] = {read_question, sizeof(usp_stack_question) / sizeof(uint64_t)},
};

/* A process whose memory may not be read sends its native frames. */
static bool may_ask(usp_alloc_program *program) {
    usp_process *process =
        usp_processes_find(&program->recording->stacks.processes, program->code.pid);
    if (!process || !program->has_language || program->is_unreadable)
        return false;
    program->is_unreadable = usp_process_reach_memory(process) == USP_LIVE_DENIED;
    program->recording->unreadable_program_count += program->is_unreadable;
    return !program->is_unreadable;
}

usp_status usp_alloc_program_read(usp_alloc_program *program, usp_bytes records, usp_answer *answer,
                                  usp_error *err) {
    record r = {.program = program, .answer = answer, .err = err};
    for (usp_cursor c = usp_cursor_over("records", records); usp_cursor_remaining(&c) > 0;) {
        r.header.kind = usp_cursor_u8(&c);
        r.header.intervals = usp_cursor_u8(&c);
        r.header.word_count = usp_cursor_u16(&c);
        r.header.tid = usp_cursor_u32(&c);
        r.words = usp_cursor_split(&c, r.header.word_count * sizeof(uint64_t));
        if (c.failure || r.header.kind >= USP_COUNT_OF(kinds) || !kinds[r.header.kind].read ||
            r.header.word_count < kinds[r.header.kind].least_words)
            return refuse(&r, "a record is impossible");
        /* A thread waits for its answer, so only a batch's last record can ask for one. */
        bool is_answered = r.header.kind >= USP_RECORD_NEW_CODE;
        if (is_answered && usp_cursor_remaining(&c) > 0)
            return refuse(&r, "a thread has not waited for its answer");
        USP_TRY(kinds[r.header.kind].read(&r));
        if (is_answered)
            answer->has_language = may_ask(program);
    }
    return USP_OK;
}

static const char *name_of_thread(usp_alloc_program *program, uint32_t tid) {
    const usp_map_value *number = usp_map_find(&program->thread_names, tid);
    return number ? usp_interner_get(&program->recording->names, (uint32_t)number->number) : NULL;
}

static uint64_t objects_of(usp_amount amount) {
    return (amount.object_parts + USP_OBJECT_PARTS / 2) / USP_OBJECT_PARTS;
}

static usp_status deliver(usp_alloc_program *program, const usp_alloc_site *site,
                          const char *process_name, usp_error *err) {
    usp_alloc_recording *recording = program->recording;
    usp_sample sample = {
        .measure = &measure,
        .pid = program->code.pid,
        .tid = site->tid,
        .process_name = process_name,
        .thread_name = name_of_thread(program, site->tid),
        .count = site->sample_count,
        .values = {site->sample_count, objects_of(site->allocated), site->allocated.bytes,
                   objects_of(site->in_use), site->in_use.bytes, objects_of(site->at_peak),
                   site->at_peak.bytes},
        .is_walked = true,
    };
    if (!usp_stack_store_fetch(&program->stacks, site->stack, &sample.stack, &sample.time))
        return usp_fail_memory(err);
    return usp_sample_sink_take(&recording->sink, &sample, err);
}

usp_status usp_alloc_program_finish(usp_alloc_program *program, usp_error *err) {
    usp_processes *processes = &program->recording->stacks.processes;
    uint32_t pid = program->code.pid;
    usp_process *process = NULL;
    USP_TRY(usp_processes_get(processes, pid, &process, err));
    const char *name = name_of_thread(program, pid);
    program->recording->sampled_program_count += program->ledger.sites.count > 0;
    for (uint32_t i = 0; i < program->ledger.sites.count; i++) {
        const usp_alloc_site *site = usp_ledger_settle(&program->ledger, i);
        if (site->sample_count > 0)
            USP_TRY(deliver(program, site, name ? name : process->name, err));
    }
    usp_processes_exit(processes, pid);
    return USP_OK;
}
