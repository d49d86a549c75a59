#include "output/sym_gatherer.h"

#include "symbol/trail.h"

enum { RECENT_COUNT = 4096 };

/* Breakpad's words for what is not known. */
static const char no_name[] = "<name omitted>";

typedef struct recent_text {
    const char *text; /* borrowed from the module */
    uint32_t number;
} recent_text;

typedef struct numbering {
    usp_interner texts;
    recent_text recent[RECENT_COUNT]; /* by address, which spares hashing the text */
    USP_VECTOR(size_t) last_parts;    /* for each text, the count of parts when it was last used */
    USP_VECTOR(uint32_t) used;        /* by the current part */
} numbering;

typedef struct usp_sym_gatherer {
    const usp_allocator *allocator;
    usp_symbol_query query;
    usp_symbol_trail *trail;
    usp_arena kept; /* finished parts, and the names of functions */
    size_t part_count;

    /* The current part. */
    USP_VECTOR(usp_sym_function) functions;
    USP_VECTOR(usp_sym_line) lines;
    USP_VECTOR(usp_sym_inline) inlines;
    USP_VECTOR(size_t) open_inlines; /* those of the previous address, outermost first */

    numbering tables[USP_SYM_TABLE_COUNT];
} gatherer;

usp_sym_gatherer *usp_sym_gatherer_create(usp_module *module) {
    const usp_allocator *allocator = usp_module_allocator(module);
    gatherer *g = usp_alloc(allocator, 1, sizeof *g);
    if (!g)
        return NULL;
    g->allocator = g->kept.allocator = allocator;
    g->query = usp_symbol_query_with_flags(0, allocator);
    g->query.module = module;
    g->query.wants_extent = g->query.wants_linker_names = true;
    for (size_t i = 0; i < USP_SYM_TABLE_COUNT; i++)
        usp_interner_init(&g->tables[i].texts, allocator);
    g->trail = usp_symbol_trail_create(allocator);
    if (g->trail)
        return g;
    usp_sym_gatherer_destroy(g);
    return NULL;
}

void usp_sym_gatherer_destroy(usp_sym_gatherer *g) {
    if (!g)
        return;
    for (numbering *table = g->tables; table < g->tables + USP_SYM_TABLE_COUNT; table++) {
        usp_interner_deinit(&table->texts);
        usp_vector_deinit(g->allocator, &table->last_parts);
        usp_vector_deinit(g->allocator, &table->used);
    }
    usp_vector_deinit(g->allocator, &g->functions);
    usp_vector_deinit(g->allocator, &g->lines);
    usp_vector_deinit(g->allocator, &g->inlines);
    usp_vector_deinit(g->allocator, &g->open_inlines);
    usp_arena_deinit(&g->kept);
    usp_symbol_trail_destroy(g->trail, g->allocator);
    usp_symbol_query_deinit(&g->query);
    usp_free(g->allocator, g);
}

const usp_interner *usp_sym_gatherer_table(const usp_sym_gatherer *g, usp_sym_table table) {
    return &g->tables[table].texts;
}

static const char *or_no_name(const char *text) {
    return text && text[0] ? text : no_name;
}

/* Whether the texts of the latest answer all belong to the module, and so stay as they are. */
static bool has_lasting_texts(const gatherer *g) {
    return g->query.text.used == 0;
}

static bool number_of(gatherer *g, usp_sym_table kind, const char *text, uint32_t *number) {
    numbering *table = &g->tables[kind];
    recent_text *recent = &table->recent[usp_hash_u64((uintptr_t)text) % RECENT_COUNT];
    if (text && recent->text == text) {
        *number = recent->number;
    } else {
        if (!usp_interner_add_string(&table->texts, or_no_name(text), number) ||
            (*number == table->last_parts.count &&
             !usp_vector_push(g->allocator, &table->last_parts, 0)))
            return false;
        if (has_lasting_texts(g))
            *recent = (recent_text){text, *number};
    }
    if (table->last_parts.items[*number] == g->part_count)
        return true;
    table->last_parts.items[*number] = g->part_count;
    return usp_vector_push(g->allocator, &table->used, *number);
}

static bool continues(const usp_sym_line *earlier, const usp_sym_line *later) {
    return earlier->end == later->start && earlier->file == later->file &&
           earlier->line == later->line;
}

/* Whether the latest answer is for more of the latest function. */
static bool continues_function(gatherer *g) {
    const usp_symbol *symbol = usp_symbol_query_outermost(&g->query);
    if (!symbol || g->functions.count == 0)
        return false;
    const usp_sym_function *latest = &g->functions.items[g->functions.count - 1];
    return latest->end == g->query.offset && latest->entry == symbol->function_offset &&
           (latest->name == symbol->function ||
            strcmp(latest->name, or_no_name(symbol->function)) == 0);
}

