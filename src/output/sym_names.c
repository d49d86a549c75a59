/* The FILE, INLINE_ORIGIN, FUNC, INLINE, line and PUBLIC records. They are gathered before any is
 * written, since readers want the numbered ones first. Threads gather parts of the code, each with
 * numbers of its own. The parts are then joined in order, so the records and their numbers are
 * those of one sweep from start to end. */
#include "os/shares.h"
#include "os/workers.h"
#include "output/parts.h"
#include "output/sym.h"
#include "output/sym_gatherer.h"
#include "output/text.h"
#include "symbol/demangle.h"
#include "symbol/source.h"
#include "unwind/find_rule.h"

enum {
    /* A debug file can claim any amount of code, so beyond this many, parts get larger. */
    MANY_PARTS = 4096,
    TEXTS_PER_PART = 256,
    MAX_RECORD_SIZE = sizeof "INLINE " + 6 * (1 + USP_DIGITS_ROOM),
};

static const uint32_t no_number = UINT32_MAX;

typedef struct worker {
    usp_sym_gatherer *gatherer;
    uint32_t *numbers[USP_SYM_TABLE_COUNT]; /* from the gatherer's to the file's */
} worker;

typedef struct part {
    usp_sym_part records;
    uint64_t planned_end;
    const worker *worker;
    uint64_t next_start; /* of the first function after its own; 0 if there is none */
} part;

typedef struct job {
    const usp_sym_subject *subject;
    const usp_allocator *allocator;
    size_t worker_count;
    worker workers[USP_MAX_WORKERS];
    USP_VECTOR(part) parts;
    usp_interner tables[USP_SYM_TABLE_COUNT];

    /* What is being printed. */
    usp_sym_table table;
    bool wants_public;
} job;

static bool plan_stretch(job *j, uint64_t first, uint64_t limit) {
    uint64_t size = j->parts.count < MANY_PARTS
                        ? usp_max(j->subject->part_size, (limit - first) / MANY_PARTS)
                        : limit - first;
    for (uint64_t start = first, end = 0; start < limit; start = end) {
        end = start + usp_min(size, limit - start);
        part planned = {{start, end, limit, .is_exact = start == first}, .planned_end = end};
        if (!usp_vector_push(j->allocator, &j->parts, planned))
            return false;
    }
    return true;
}

/* Segments that adjoin make one stretch, since a function may run from one into the next. */
static bool plan(job *j) {
    const usp_binary *file = j->subject->file;
    uint64_t first = 0;
    uint64_t limit = 0;
    for (size_t i = 0; i < file->segments.count; i++) {
        uint64_t start = file->segments.items[i].address - file->link_base;
        uint64_t end = start + file->segments.items[i].size;
        if (end <= start || !usp_sym_sweeps_segment(file, i))
            continue;
        if (start != limit) {
            if (!plan_stretch(j, first, limit))
                return false;
            first = start;
        }
        limit = end;
    }
    return plan_stretch(j, first, limit);
}

static bool gather_part(void *context, size_t worker_number, size_t number) {
    job *j = context;
    worker *w = &j->workers[worker_number];
    if (!w->gatherer)
        w->gatherer = usp_sym_gatherer_create(j->subject->module);
    j->parts.items[number].worker = w;
    return w->gatherer && usp_sym_gather(w->gatherer, &j->parts.items[number].records);
}

/* A part has to guess where the one before it ends. A wrong guess has the part gathered again. */
static bool join_parts(job *j) {
    for (size_t i = 1; i < j->parts.count; i++) {
        part *p = &j->parts.items[i];
        if (p->records.is_exact || p->records.start == p[-1].records.end)
            continue;
        p->records =
            (usp_sym_part){p[-1].records.end, p->planned_end, p->records.limit, .is_exact = true};
        if (!gather_part(j, 0, i))
            return false;
    }
    uint64_t next_start = 0;
    for (size_t i = j->parts.count; i-- > 0;) {
        part *p = &j->parts.items[i];
        p->next_start = next_start;
        if (p->records.function_count)
            next_start = p->records.functions[0].start;
    }
    return true;
}

