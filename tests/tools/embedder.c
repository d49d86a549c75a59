/* Does what the tool's commands do, through the public headers alone. With "starve" it prints
 * nothing of that, but fails each allocation in turn.
 *     embedder (run | starve) SYMBOLS (stack | triage) FORM PATH
 *     embedder (run | starve) SYMBOLS traces FILE
 *     embedder (run | starve) SYMBOLS dump PID FILE
 *     embedder (run | starve) SYMBOLS batch FLAGS STEP NAME BUILD_ID
 *     embedder (run | starve) SYMBOLS own */
#include "os/workers.h"
#include "support/failing_heap.h"

#include <inttypes.h>
#include <string.h>
#include <unspool/unspool.h>

enum { DEPTH = 64, MOST_OFFSETS = 1 << 16 };

static FILE *out;

static unsigned number_in(const char *text) {
    return (unsigned)strtoul(text, NULL, 0);
}

static usp_status print_and_destroy(usp_trace *trace) {
    const char *text = NULL;
    usp_status status = usp_trace_text(trace, &text, NULL);
    if (status == USP_OK)
        fputs(text, out);
    usp_trace_destroy(trace);
    return status;
}

static usp_status print_traces(const usp_snapshot *snapshot, const usp_stacks *stacks) {
    usp_status status = USP_OK;
    for (size_t i = 0; status == USP_OK && usp_snapshot_thread_at(snapshot, i); i++) {
        usp_trace *trace = NULL;
        status = usp_stacks_trace(stacks, i, &trace, NULL);
        if (status == USP_OK)
            status = print_and_destroy(trace);
    }
    return status;
}

/* Prints the traces if `form` is NULL. */
static usp_status stack(usp_context *context, const char *form, const char *path) {
    usp_snapshot *snapshot = NULL;
    usp_stacks *stacks = NULL;
    usp_stacks_options options = {.size = sizeof options, .flags = USP_STACKS_REGISTERS};
    usp_status status = usp_snapshot_open(context, path, &snapshot, NULL);
    if (status == USP_OK)
        status = usp_stacks_create(snapshot, &options, &stacks, NULL);
    if (status == USP_OK)
        status = form ? usp_stacks_write(stacks, number_in(form), out, NULL)
                      : print_traces(snapshot, stacks);
    usp_stacks_destroy(stacks);
    usp_snapshot_destroy(snapshot);
    return status;
}

static usp_status triage(usp_context *context, const char *form, const char *path) {
    usp_overview *overview = NULL;
    usp_status status = usp_overview_create(context, &path, 1, &overview, NULL);
    if (status == USP_OK)
        status = usp_overview_write(overview, number_in(form), out, NULL);
    usp_overview_destroy(overview);
    return status;
}

static usp_status dump(usp_context *context, const char *pid, const char *path) {
    FILE *file = fopen(path, "wb");
    usp_snapshot *snapshot = NULL;
    usp_status status =
        file ? usp_snapshot_capture(context, number_in(pid), &snapshot, NULL) : USP_E_SYSTEM;
    if (status == USP_OK)
        status = usp_snapshot_write_minidump(snapshot, file, NULL);
    usp_snapshot_destroy(snapshot);
    if (file)
        fclose(file);
    return status;
}

static void print_symbol(const char *how, uint64_t offset, const usp_symbol *symbol) {
    fprintf(out, "%s %" PRIx64 " %s %s %" PRIu32 " %" PRIu32 " %" PRIu32 "\n", how, offset,
            symbol->function ? symbol->function : "?", symbol->file ? symbol->file : "?",
            symbol->line, symbol->column, symbol->flags);
}