static bool start_function(gatherer *g) {
    const usp_symbol *symbol = usp_symbol_query_outermost(&g->query);
    usp_sym_function function = {.start = g->query.offset,
                                 .entry = symbol->function_offset,
                                 .name = or_no_name(symbol->function),
                                 .is_folded = symbol->flags & USP_SYMBOL_AMBIGUOUS};
    if (!has_lasting_texts(g))
        function.name = usp_arena_copy(&g->kept, function.name, strlen(function.name));
    g->open_inlines.count = 0;
    return function.name && usp_vector_push(g->allocator, &g->functions, function);
}

static bool add_line(gatherer *g, usp_sym_function *function) {
    const usp_symbol *symbol = &g->query.symbols.items[0];
    if (!symbol->file && symbol->line == 0)
        return true;
    usp_sym_line line = {g->query.offset, function->end, 0, symbol->line};
    if (!number_of(g, USP_SYM_FILES, symbol->file, &line.file))
        return false;
    if (function->line_count && continues(&g->lines.items[g->lines.count - 1], &line)) {
        g->lines.items[g->lines.count - 1].end = line.end;
        return true;
    }
    function->line_count++;
    return usp_vector_push(g->allocator, &g->lines, line);
}

/* A record grows only while all those around it do, so each lies within the one before it. */
static bool add_inlines(gatherer *g, usp_sym_function *function) {
    size_t count = g->query.symbols.count - 1;
    for (size_t depth = 0; depth < count; depth++) {
        const usp_symbol *caller = &g->query.symbols.items[count - depth];
        usp_sym_inline record = {
            {g->query.offset, function->end, 0, caller->line}, (uint32_t)depth, 0};
        if (!number_of(g, USP_SYM_FILES, caller->file, &record.call.file) ||
            !number_of(g, USP_SYM_ORIGINS, caller[-1].function, &record.origin))
            return false;
        if (depth < g->open_inlines.count) {
            usp_sym_inline *open = &g->inlines.items[g->open_inlines.items[depth]];
            if (open->origin == record.origin && continues(&open->call, &record.call)) {
                open->call.end = record.call.end;
                continue;
            }
        }
        g->open_inlines.count = depth;
        function->inline_count++;
        if (!usp_vector_push(g->allocator, &g->open_inlines, g->inlines.count) ||
            !usp_vector_push(g->allocator, &g->inlines, record))
            return false;
    }
    g->open_inlines.count = count;
    return true;
}

/* `end` receives where the answer stops being true. */
static bool ask(gatherer *g, uint64_t offset, uint64_t limit, uint64_t *end) {
    g->query.offset = offset;
    if (!usp_symbol_trail_run(g->trail, &g->query))
        return false;
    *end = usp_min(usp_max(g->query.valid_until, offset + 1), limit);
    return true;
}

/* Moves the part's start past a function that began before it. Stops at the part's end, so that a
 * huge function is not read by many parts. */
static bool pass_earlier_function(gatherer *g, usp_sym_part *part) {
    uint64_t end = 0;
    if (!ask(g, part->start - 1, part->limit, &end))
        return false;
    bool is_in_function = g->query.symbols.count > 0;
    if (is_in_function && !start_function(g))
        return false;
    for (part->start = end; is_in_function && part->start < part->end;) {
        g->functions.items[0].end = part->start;
        if (!ask(g, part->start, part->limit, &end))
            return false;
        is_in_function = continues_function(g);
        if (is_in_function)
            part->start = end;
    }
    g->functions.count = 0;
    return true;
}

static bool add_functions(gatherer *g, usp_sym_part *part) {
    uint64_t at = part->start;
    for (uint64_t end = 0; at < part->limit; at = end) {
        if (!ask(g, at, part->limit, &end))
            return false;
        bool is_new = !continues_function(g);
        if (is_new && at >= part->end)
            break;
        if (g->query.symbols.count == 0)
            continue;
        if (is_new && !start_function(g))
            return false;
        usp_sym_function *function = &g->functions.items[g->functions.count - 1];
        function->end = end;
        if (!add_line(g, function) || !add_inlines(g, function))
            return false;
    }
    part->end = at;
    return true;
}

#define KEEP(g, vector)                                                                            \
    usp_arena_copy(&(g)->kept, (vector).items, (vector).count * sizeof *(vector).items)

static bool keep_part(gatherer *g, usp_sym_part *part) {
    for (size_t i = 0; i < USP_SYM_TABLE_COUNT; i++) {
        part->used[i].items = KEEP(g, g->tables[i].used);
        part->used[i].count = g->tables[i].used.count;
        if (!part->used[i].items)
            return false;
    }
    part->functions = KEEP(g, g->functions);
    part->lines = KEEP(g, g->lines);
    part->inlines = KEEP(g, g->inlines);
    part->function_count = g->functions.count;
    part->line_count = g->lines.count;
    return part->functions && part->lines && part->inlines;
}

bool usp_sym_gather(usp_sym_gatherer *g, usp_sym_part *part) {
    g->part_count++;
    g->functions.count = g->lines.count = g->inlines.count = 0;
    for (size_t i = 0; i < USP_SYM_TABLE_COUNT; i++)
        g->tables[i].used.count = 0;
    return (part->is_exact || pass_earlier_function(g, part)) && add_functions(g, part) &&
           keep_part(g, part);
}