static bool number_texts(job *j, usp_sym_table table) {
    for (worker *w = j->workers; w < j->workers + j->worker_count; w++) {
        size_t count = w->gatherer ? usp_sym_gatherer_table(w->gatherer, table)->entries.count : 0;
        w->numbers[table] = usp_resize(j->allocator, NULL, count, sizeof(uint32_t));
        if (!w->numbers[table])
            return false;
        for (size_t i = 0; i < count; i++)
            w->numbers[table][i] = no_number;
    }
    for (size_t i = 0; i < j->parts.count; i++) {
        const part *p = &j->parts.items[i];
        const usp_bytes *texts = usp_sym_gatherer_table(p->worker->gatherer, table)->entries.items;
        for (size_t use = 0; use < p->records.used[table].count; use++) {
            uint32_t own = p->records.used[table].items[use];
            uint32_t *number = &p->worker->numbers[table][own];
            if (*number == no_number &&
                !usp_interner_add(&j->tables[table], texts[own].data, texts[own].size, number))
                return false;
        }
    }
    return true;
}

static bool gather(job *j) {
    if (!plan(j))
        return false;
    if (j->parts.count == 0)
        return true;
    /* One look-up opens the module's files, which all workers would otherwise do. */
    usp_symbol_query query = usp_symbol_query_with_flags(0, j->allocator);
    query.module = j->subject->module;
    query.offset = j->parts.items[0].records.start;
    query.wants_extent = query.wants_linker_names = true;
    bool has_memory = usp_symbol_query_run(&query);
    usp_symbol_query_deinit(&query);
    return has_memory && usp_share_pieces(j->parts.count, j->worker_count, gather_part, j) &&
           join_parts(j) && number_texts(j, USP_SYM_FILES) && number_texts(j, USP_SYM_ORIGINS);
}

static void put_name(usp_printer *out, const char *name, usp_arena *scratch) {
    usp_arena_clear(scratch);
    usp_put_plain(out, usp_demangle(name, true, scratch), "");
}

static bool print_texts(void *context, size_t worker_number, size_t number, usp_printer *out) {
    (void)worker_number;
    const job *j = context;
    const usp_interner *table = &j->tables[j->table];
    usp_arena scratch = {.allocator = j->allocator};
    size_t first = number * TEXTS_PER_PART;
    for (size_t i = first; i < usp_min(first + TEXTS_PER_PART, table->entries.count); i++) {
        usp_put(out, j->table == USP_SYM_FILES ? "FILE " : "INLINE_ORIGIN ");
        usp_put_decimal(out, i);
        usp_put_char(out, ' ');
        if (j->table == USP_SYM_FILES)
            usp_put_plain(out, usp_interner_get(table, (uint32_t)i), "");
        else
            put_name(out, usp_interner_get(table, (uint32_t)i), &scratch);
        usp_put_char(out, '\n');
    }
    usp_arena_deinit(&scratch);
    return true;
}

/* On Windows x86, a caller cannot be unwound without the size of its callee's parameters. */
static uint32_t parameter_size(const usp_sym_subject *subject, uint64_t offset) {
    if (!subject->is_windows || subject->file->cpu != USP_CPU_X86)
        return 0;
    usp_rule_query query = {subject->module, &usp_arch_x86, offset, true, false, NULL};
    usp_found_rule found;
    return usp_find_rule(&query, &found) && found.source ? found.rule.parameter_size : 0;
}

/* A PUBLIC record has no size and runs on to the next record, so it serves only where that is
 * true. Any other bare name becomes a FUNC without lines. */
static bool is_public(const part *p, size_t index) {
    const usp_sym_function *function = &p->records.functions[index];
    uint64_t next_start = index + 1 < p->records.function_count ? function[1].start : p->next_start;
    return next_start == function->end && function->line_count == 0 && function->inline_count == 0;
}

static inline char *hex_field(char *to, uint64_t number, char ending) {
    to = usp_spell_hex(to, number, 1);
    *to = ending;
    return to + 1;
}

static inline char *decimal_field(char *to, uint32_t number, char ending) {
    to = usp_spell_decimal(to, number);
    *to = ending;
    return to + 1;
}