/* The offsets run backwards, so that the batch has to sort them. */
static usp_status look_up_both_ways(usp_symbolizer *symbolizer, usp_module *module, unsigned step) {
    static uint64_t offsets[MOST_OFFSETS];
    uint64_t start = 0;
    uint64_t size = 0;
    size_t count = 0;
    /* A search that has run out of memory finds no file, and so no section. */
    if (usp_module_find_section(module, ".text", &start, &size, NULL) != USP_OK)
        return USP_E_MEMORY;
    for (; count < MOST_OFFSETS && count * step < size; count++)
        offsets[count] = start + size - 1 - count * step;
    usp_status status = usp_symbolizer_lookup_batch(symbolizer, module, offsets, count, NULL);
    for (size_t i = 0; status == USP_OK && i < count; i++) {
        size_t call_count = 0;
        status = usp_symbolizer_lookup(symbolizer, module, offsets[i], &call_count, NULL);
        for (size_t call = 0; call < call_count; call++)
            print_symbol("single", offsets[i], usp_symbolizer_result(symbolizer, call));
        for (size_t call = 0; usp_symbolizer_batch_result(symbolizer, i, call); call++)
            print_symbol("batch", offsets[i], usp_symbolizer_batch_result(symbolizer, i, call));
    }
    return status;
}

static usp_status batch(usp_context *context, char **arguments) {
    usp_symbolizer_options options = {sizeof options, number_in(arguments[0])};
    usp_module_identity identity = {sizeof identity, .path = arguments[2], .code_id = arguments[3]};
    usp_symbolizer *symbolizer = NULL;
    usp_module *module = NULL;
    usp_status status = usp_module_from_identity(context, &identity, &module, NULL);
    if (status == USP_OK)
        status = usp_symbolizer_create(context, &options, &symbolizer, NULL);
    if (status == USP_OK)
        status = look_up_both_ways(symbolizer, module, number_in(arguments[1]));
    if (module && usp_module_debug_path(module))
        fprintf(out, "debug %s\n", usp_module_debug_path(module));
    for (size_t i = 0; module && usp_module_problem_at(module, i); i++)
        fprintf(out, "problem %s\n", usp_module_problem_at(module, i)->why);
    usp_module_release(module); /* the symbolizer has its own reference */
    usp_symbolizer_destroy(symbolizer);
    return status;
}

/* Only this function's frame is named, since starving libc's debug data would take minutes. */
static __attribute__((noinline)) usp_status own(usp_context *context) {
    void *frames[DEPTH];
    int count = usp_backtrace(frames, DEPTH);
    usp_trace *trace = NULL;
    usp_status status = usp_trace_from_backtrace(context, frames, 1, &trace, NULL);
    if (status == USP_OK)
        status = print_and_destroy(trace);
    if (status == USP_OK)
        status = usp_trace_capture(context, (size_t)count - 1, &trace, NULL);
    return status == USP_OK ? print_and_destroy(trace) : status;
}

static usp_status run_command(usp_context *context, char **words) {
    if (strcmp(words[0], "stack") == 0)
        return stack(context, words[1], words[2]);
    if (strcmp(words[0], "traces") == 0)
        return stack(context, NULL, words[1]);
    if (strcmp(words[0], "triage") == 0)
        return triage(context, words[1], words[2]);
    if (strcmp(words[0], "dump") == 0)
        return dump(context, words[1], words[2]);
    return strcmp(words[0], "batch") == 0 ? batch(context, words + 1) : own(context);
}

static usp_status run(const usp_allocator *allocator, char **arguments) {
    usp_context_options options = {sizeof options, .allocator = allocator,
                                   .sysroot = getenv("SYSROOT")};
    usp_context *context = NULL;
    usp_status status = usp_context_create(&options, &context, NULL);
    if (status == USP_OK)
        status = usp_context_add_symbols(context, arguments[0], NULL);
    if (status == USP_OK)
        status = run_command(context, arguments + 1);
    usp_context_destroy(context);
    return status;
}

int main(int argc, char **argv) {
    bool starves = argc > 3 && strcmp(argv[1], "starve") == 0;
    out = starves ? fopen("/dev/null", "w") : stdout;
    if (argc <= 3 || !out)
        return 2;
    if (!starves)
        return (int)run(NULL, argv + 2);
    usp_choose_worker_count(1); /* so that allocations come in the same order each time */
    return starve(run, argv + 2);
}
