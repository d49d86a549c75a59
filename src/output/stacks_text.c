/* A snapshot's stacks as text for people: the crash, the threads, and the modules to look into. */
#include "output/stacks.h"

#include "base/text.h"
#include "output/styled_text.h"
#include "snapshot/likeness.h"

#include <inttypes.h>

enum { MESSAGE_SIZE = 2048, TWINS_ON_A_LINE = 6 };

typedef struct writer {
    usp_styled_stream to;
    const usp_stacks *stacks;
    const usp_twin *twins; /* NULL if each thread is shown by itself */
} writer;

static void put_annotation(const writer *w, const usp_annotation *annotation) {
    /* The cause already quotes the program's last words. */
    if (w->stacks->cause && strcmp(annotation->key, USP_ANNOTATION_MESSAGE) == 0)
        return;
    usp_write_styled(&w->to, "\n  ", USP_TEXT_FAINT, annotation->key);
    usp_write_styled(&w->to, ": ", USP_TEXT_PLAIN, annotation->value);
}

static void put_heading(const writer *w) {
    const usp_snapshot *snapshot = w->stacks->snapshot;
    usp_write_styled(&w->to, "", USP_TEXT_STRONG, snapshot->name);
    usp_write_styled(&w->to, ": ", USP_TEXT_PLAIN,
                     snapshot->system.os_name ? snapshot->system.os_name : "unknown system");
    usp_write_styled(&w->to, " ", USP_TEXT_PLAIN, snapshot->system.os_version);
    usp_write_styled(&w->to, ", ", USP_TEXT_PLAIN, usp_cpu_name(snapshot->system.cpu));
    if (snapshot->pid && snapshot->file)
        fprintf(w->to.out, ", process %" PRIu64, snapshot->pid);
    if (snapshot->crash.reason) {
        usp_write_styled(&w->to, "\nCrash: ", USP_TEXT_ALARMING, snapshot->crash.reason);
        if (!snapshot->lacks_crash_address)
            fprintf(w->to.out, " at 0x%" PRIx64, snapshot->crash.address);
    }
    usp_write_styled(&w->to, "\nCause: ", USP_TEXT_STRONG, w->stacks->cause);
    usp_write_styled(&w->to, "\nIncomplete: ", USP_TEXT_DOUBTFUL, snapshot->facts.truncation);
    usp_write_styled(&w->to, "\nAssertion: ", USP_TEXT_PLAIN, snapshot->assertion);
    for (size_t i = 0; i < snapshot->facts.annotations.count; i++)
        put_annotation(w, &snapshot->facts.annotations.items[i]);
    putc('\n', w->to.out);
}

static void put_thread_name(const writer *w, size_t index, usp_text_style style) {
    const usp_snapshot_thread *thread = &w->stacks->stacks[index].thread->view;
    fprintf(w->to.out, "%" PRIu64, thread->id);
    usp_write_styled(&w->to, " ", style, thread->name);
}

static void put_twins(const writer *w, size_t first) {
    size_t count = 0;
    for (size_t i = w->twins[first].next; i != USP_NO_THREAD; i = w->twins[i].next)
        count++;
    if (count == 0)
        return;
    char number[USP_GROUPED_NUMBER_SIZE];
    fprintf(w->to.out, ", and %s more with the same stack", usp_format_grouped(count, number));
    size_t listed = 0;
    for (size_t i = w->twins[first].next; i != USP_NO_THREAD; i = w->twins[i].next) {
        fputs(listed % TWINS_ON_A_LINE == 0 ? "\n  also " : " ", w->to.out);
        put_thread_name(w, i, USP_TEXT_PLAIN);
        if (++listed < count)
            putc(',', w->to.out);
    }
}

static void put_thread(const writer *w, size_t index, bool has_crashed) {
    fputs("\nThread ", w->to.out);
    put_thread_name(w, index, USP_TEXT_STRONG);
    usp_write_styled(&w->to, " ", USP_TEXT_ALARMING, has_crashed ? "(crashed)" : NULL);
    if (w->twins)
        put_twins(w, index);
    putc('\n', w->to.out);
    usp_write_stack_text(w->to.out, w->stacks, &w->stacks->stacks[index], w->to.is_coloured);
}

/* NULL if all is well. */
static const char *describe_lack(const usp_module_report *report) {
    if (report->has_debug_file)
        return NULL;
    if (!report->has_binary)
        return "no binary or symbols were found";
    return report->has_names ? "no debug information; names are from its symbol table"
                             : "no debug information";
}

static void put_module(const writer *w, const usp_loaded_module *loaded,
                       const usp_module_report *report) {
    const usp_identity *identity = usp_module_report_identity(loaded, report);
    char id[USP_IDENTITY_TEXT_SIZE];
    char message[MESSAGE_SIZE];
    usp_write_styled(&w->to, "  ", USP_TEXT_STRONG, usp_module_name(loaded->module));
    usp_write_styled(&w->to, " ", USP_TEXT_FAINT, usp_identity_describe(identity, identity, id));
    usp_write_styled(&w->to, "\n      ", USP_TEXT_PLAIN,
                     report->problem && !report->has_binary ? NULL : describe_lack(report));
    for (size_t i = 0; i < report->problems.count; i++)
        usp_write_styled(
            &w->to, "\n      ", USP_TEXT_DOUBTFUL,
            usp_error_format(report->problems.items[i].error, message, sizeof message));
    if (report->is_unverified && !loaded->misfit)
        usp_write_styled(&w->to, "\n      ", USP_TEXT_DOUBTFUL,
                         "unverified: its file was chosen by name alone");
    putc('\n', w->to.out);
}

static void put_modules(const writer *w) {
    const usp_snapshot *snapshot = w->stacks->snapshot;
    const char *heading = "\nModules with missing, mismatched or unverified symbols:\n";
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        const usp_module_report *report = &w->stacks->modules[i];
        const usp_loaded_module *loaded = &snapshot->modules.items[i];
        bool is_vdso = report->has_binary && !usp_module_search(loaded->module, USP_ROLE_CODE);
        if (!report->is_used || is_vdso ||
            !(describe_lack(report) || report->problems.count || report->is_unverified))
            continue;
        fputs(heading, w->to.out);
        heading = "";
        put_module(w, loaded, report);
    }
}

void usp_write_crash_text(FILE *out, const usp_stacks *stacks, bool is_coloured) {
    const usp_snapshot *snapshot = stacks->snapshot;
    writer w = {.to = {out, is_coloured}, .stacks = stacks};
    put_heading(&w);
    if (snapshot->crash.thread)
        put_thread(&w, snapshot->crashed_thread, true);
    else if (snapshot->details.has_requesting_thread)
        put_thread(&w, snapshot->details.requesting_thread, false);
}

void usp_write_stacks_text(FILE *out, const usp_stacks *stacks, bool is_coloured) {
    const usp_snapshot *snapshot = stacks->snapshot;
    usp_twin *twins = usp_find_twins(stacks, snapshot->allocator);
    writer w = {{out, is_coloured}, stacks, twins};
    put_heading(&w);
    if (snapshot->crash.thread)
        put_thread(&w, snapshot->crashed_thread, true);
    for (size_t i = 0; i < snapshot->threads.count; i++)
        if (i != snapshot->crashed_thread && (!twins || twins[i].is_first))
            put_thread(&w, i, false);
    put_modules(&w);
    usp_free(snapshot->allocator, twins);
}
