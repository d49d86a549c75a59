#include "triage/finding.h"

#include "base/text.h"

enum { MAX_FACET_SIZE = 256 };

const usp_named_stack *usp_signature_stack(const usp_stacks *stacks) {
    const usp_snapshot *snapshot = stacks->snapshot;
    return snapshot->threads.count ? &stacks->stacks[usp_signature_thread(snapshot)] : NULL;
}

static const char *keep(usp_stacks *stacks, const char *text) {
    return usp_arena_copy(&stacks->arena, text, strnlen(text, MAX_FACET_SIZE));
}

/* The module's identity as text. NULL when memory runs out. */
static const char *identity_of(usp_stacks *stacks, const usp_loaded_module *loaded) {
    const usp_module_report *report = &stacks->modules[loaded - stacks->snapshot->modules.items];
    const usp_identity *identity = usp_module_report_identity(loaded, report);
    char text[USP_IDENTITY_TEXT_SIZE];
    return keep(stacks, usp_identity_describe(identity, identity, text));
}

/* The program's version, or failing that its executable's identity. Empty if nothing tells either.
 * NULL when memory runs out. */
static const char *version_of(usp_stacks *stacks) {
    const usp_snapshot *snapshot = stacks->snapshot;
    const char *given = usp_snapshot_annotation(snapshot, USP_ANNOTATION_VERSION);
    if (given && given[0])
        return keep(stacks, given);
    if (snapshot->modules.count == 0)
        return "";
    const usp_loaded_module *executable = &snapshot->modules.items[0];
    bool has_version = executable->version && strpbrk(executable->version, "123456789");
    return has_version ? keep(stacks, executable->version) : identity_of(stacks, executable);
}

/* Masks the addresses in a cause, since they change from run to run. Short numbers, such as a
 * field's offset from null, stay. */
static const char *without_addresses(usp_stacks *stacks, const char *cause) {
    enum { LONGEST_KEPT_NUMBER = 4 };
    static const char mask[] = "0x...";
    char text[MAX_FACET_SIZE + sizeof mask];
    size_t length = 0;
    while (*cause && length < MAX_FACET_SIZE) {
        size_t digits =
            usp_starts_with(cause, "0x") ? strspn(cause + 2, "0123456789abcdefABCDEF") : 0;
        if (digits > LONGEST_KEPT_NUMBER && strspn(cause + 2, "0") < digits - LONGEST_KEPT_NUMBER) {
            memcpy(text + length, mask, sizeof mask - 1);
            length += sizeof mask - 1;
            cause += 2 + digits;
        } else {
            text[length++] = *cause++;
        }
    }
    return usp_arena_copy(&stacks->arena, text, length);
}

static const char *system_of(usp_stacks *stacks) {
    const usp_system *system = &stacks->snapshot->system;
    char text[MAX_FACET_SIZE];
    bool has_cpu = system->cpu != USP_CPU_UNKNOWN;
    usp_format(text, sizeof text, "%s%s%s", system->os_name ? system->os_name : "",
               system->os_name && has_cpu ? " " : "", has_cpu ? usp_cpu_name(system->cpu) : "");
    return keep(stacks, text);
}

static bool set_facets(usp_finding *finding, usp_stacks *stacks) {
    const char *cause = stacks->cause ? stacks->cause : stacks->snapshot->crash.reason;
    finding->facets[USP_FACET_VERSION] = version_of(stacks);
    finding->facets[USP_FACET_CAUSE] = without_addresses(stacks, cause ? cause : "");
    finding->facets[USP_FACET_CALLER] = stacks->blame.caller ? stacks->blame.caller : "";
    finding->facets[USP_FACET_SYSTEM] = system_of(stacks);
    for (size_t facet = 0; facet < USP_FACET_COUNT; facet++) {
        if (!finding->facets[facet])
            return false;
        if (finding->facets[facet][0] == '\0')
            finding->facets[facet] = NULL;
    }
    return true;
}

static bool has_name(const usp_named_place *place) {
    return place->symbol_count && place->symbols[place->symbol_count - 1].function;
}

static bool has_line(const usp_named_place *place) {
    return place->symbol_count && place->symbols[0].line;
}

static bool note_missing(usp_finding *finding, usp_stacks *stacks, const usp_named_place *place,
                         bool harms_signature) {
    const char *module = usp_module_name(place->loaded->module);
    usp_missing_symbols *missing = finding->missing;
    usp_missing_symbols *end = missing + finding->missing_count;
    while (missing < end && missing->module != module)
        missing++;
    if (missing == end) {
        *missing = (usp_missing_symbols){module, identity_of(stacks, place->loaded), .count = 1};
        finding->missing_count++;
    }
    missing->has_names |= has_name(place);
    missing->signature_count |= harms_signature;
    return missing->identity != NULL;
}

/* Lists the modules whose symbols would name a frame, give the line of a blamed frame, or spare a
 * guess at a caller. Nobody has symbols for the vDSO, which has no file. */
static bool list_missing(usp_finding *finding, usp_stacks *stacks, const usp_named_stack *stack) {
    const usp_blame *blame = &stacks->blame;
    size_t count = (size_t)usp_min(stack->frame_count, USP_SIGNATURE_USUAL_DEPTH);
    finding->missing = usp_arena_alloc(&stacks->arena, count, sizeof *finding->missing);
    for (size_t i = 0; finding->missing && i < count; i++) {
        const usp_named_place *place = stack->frames[i].place;
        if (!place->loaded || usp_module_given_file(place->loaded->module))
            continue;
        const usp_module_report *report =
            &stacks->modules[place->loaded - stacks->snapshot->modules.items];
        bool is_blamed = blame->is_placed && (i == blame->frame || i == blame->last_frame);
        bool is_on_the_way = !blame->is_placed || i < blame->last_frame;
        bool forces_guess = i + 1 < count && stack->frames[i + 1].frame.method == USP_METHOD_SCAN;
        bool is_lacking = !has_name(place) || (is_blamed && !has_line(place));
        bool harms_signature = (is_blamed && !has_name(place)) || (is_on_the_way && forces_guess);
        bool is_stray =
            stack->frames[i].frame.method == USP_METHOD_SCAN && !is_blamed && !is_on_the_way;
        if (!report->has_debug_file && (is_lacking || harms_signature) && !is_stray &&
            !note_missing(finding, stacks, place, harms_signature))
            return false;
    }
    return finding->missing != NULL;
}

static unsigned merit_of(const usp_stacks *stacks, const usp_named_stack *stack) {
    enum { FOR_A_LINE = 4, FOR_A_CAUSE = 2, FOR_CERTAINTY = 1 };
    unsigned merit = stacks->cause ? FOR_A_CAUSE : 0;
    if (stack && stacks->blame.is_placed) {
        const usp_named_frame *blamed = &stack->frames[stacks->blame.frame];
        merit += has_line(blamed->place) ? FOR_A_LINE : 0;
        merit += blamed->doubt == USP_DOUBT_NONE ? FOR_CERTAINTY : 0;
    }
    return merit;
}

bool usp_finding_init(usp_finding *finding, const usp_triage_input *input, usp_stacks *stacks) {
    const usp_named_stack *stack = usp_signature_stack(stacks);
    uint64_t time = stacks->snapshot->facts.time;
    *finding = (usp_finding){.input = input,
                             .stacks = stacks,
                             .time = time ? time : input->time,
                             .merit = merit_of(stacks, stack)};
    return set_facets(finding, stacks) && (!stack || list_missing(finding, stacks, stack));
}
