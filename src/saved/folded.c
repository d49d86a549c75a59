/* Reads folded stacks: on each line, names between semicolons, outermost first, then a count.
 * The format says neither what is counted nor whether the first name is a process, as it is in our
 * files and in those of FlameGraph's perf script, or a function, as it is in py-spy's. */
#include "base/text.h"
#include "saved/reader.h"

#include <inttypes.h>

enum {
    LINES_TO_RECOGNISE = 64,
    LONGEST_PROCESS_NAME = 15, /* that Linux keeps */
    FRACTION_DIGITS = 3,
    FRACTION_SCALE = 1000,
    TINY_COUNT = 100, /* in thousandths; below it, dropping digits can cost more than 1% */
};

typedef struct stack_line {
    usp_bytes names;
    uint64_t whole, thousandths; /* of its count */
    bool has_finer_digits;       /* which are dropped */
} stack_line;

typedef struct line_source {
    usp_bytes rest;
    usp_bytes part;  /* what is left before the next line feed; carriage returns may divide it */
    uint64_t number; /* of the line that was last taken */
} line_source;

/* What holds for the whole file, and must be known before its first stack is added. */
typedef struct survey {
    bool has_marks, has_fractions, has_tiny_counts;
    /* What the first names seem to be. */
    bool proves_processes, suggests_processes, suggests_functions;
    uint64_t stack_count, paired_count; /* how many lines have a count, and how many have two */
    uint64_t bad_count, first_bad_line;
} survey;

/* One frame of the previous line. Most lines start as the previous one did, and reuse its steps. */
typedef struct step {
    size_t end; /* of its name in the line */
    usp_stack_tip tip;
} step;

typedef struct reader {
    usp_profile_builder *builder;
    bool has_processes;
    usp_bytes last_names;
    USP_VECTOR(step) steps;
    USP_VECTOR(uint32_t) frame_of_name; /* each plus 1, by the name's number */
} reader;

static bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static usp_bytes without_end_blanks(usp_bytes text) {
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Passes over blank lines and comments. Files that were joined have byte-order marks within. */
static bool take_line(line_source *source, usp_bytes *line) {
    while (source->part.size || source->rest.size) {
        if (source->part.size == 0)
            source->part = without_end_blanks(usp_take_until(&source->rest, '\n'));
        source->number++;
        *line =
            without_end_blanks(usp_without_byte_order_mark(usp_take_until(&source->part, '\r')));
        if (line->size && !usp_bytes_start_with(*line, "# ", 2))
            return true;
    }
    return false;
}

static bool parse_count(usp_bytes word, stack_line *parsed) {
    if (!usp_parse_decimal(usp_take_until(&word, '.'), &parsed->whole))
        return false;
    parsed->thousandths = 0;
    parsed->has_finer_digits = false;
    for (size_t i = 0; i < usp_max(word.size, FRACTION_DIGITS); i++) {
        unsigned digit = i < word.size ? word.data[i] - (unsigned)'0' : 0;
        if (digit > 9)
            return false;
        if (i < FRACTION_DIGITS)
            parsed->thousandths = parsed->thousandths * 10 + digit;
        else
            parsed->has_finer_digits |= digit != 0;
    }
    return true;
}

static bool parse_line(usp_bytes line, stack_line *parsed) {
    size_t start = line.size;
    while (start > 0 && !is_blank(line.data[start - 1]))
        start--;
    if (start == 0)
        return false;
    parsed->names = without_end_blanks((usp_bytes){line.data, start});
    while (parsed->names.size && is_blank(parsed->names.data[0]))
        parsed->names = usp_bytes_clip(parsed->names, 1, UINT64_MAX);
    return parse_count(usp_bytes_clip(line, start, UINT64_MAX), parsed) &&
           !memchr(line.data, 0, line.size);
}

static bool recognises(usp_bytes text) {
    line_source source = {.rest = text};
    size_t good = 0;
    size_t seen = 0;
    stack_line parsed;
    for (usp_bytes line; seen < LINES_TO_RECOGNISE && take_line(&source, &line); seen++)
        good += parse_line(line, &parsed);
    return good > 0 && good * 2 >= seen;
}

/* Whether nothing but a process can come before a frame of this name. */
static bool starts_stacks(usp_bytes name) {
    static const char *const outermost[] = {
        "_start", "clone", "clone3", "__clone", "__clone3", "runtime.goexit", "RtlUserThreadStart"};
    for (size_t i = 0; i < USP_COUNT_OF(outermost); i++)
        if (usp_text_is(name, outermost[i]))
            return true;
    return usp_is_mark_name(name);
}

/* Whether a frame of this name often follows the process, where the outermost ones are missing. */
static bool is_near_start(usp_bytes name) {
    static const char *const outer[] = {"main", "__libc_start_main", "start_thread", "[unknown]"};
    for (size_t i = 0; i < USP_COUNT_OF(outer); i++)
        if (usp_text_is(name, outer[i]))
            return true;
    return usp_bytes_start_with(name, "<module>", strlen("<module>"));
}

static bool looks_like_function(usp_bytes name) {
    if (name.size == 0 || starts_stacks(name) || is_near_start(name))
        return true;
    if (name.size > LONGEST_PROCESS_NAME) {
        usp_bytes end = usp_bytes_clip(name, name.size - 4, 4);
        return !usp_text_is(end, ".exe") && !usp_text_is(end, "wasm");
    }
    return name.data[0] != '(' && name.data[name.size - 1] == ')';
}

static void survey_stack(survey *found, const stack_line *line) {
    usp_bytes rest = line->names;
    usp_bytes first = usp_take_until(&rest, ';');
    usp_bytes second = usp_take_until(&rest, ';');
    stack_line without_count;
    found->stack_count++;
    found->paired_count += parse_line(line->names, &without_count);
    found->has_fractions |= line->thousandths != 0;
    found->has_tiny_counts |=
        line->has_finer_digits && line->whole == 0 && line->thousandths < TINY_COUNT;
    found->has_marks |= usp_is_mark_name(second);
    found->proves_processes |= starts_stacks(second);
    found->suggests_processes |= is_near_start(second);
    found->suggests_functions |= looks_like_function(first);
}

static survey survey_lines(usp_bytes text) {
    survey found = {0};
    line_source source = {.rest = text};
    stack_line parsed;
    for (usp_bytes line; take_line(&source, &line);) {
        if (parse_line(line, &parsed))
            survey_stack(&found, &parsed);
        else if (found.bad_count++ == 0)
            found.first_bad_line = source.number;
    }
    return found;
}

/* A first name that is taken for a function may still be a process, so it also names the thread,
 * where --thread finds it. */
static usp_status start_stack(reader *r, usp_bytes first, usp_stack_tip *tip, usp_error *err) {
    usp_profile_thread thread = {0};
    uint32_t frame = 0;
    usp_bytes process =
        r->has_processes && first.size ? first : usp_bytes_of_string(USP_NO_PROCESS);
    USP_TRY(usp_builder_add_text(r->builder, process, &thread.process_name, err));
    USP_TRY(usp_builder_add_text(r->builder, first, &thread.name, err));
    USP_TRY(usp_builder_add_thread(r->builder, thread, NULL, 0, &frame, err));
    return usp_builder_descend(r->builder, tip, frame, err);
}

static usp_status add_function(reader *r, usp_bytes text, usp_stack_tip *tip, usp_error *err) {
    uint32_t name = 0;
    USP_TRY(usp_builder_add_text(r->builder, text, &name, err));
    while (r->frame_of_name.count <= name)
        if (!usp_vector_push(r->builder->allocator, &r->frame_of_name, 0))
            return usp_fail_memory(err);
    uint32_t *known = &r->frame_of_name.items[name];
    if (*known == 0) {
        usp_profile_frame frame = {.owner = USP_NO_OWNER, .kind = USP_FRAME_IS_FUNCTION};
        USP_TRY(usp_builder_add_frame(r->builder, name, frame, known, err));
        ++*known;
    }
    return usp_builder_descend(r->builder, tip, *known - 1, err);
}

/* Keeps the steps that `names` has in common with the line before. */
static void keep_common_steps(reader *r, usp_bytes names) {
    size_t kept = 0;
    for (size_t start = 0; kept < r->steps.count; start = r->steps.items[kept++].end) {
        size_t end = r->steps.items[kept].end;
        if (end >= names.size || names.data[end] != ';' ||
            memcmp(names.data + start, r->last_names.data + start, end - start) != 0)
            break;
    }
    r->steps.count = kept;
    r->last_names = names;
}

static usp_status add_stack(reader *r, usp_bytes names, uint64_t weight, usp_error *err) {
    keep_common_steps(r, names);
    usp_stack_tip tip = USP_EMPTY_STACK;
    usp_bytes rest = names;
    if (r->steps.count > 0) {
        const step *last = &r->steps.items[r->steps.count - 1];
        tip = last->tip;
        rest = usp_bytes_clip(names, last->end + 1, UINT64_MAX);
    } else if (names.size == 0) {
        USP_TRY(start_stack(r, names, &tip, err));
    }
    while (rest.size) {
        usp_bytes name = usp_take_until(&rest, ';');
        bool is_process = tip.depth == 0 && r->has_processes;
        if (tip.depth == 0)
            USP_TRY(start_stack(r, name, &tip, err));
        if (name.size && !is_process)
            USP_TRY(add_function(r, name, &tip, err));
        step taken = {(size_t)(name.data - names.data) + name.size, tip};
        if (name.size && !usp_vector_push(r->builder->allocator, &r->steps, taken))
            return usp_fail_memory(err);
    }
    return usp_builder_add_values(r->builder, tip, &weight, err);
}

static uint64_t weight_of(const stack_line *line, const survey *found) {
    if (!found->has_fractions)
        return line->whole;
    return line->whole > INT64_MAX / FRACTION_SCALE
               ? UINT64_MAX
               : line->whole * FRACTION_SCALE + line->thousandths;
}

static usp_status add_stacks(reader *r, usp_bytes text, const survey *found, usp_error *err) {
    line_source source = {.rest = text};
    stack_line parsed;
    for (usp_bytes line; take_line(&source, &line);)
        if (parse_line(line, &parsed))
            USP_TRY(add_stack(r, parsed.names, weight_of(&parsed, found), err));
    return USP_OK;
}

static void warn(usp_error *warning, const survey *found) {
    if (found->bad_count) {
        usp_fail(warning, USP_E_MALFORMED, "a line that does not end in a count is left out");
        if (found->bad_count == 1)
            usp_error_add_subject(warning, "line %" PRIu64, found->first_bad_line);
        else
            usp_error_add_subject(warning, "line %" PRIu64 " and %" PRIu64 " more",
                                  found->first_bad_line, found->bad_count - 1);
    } else if (found->stack_count > 1 && found->paired_count == found->stack_count) {
        usp_fail(warning, USP_E_UNSUPPORTED,
                 "every line ends in two numbers, as in a comparison; the first is taken for part "
                 "of a name");
    } else if (found->has_tiny_counts) {
        usp_fail(warning, USP_E_UNSUPPORTED,
                 "counts are cut after three decimals, which distorts the smallest; write them in "
                 "a smaller unit");
    }
}

static usp_status read_folded(usp_profile_builder *builder, usp_bytes text, usp_error *err) {
    survey found = survey_lines(text);
    warn(&builder->warning, &found);
    builder->profile->event = USP_UNKNOWN_EVENT;
    builder->profile->quality.has_unmarked_stacks = !found.has_marks;
    USP_TRY(found.has_fractions ? usp_builder_add_column(builder, "weight", "thousandths", err)
                                : usp_builder_add_column(builder, "samples", "count", err));
    reader r = {.builder = builder,
                .has_processes = found.proves_processes ||
                                 (found.suggests_processes && !found.suggests_functions)};
    usp_status status = add_stacks(&r, text, &found, err);
    usp_vector_deinit(builder->allocator, &r.steps);
    usp_vector_deinit(builder->allocator, &r.frame_of_name);
    return status;
}

const usp_profile_reader usp_folded_reader = {recognises, read_folded};
