#include "runtime/v8/code.h"

#include "machine/instruction.h"
#include "runtime/v8/hints.h"

enum {
    STREAM_CODE = 8,
    CODE_START = 40,
    CODE_ALIGNMENT = 64,
    PAGE_BYTES = 4096,
    CHUNK_SIZE = 256 << 10, /* only large code crosses a multiple of this size */
    LARGEST_CODE = 4 << 20,
    SEARCHES_SPARED_FOR_EACH_PAGE = 4, /* that a fruitless search has read */
    LONGEST_BASELINE_ENTRY = 64,
};

static usp_v8_tier tier_of(const usp_v8_layout *layout, uint64_t flags) {
    uint64_t kind = flags & layout->kind_mask;
    if (kind == layout->release->regexp_kind)
        return USP_V8_REGEXP;
    /* The kind before that of regular expressions is a builtin's. */
    if (kind + 1 == layout->release->regexp_kind || kind + 1 == layout->baseline_kind)
        return USP_V8_INTERPRETER_COPY;
    uint64_t above_baseline = kind - layout->baseline_kind;
    return above_baseline <= USP_V8_TURBOFAN - USP_V8_BASELINE
               ? (usp_v8_tier)(USP_V8_BASELINE + above_baseline)
               : USP_V8_OTHER_CODE;
}

/* False if the memory cannot be read. The tier is USP_V8_NO_CODE unless code starts there. */
static bool read_code_at(const usp_v8_heap *heap, uint64_t start, usp_v8_code *code) {
    const usp_v8_layout *layout = heap->layout;
    const usp_v8_release *release = layout->release;
    uint8_t header[STREAM_CODE + USP_V8_WORD];
    *code = (usp_v8_code){0};
    if (!usp_memory_read(heap->memory, start - layout->stream_header_size, header, sizeof header))
        return false;
    /* Code that is being moved has its new address, without a tag, in place of its map. */
    uint64_t map = usp_load_le64(header);
    uint64_t owner = usp_load_le64(header + STREAM_CODE);
    if (!usp_v8_is_pointer(map | 1) || !usp_v8_is_pointer(owner))
        return true;
    uint64_t present_start = usp_v8_is_pointer(map) ? start : map + layout->stream_header_size;
    usp_v8_object object = usp_v8_as(usp_v8_follow(heap, owner), layout->types.code);
    uint64_t claimed_start = usp_v8_word(heap, object, CODE_START);
    if (!object.address || (claimed_start != start && claimed_start != present_start))
        return true;
    uint64_t size = usp_v8_read(heap, object, release->code_size, sizeof(uint32_t));
    *code = (usp_v8_code){tier_of(layout, usp_v8_read(heap, object, release->code_flags, 1)),
                          object, start, usp_min(size, LARGEST_CODE)};
    return true;
}

static bool holds(const usp_v8_code *code, uint64_t address) {
    return address - code->start < code->size;
}

void usp_v8_code_finder_deinit(usp_v8_code_finder *finder) {
    usp_map_deinit(&finder->start_by_page);
    usp_map_deinit(&finder->barren_pages);
}

usp_v8_code usp_v8_find_code(usp_v8_code_finder *finder, const usp_v8_heap *heap, uint64_t address,
                             bool may_be_large) {
    uint64_t page = address - address % PAGE_BYTES;
    usp_v8_code code = {0};
    const usp_map_value *hint = usp_map_find(&finder->start_by_page, page);
    if (hint && read_code_at(heap, hint->number, &code) && holds(&code, address))
        return code;
    usp_map_value *spared = usp_map_find(&finder->barren_pages, page);
    if (spared && spared->number > 0) {
        spared->number--;
        return (usp_v8_code){0};
    }
    uint64_t reach = may_be_large ? LARGEST_CODE : address % CHUNK_SIZE;
    uint64_t back = address % CODE_ALIGNMENT;
    while (back < reach && read_code_at(heap, address - back, &code) && code.tier == USP_V8_NO_CODE)
        back += CODE_ALIGNMENT;
    if (code.tier == USP_V8_NO_CODE)
        usp_v8_keep_hint(&finder->barren_pages, page,
                         back / PAGE_BYTES * SEARCHES_SPARED_FOR_EACH_PAGE);
    if (!holds(&code, address))
        return (usp_v8_code){0};
    if (code.start < page)
        usp_v8_keep_hint(&finder->start_by_page, page, code.start);
    return code;
}

bool usp_v8_is_before_first_call(const usp_v8_heap *heap, const usp_v8_code *code, uint64_t pc) {
    if (pc - code->start > LONGEST_BASELINE_ENTRY)
        return false;
    usp_instruction instruction;
    for (uint64_t at = code->start; at < pc; at += instruction.size)
        if (!usp_decode(&usp_arch_x86_64, heap->memory, at, 0, &instruction) ||
            instruction.flow == USP_FLOW_CALL)
            return false;
    return true;
}
