/* The FILE, INLINE_ORIGIN, FUNC, INLINE, line and PUBLIC records. They are gathered before any is
 * written, since readers want the numbered ones first. */
#include "base/interner.h"
#include "output/sym.h"
#include "output/text.h"
#include "symbol/demangle.h"
#include "symbol/source.h"
#include "unwind/find_rule.h"

#include <inttypes.h>

/* Breakpad's words for what is not known. */
static const char no_name[] = "<name omitted>";

typedef struct line_record {
    uint64_t start, end;
    uint32_t file, line;
} line_record;

typedef struct inline_record {
    line_record call;
    uint32_t depth, origin;
} inline_record;

/* One contiguous part of a function. Its lines and inlines end where the next one's start. */
typedef struct function_record {
    uint64_t start, end;
    uint64_t entry;
    size_t first_line, first_inline;
    uint32_t name;
    bool is_folded;
} function_record;

typedef struct sweep {
    const usp_sym_subject *subject;
    const usp_allocator *allocator;
    usp_symbol_query query;
    usp_interner files, origins, names; /* as the sources have them, mangled or not */
    USP_VECTOR(function_record) functions;
    USP_VECTOR(line_record) lines;
    USP_VECTOR(inline_record) inlines;
    size_t first_line;               /* of the latest function */
    USP_VECTOR(size_t) open_inlines; /* those of the previous address, outermost first */
} sweep;

static bool number_of(usp_interner *table, const char *text, uint32_t *number) {
    return usp_interner_add_string(table, text && text[0] ? text : no_name, number);
}

static bool continues(const line_record *earlier, const line_record *later) {
    return earlier->end == later->start && earlier->file == later->file &&
           earlier->line == later->line;
}

static bool is_same_function(const function_record *earlier, const function_record *later) {
    return earlier->end == later->start && earlier->entry == later->entry &&
           earlier->name == later->name;
}

static bool add_function(sweep *s, const usp_symbol *symbol, uint64_t start, uint64_t end) {
    function_record function = {.start = start,
                                .end = end,
                                .entry = symbol->function_offset,
                                .first_line = s->lines.count,
                                .first_inline = s->inlines.count,
                                .is_folded = symbol->flags & USP_SYMBOL_AMBIGUOUS};
    if (!number_of(&s->names, symbol->function, &function.name))
        return false;
    size_t count = s->functions.count;
    if (count && is_same_function(&s->functions.items[count - 1], &function)) {
        s->functions.items[count - 1].end = end;
        return true;
    }
    s->open_inlines.count = 0;
    s->first_line = s->lines.count;
    return usp_vector_push(s->allocator, &s->functions, function);
}

static bool add_line(sweep *s, const usp_symbol *symbol, uint64_t start, uint64_t end) {
    if (!symbol->file && symbol->line == 0)
        return true;
    line_record line = {start, end, 0, symbol->line};
    if (!number_of(&s->files, symbol->file, &line.file))
        return false;
    size_t count = s->lines.count;
    if (count > s->first_line && continues(&s->lines.items[count - 1], &line)) {
        s->lines.items[count - 1].end = end;
        return true;
    }
    return usp_vector_push(s->allocator, &s->lines, line);
}

/* A record grows only while all those around it do, so each lies within the one before it. */
static bool add_inlines(sweep *s, uint64_t start, uint64_t end) {
    size_t count = s->query.symbols.count - 1;
    for (size_t depth = 0; depth < count; depth++) {
        const usp_symbol *caller = &s->query.symbols.items[count - depth];
        inline_record record = {{start, end, 0, caller->line}, (uint32_t)depth, 0};
        if (!number_of(&s->files, caller->file, &record.call.file) ||
            !number_of(&s->origins, caller[-1].function, &record.origin))
            return false;
        if (depth < s->open_inlines.count) {
            inline_record *open = &s->inlines.items[s->open_inlines.items[depth]];
            if (open->origin == record.origin && continues(&open->call, &record.call)) {
                open->call.end = end;
                continue;
            }
        }
        s->open_inlines.count = depth;
        if (!usp_vector_push(s->allocator, &s->open_inlines, s->inlines.count) ||
            !usp_vector_push(s->allocator, &s->inlines, record))
            return false;
    }
    s->open_inlines.count = count;
    return true;
}

static bool gather(sweep *s, uint64_t start, uint64_t limit) {
    usp_symbol_query *query = &s->query;
    for (uint64_t end = 0; start < limit; start = end) {
        query->offset = start;
        if (!usp_symbol_query_run(query))
            return false;
        end = usp_min(usp_max(query->valid_until, start + 1), limit);
        if (query->symbols.count &&
            !(add_function(s, usp_symbol_query_outermost(query), start, end) &&
              add_line(s, &query->symbols.items[0], start, end) && add_inlines(s, start, end)))
            return false;
    }
    return true;
}

