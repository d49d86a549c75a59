#include "self/backtrace_record.h"

#include "self/host.h"

enum {
    SHOWN_AT_TOP = 48,
    SHOWN_AT_ROOT = 32,
};

static const char signature[] = "unspool-trace-1";

size_t usp_backtrace_next_shown(size_t index, size_t count) {
    bool skips = index + 1 == SHOWN_AT_TOP && count > USP_BACKTRACE_MAX_SHOWN;
    return skips ? count - SHOWN_AT_ROOT : index + 1;
}

bool usp_backtrace_next_frame(const usp_frame *frames, size_t count, size_t *position,
                              usp_placed_frame *placed) {
    if (*position >= count)
        return false;
    placed->index = *position;
    *position = usp_backtrace_next_shown(*position, count);
    placed->frame = frames[placed->index];
    usp_image image;
    if (!usp_image_find((uintptr_t)usp_frame_lookup_address(&placed->frame), &image)) {
        placed->load_address = 0;
        placed->identity = (usp_identity){0};
        placed->path[0] = '\0';
    } else if (image.start != placed->load_address) {
        placed->load_address = image.start;
        usp_image_identify(&image, &placed->identity, placed->path);
    }
    return true;
}

void usp_backtrace_record_add_head(usp_safe_text *record, const usp_backtrace_head *head,
                                   const usp_frame *frames, size_t count) {
    usp_safe_add(record, signature);
    usp_safe_add_hex(record, " ", head->cpu, 0);
    usp_safe_add_hex(record, " ", head->end, 0);
    usp_safe_add_hex(record, " ", head->pid, 0);
    size_t first_count = count > USP_BACKTRACE_MAX_SHOWN ? SHOWN_AT_TOP : count;
    for (size_t i = 0; i < first_count && frames[i].sp; i++)
        usp_safe_add_hex(record, " ", frames[i].sp, 0);
    usp_safe_add(record, "\n");
}

void usp_backtrace_record_add_frame(usp_safe_text *record, const usp_placed_frame *placed) {
    const usp_identity *identity = &placed->identity;
    const uint64_t numbers[] = {placed->index,        placed->frame.pc,     placed->frame.flags,
                                placed->frame.method, placed->load_address, identity->timestamp,
                                identity->image_size};
    for (size_t i = 0; i < USP_COUNT_OF(numbers); i++)
        usp_safe_add_hex(record, i ? " " : "", numbers[i], 0);
    usp_safe_add(record, " x");
    for (size_t i = 0; i < identity->build_id_size; i++)
        usp_safe_add_hex(record, "", identity->build_id[i], 2);
    usp_safe_add(record, " ");
    usp_safe_add_name(record, placed->path);
    usp_safe_add(record, "\n");
}

static bool take_numbers(usp_bytes *line, uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!usp_parse_hex(usp_take_word(line), &numbers[i]))
            return false;
    return true;
}

bool usp_backtrace_record_take_head(usp_bytes *record, usp_backtrace_head *head) {
    usp_bytes line;
    uint64_t numbers[3];
    if (!usp_take_line(record, &line))
        return false;
    if (!usp_text_is(usp_take_word(&line), signature) ||
        !take_numbers(&line, numbers, USP_COUNT_OF(numbers)))
        return false;
    *head = (usp_backtrace_head){(usp_cpu)(uint8_t)numbers[0], (usp_end)(uint8_t)numbers[1],
                                 numbers[2], line};
    return usp_arch_of(head->cpu) != NULL;
}

static bool take_build_id(usp_bytes *line, usp_identity *identity) {
    usp_bytes digits = usp_bytes_clip(usp_take_word(line), 1, UINT64_MAX);
    uint8_t id[USP_MAX_BUILD_ID_SIZE];
    if (digits.size > 2 * sizeof id || !usp_parse_hex_bytes(digits, id))
        return false;
    usp_identity_set_build_id(identity, (usp_bytes){id, digits.size / 2});
    return true;
}

bool usp_backtrace_record_take_frame(usp_bytes *record, usp_placed_frame *placed) {
    usp_bytes line;
    uint64_t numbers[7];
    if (!usp_take_line(record, &line) || !take_numbers(&line, numbers, USP_COUNT_OF(numbers)))
        return false;
    placed->index = (size_t)numbers[0];
    placed->frame = (usp_frame){
        .pc = numbers[1], .flags = (uint32_t)numbers[2], .method = (usp_method)(uint8_t)numbers[3]};
    placed->load_address = numbers[4];
    placed->identity =
        (usp_identity){.timestamp = (uint32_t)numbers[5], .image_size = (uint32_t)numbers[6]};
    if (!take_build_id(&line, &placed->identity))
        return false;
    usp_safe_text path = USP_SAFE_TEXT_IN(placed->path);
    usp_safe_add_bytes(&path, line);
    return true;
}
