#include "source/perf/linux/late_reader.h"

#include "os/thread.h"

enum { MAX_READINGS = 6, LONGEST_DELAY_MS = 100 };

void usp_late_reader_deinit(usp_late_reader *reader) {
    usp_vector_deinit(reader->mixer.allocator, &reader->earlier);
    usp_mixer_deinit(&reader->mixer);
}

static bool is_same_function(const usp_entry *a, const usp_entry *b) {
    usp_language_call_text first = usp_languages_describe(a->owner.languages, (uint32_t)a->place);
    usp_language_call_text second = usp_languages_describe(b->owner.languages, (uint32_t)b->place);
    return first.function == second.function && first.file == second.file;
}

/* Whether the thread has only gone deeper, or only returned, between the last two readings. To ask
 * for equal stacks would drop most samples of code that makes many calls, and so skew the
 * shares. */
static bool do_readings_agree(const usp_late_reader *reader) {
    size_t count = (size_t)usp_min(reader->earlier.count, reader->mixer.entries.count);
    for (size_t i = 0; i < count; i++)
        if (!is_same_function(&reader->earlier.items[i], &reader->mixer.entries.items[i]))
            return false;
    return true;
}

bool usp_late_reader_read(usp_late_reader *reader, usp_processes *processes, usp_sample *sample,
                          usp_late_outcome *outcome) {
    const usp_thread_state *state = &sample->state;
    usp_mixer *mixer = &reader->mixer;
    usp_walk thread = {
        .space = state->space, .registers = &state->registers, .memory = &state->memory};
    *outcome = USP_LATE_IS_TORN;
    if (usp_monotonic_ns() > sample->time + LONGEST_DELAY_MS * USP_NS_PER_MS)
        return true;
    reader->earlier.count = 0;
    for (int i = 0; i < MAX_READINGS; i++) {
        bool is_whole = false;
        usp_page_copies_forget(&processes->pages);
        if (!usp_mixer_read_alone(mixer, &state->mixed, &thread, &is_whole))
            return false;
        if (!is_whole)
            continue;
        if (mixer->entries.count == 0) {
            *outcome = USP_LATE_HAS_NONE;
            return true;
        }
        if (reader->earlier.count > 0 && do_readings_agree(reader)) {
            *outcome = USP_LATE_HAS_FRAMES;
            sample->is_walked = true;
            sample->stack =
                (usp_stack){reader->earlier.items, reader->earlier.count, .end = USP_END_ROOT};
            return true;
        }
        reader->earlier.count = 0;
        if (!usp_vector_append(mixer->allocator, &reader->earlier, mixer->entries.items,
                               mixer->entries.count))
            return false;
    }
    return true;
}