static void write_name(FILE *out, sweep *s, const char *name) {
    usp_arena_clear(&s->query.text);
    usp_write_plain(out, usp_demangle(name, true, &s->query.text), "");
    fputc('\n', out);
}

/* x86 callers on Windows cannot be unwound without it. */
static uint32_t parameter_size(const usp_sym_subject *subject, uint64_t offset) {
    if (!subject->is_windows || subject->file->cpu != USP_CPU_X86)
        return 0;
    usp_rule_query query = {subject->module, &usp_arch_x86, offset, true, false, NULL};
    usp_found_rule found;
    return usp_find_rule(&query, &found) && found.source ? found.rule.parameter_size : 0;
}

/* A PUBLIC record has no size and runs on to the next record, so it serves only where that is
 * true. Any other bare name becomes a FUNC without lines. */
static bool is_public(const function_record *function) {
    const function_record *next = function + 1;
    return next->start == function->end && next->first_line == function->first_line &&
           next->first_inline == function->first_inline;
}

static void write_function(FILE *out, sweep *s, const function_record *function) {
    fprintf(out, "%s %s%" PRIx64, is_public(function) ? "PUBLIC" : "FUNC",
            function->is_folded ? "m " : "", function->start);
    if (!is_public(function))
        fprintf(out, " %" PRIx64, function->end - function->start);
    fprintf(out, " %" PRIx32 " ", parameter_size(s->subject, function->start));
    write_name(out, s, usp_interner_get(&s->names, function->name));

    for (size_t i = function->first_inline; i < function[1].first_inline; i++) {
        const inline_record *r = &s->inlines.items[i];
        fprintf(out,
                "INLINE %" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIx64 " %" PRIx64 "\n",
                r->depth, r->call.line, r->call.file, r->origin, r->call.start,
                r->call.end - r->call.start);
    }
    for (size_t i = function->first_line; i < function[1].first_line; i++) {
        const line_record *r = &s->lines.items[i];
        fprintf(out, "%" PRIx64 " %" PRIx64 " %" PRIu32 " %" PRIu32 "\n", r->start,
                r->end - r->start, r->line, r->file);
    }
}

static bool write_records(FILE *out, sweep *s, usp_sym_counts *counts) {
    counts->functions = s->functions.count;
    counts->lines = s->lines.count;
    function_record sentinel = {.first_line = s->lines.count, .first_inline = s->inlines.count};
    if (!usp_vector_push(s->allocator, &s->functions, sentinel))
        return false;
    for (uint32_t i = 0; i < s->files.entries.count; i++) {
        fprintf(out, "FILE %" PRIu32 " ", i);
        usp_write_plain(out, usp_interner_get(&s->files, i), "");
        fputc('\n', out);
    }
    for (uint32_t i = 0; i < s->origins.entries.count; i++) {
        fprintf(out, "INLINE_ORIGIN %" PRIu32 " ", i);
        write_name(out, s, usp_interner_get(&s->origins, i));
    }
    for (int wants_public = 0; wants_public <= 1; wants_public++)
        for (size_t i = 0; i < counts->functions; i++)
            if (is_public(&s->functions.items[i]) == wants_public)
                write_function(out, s, &s->functions.items[i]);
    return true;
}

bool usp_write_sym_names(FILE *out, const usp_sym_subject *subject, usp_sym_counts *counts) {
    const usp_allocator *allocator = usp_module_allocator(subject->module);
    sweep s = {subject, allocator, .query = usp_symbol_query_with_flags(0, allocator)};
    s.query.module = subject->module;
    s.query.wants_extent = s.query.wants_linker_names = true;
    usp_interner *tables[] = {&s.files, &s.origins, &s.names};
    for (size_t i = 0; i < USP_COUNT_OF(tables); i++)
        usp_interner_init(tables[i], allocator);

    bool has_memory = true;
    const usp_binary *file = subject->file;
    for (size_t i = 0; i < file->segments.count && has_memory; i++) {
        const usp_segment *segment = &file->segments.items[i];
        uint64_t start = segment->address - file->link_base;
        has_memory = !usp_sym_sweeps_segment(file, i) || gather(&s, start, start + segment->size);
    }
    has_memory = has_memory && write_records(out, &s, counts);

    for (size_t i = 0; i < USP_COUNT_OF(tables); i++)
        usp_interner_deinit(tables[i]);
    usp_vector_deinit(allocator, &s.functions);
    usp_vector_deinit(allocator, &s.lines);
    usp_vector_deinit(allocator, &s.inlines);
    usp_vector_deinit(allocator, &s.open_inlines);
    usp_symbol_query_deinit(&s.query);
    return has_memory;
}