static void put_inline(usp_printer *out, const worker *w, const usp_sym_inline *record) {
    usp_put(out, "INLINE ");
    char *to = usp_printer_room(out, MAX_RECORD_SIZE);
    if (!to)
        return;
    to = decimal_field(to, record->depth, ' ');
    to = decimal_field(to, record->call.line, ' ');
    to = decimal_field(to, w->numbers[USP_SYM_FILES][record->call.file], ' ');
    to = decimal_field(to, w->numbers[USP_SYM_ORIGINS][record->origin], ' ');
    to = hex_field(to, record->call.start, ' ');
    usp_printer_advance(out, hex_field(to, record->call.end - record->call.start, '\n'));
}

static void put_line(usp_printer *out, const worker *w, const usp_sym_line *record) {
    char *to = usp_printer_room(out, MAX_RECORD_SIZE);
    if (!to)
        return;
    to = hex_field(to, record->start, ' ');
    to = hex_field(to, record->end - record->start, ' ');
    to = decimal_field(to, record->line, ' ');
    usp_printer_advance(out, decimal_field(to, w->numbers[USP_SYM_FILES][record->file], '\n'));
}

static void put_function(usp_printer *out, const job *j, const usp_sym_function *function,
                         usp_arena *scratch) {
    usp_put(out, j->wants_public ? "PUBLIC " : "FUNC ");
    usp_put(out, function->is_folded ? "m " : "");
    char *to = usp_printer_room(out, MAX_RECORD_SIZE);
    if (!to)
        return;
    to = hex_field(to, function->start, ' ');
    if (!j->wants_public)
        to = hex_field(to, function->end - function->start, ' ');
    usp_printer_advance(out, hex_field(to, parameter_size(j->subject, function->start), ' '));
    put_name(out, function->name, scratch);
    usp_put_char(out, '\n');
}

static bool print_functions(void *context, size_t worker_number, size_t number, usp_printer *out) {
    (void)worker_number;
    const job *j = context;
    const part *p = &j->parts.items[number];
    const usp_sym_line *line = p->records.lines;
    const usp_sym_inline *call = p->records.inlines;
    usp_arena scratch = {.allocator = j->allocator};
    for (size_t i = 0; i < p->records.function_count; i++) {
        const usp_sym_function *function = &p->records.functions[i];
        if (is_public(p, i) != j->wants_public)
            continue;
        put_function(out, j, function, &scratch);
        for (size_t left = function->inline_count; left > 0; left--)
            put_inline(out, p->worker, call++);
        for (size_t left = function->line_count; left > 0; left--)
            put_line(out, p->worker, line++);
    }
    usp_arena_deinit(&scratch);
    return true;
}

static bool write_texts(FILE *out, job *j, usp_sym_table table) {
    size_t count = (j->tables[table].entries.count + TEXTS_PER_PART - 1) / TEXTS_PER_PART;
    j->table = table;
    return usp_write_parts(out, &(usp_parts){count, j->worker_count, j, print_texts, NULL},
                           j->allocator);
}

static bool write_functions(FILE *out, job *j, bool wants_public) {
    usp_parts parts = {j->parts.count, j->worker_count, j, print_functions, NULL};
    j->wants_public = wants_public;
    return usp_write_parts(out, &parts, j->allocator);
}

bool usp_write_sym_names(FILE *out, const usp_sym_subject *subject, usp_sym_counts *counts) {
    job j = {subject, usp_module_allocator(subject->module), .worker_count = usp_worker_count()};
    for (size_t i = 0; i < USP_SYM_TABLE_COUNT; i++)
        usp_interner_init(&j.tables[i], j.allocator);
    bool has_memory = gather(&j) && write_texts(out, &j, USP_SYM_FILES) &&
                      write_texts(out, &j, USP_SYM_ORIGINS) && write_functions(out, &j, false) &&
                      write_functions(out, &j, true);
    for (size_t i = 0; i < j.parts.count; i++) {
        counts->functions += j.parts.items[i].records.function_count;
        counts->lines += j.parts.items[i].records.line_count;
    }

    for (worker *w = j.workers; w < j.workers + j.worker_count; w++) {
        usp_sym_gatherer_destroy(w->gatherer);
        for (size_t i = 0; i < USP_SYM_TABLE_COUNT; i++)
            usp_free(j.allocator, w->numbers[i]);
    }
    for (size_t i = 0; i < USP_SYM_TABLE_COUNT; i++)
        usp_interner_deinit(&j.tables[i]);
    usp_vector_deinit(j.allocator, &j.parts);
    return has_memory;
}
