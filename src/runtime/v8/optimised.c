#include "runtime/v8/optimised.h"

#include "machine/instruction.h"
#include "runtime/v8/tables.h"

/* The words of a code's deoptimisation data. Most are placed relative to its table of inlinings. */
enum {
    TRANSLATIONS_INDEX = 0,
    SHARED_BEFORE_INLININGS = 1,
    EXITS_AFTER_INLININGS = 1,
    POINTS_AFTER_INLININGS = 4,

    POINT_WORDS = 3,
    POINT_TRANSLATION = 1,
    POINT_RETURN_OFFSET = 2, /* TurboFan's only */
};

enum {
    WRAPPER_SHARED = 8,
    ARRAY_ELEMENTS = 16,
    INLINING_SIZE = 16, /* the position of the call, and the index of the callee's literal */
    EXIT_SIZE = 4,      /* the code ends in an exit for each point, which calls the deoptimiser */
    LONGEST_DETOUR = 64,
};

static const uint64_t no_point = UINT64_MAX;

typedef struct query {
    usp_v8_functions *functions;
    const usp_v8_heap *heap;
    const usp_v8_code *code;
    usp_v8_scratch *scratch;
    usp_v8_object data, shared;
    uint64_t point_count, exits_offset;
} query;

void usp_v8_scratch_deinit(usp_v8_scratch *scratch, const usp_allocator *allocator) {
    usp_vector_deinit(allocator, &scratch->table);
    usp_vector_deinit(allocator, &scratch->other_table);
    usp_vector_deinit(allocator, &scratch->translations);
}

static usp_v8_object shared_in(const usp_v8_heap *heap, usp_v8_object array, uint64_t index) {
    usp_v8_object shared = usp_v8_follow(heap, usp_v8_element(heap, array, index));
    if (shared.type == heap->layout->types.shared_wrapper)
        shared = usp_v8_field(heap, shared, WRAPPER_SHARED);
    return usp_v8_as(shared, heap->layout->types.shared);
}

static usp_v8_object data_of(const usp_v8_heap *heap, const usp_v8_code *code) {
    return usp_v8_field(heap, code->object, heap->layout->release->code_data);
}

usp_v8_object usp_v8_shared_of_code(const usp_v8_heap *heap, const usp_v8_code *code) {
    return shared_in(heap, data_of(heap, code),
                     heap->layout->inlinings_index - SHARED_BEFORE_INLININGS);
}

int32_t usp_v8_position_of_bytecode(const usp_v8_heap *heap, usp_v8_object bytecode, int64_t offset,
                                    usp_v8_scratch *scratch) {
    const usp_v8_release *release = heap->layout->release;
    usp_v8_object array = usp_v8_field(heap, bytecode, release->bytecode_positions);
    usp_bytes table = usp_v8_copy_bytes(heap, array, &scratch->table);
    return usp_v8_find_position(release, table, offset, NULL).in_script;
}

static usp_v8_object data_field(const query *q, uint64_t index) {
    return usp_v8_follow(q->heap, usp_v8_element(q->heap, q->data, index));
}

static usp_v8_object literal(const query *q, int64_t index) {
    return shared_in(q->heap, data_field(q, q->heap->layout->literals_index), (uint64_t)index);
}

static uint64_t point_field(const query *q, uint64_t point, unsigned field) {
    uint64_t first = q->heap->layout->inlinings_index + POINTS_AFTER_INLININGS;
    uint64_t word = usp_v8_element(q->heap, q->data, first + point * POINT_WORDS + field);
    return (uint64_t)(int64_t)usp_v8_integer(word);
}

static uint64_t point_of_exit(const query *q, uint64_t offset) {
    uint64_t into_exits = offset - q->exits_offset;
    return into_exits / EXIT_SIZE < q->point_count ? into_exits / EXIT_SIZE : no_point;
}

/* The nearest points of deoptimisation on both sides of an offset. */
typedef struct neighbours {
    uint64_t offset;
    uint64_t earlier, earlier_offset; /* its instruction ends at or before the offset */
    uint64_t later, later_offset;
} neighbours;

static void consider(neighbours *n, uint64_t point, uint64_t end_of_instruction) {
    if (end_of_instruction <= n->offset && end_of_instruction >= n->earlier_offset) {
        n->earlier = point;
        n->earlier_offset = end_of_instruction;
    } else if (end_of_instruction > n->offset && end_of_instruction < n->later_offset) {
        n->later = point;
        n->later_offset = end_of_instruction;
    }
}

/* Maglev's table of safepoints lies just after the code's instructions. */
static void consider_maglev_calls(const query *q, neighbours *n) {
    uint64_t address = q->code->start + q->code->size;
    usp_buffer *buffer = &q->scratch->table;
    usp_v8_safepoints safepoints = usp_v8_read_safepoints(
        q->heap->layout->release,
        usp_v8_copy(q->heap, address, USP_V8_SAFEPOINTS_HEADER_SIZE, buffer));
    usp_bytes entries = usp_v8_copy(q->heap, address + USP_V8_SAFEPOINTS_HEADER_SIZE,
                                    (uint64_t)safepoints.count * safepoints.entry_size, buffer);
    for (size_t i = 0; entries.size && i < safepoints.count; i++) {
        uint64_t offset = 0;
        uint64_t point = 0;
        if (usp_v8_safepoint_at(&safepoints, entries, i, &offset, &point) && point < q->point_count)
            consider(n, point, offset);
    }
}

static void consider_turbofan_calls(const query *q, neighbours *n) {
    enum { POINT_SIZE = POINT_WORDS * USP_V8_WORD };
    uint64_t first = q->heap->layout->inlinings_index + POINTS_AFTER_INLININGS;
    usp_bytes points = usp_v8_copy(q->heap, q->data.address + ARRAY_ELEMENTS + first * USP_V8_WORD,
                                   q->point_count * POINT_SIZE, &q->scratch->table);
    for (size_t i = 0; i < points.size / POINT_SIZE; i++) {
        const uint8_t *field = points.data + (i * POINT_WORDS + POINT_RETURN_OFFSET) * USP_V8_WORD;
        int32_t offset = usp_v8_integer(usp_load_le64(field));
        if (offset > 0)
            consider(n, i, (uint64_t)offset);
    }
}

static neighbours find_calls_around(const query *q, uint64_t offset) {
    neighbours n = {offset, no_point, 0, no_point, UINT64_MAX};
    if (q->code->tier == USP_V8_MAGLEV)
        consider_maglev_calls(q, &n);
    else
        consider_turbofan_calls(q, &n);
    return n;
}

/* A check is a conditional jump to an exit. The code is searched without decoding it, since other
 * bytes hardly ever spell such a jump. */
static void consider_checks(const query *q, neighbours *n) {
    enum { JUMP_SIZE = 6, ESCAPE = 0x0f, CONDITIONAL_JUMP = 0x80, REACH = 1024 };
    uint64_t start = n->offset - usp_min(n->offset, REACH);
    uint64_t end = usp_min(n->offset + REACH, q->code->size);
    usp_bytes code = usp_v8_copy(q->heap, q->code->start + start, end - start, &q->scratch->table);
    for (size_t at = 0; at + JUMP_SIZE <= code.size; at++) {
        if (code.data[at] != ESCAPE || (code.data[at + 1] & 0xf0) != CONDITIONAL_JUMP)
            continue;
        uint64_t next = start + at + JUMP_SIZE;
        uint64_t point = point_of_exit(q, next + usp_load_le32(code.data + at + 2));
        if (point != no_point)
            consider(n, point, next);
    }
}

typedef struct translation {
    usp_v8_translated_call calls[USP_V8_MAX_CALLS]; /* outermost first */
    size_t count;
} translation;

static void translate(const query *q, uint64_t point, translation *result) {
    result->count = 0;
    if (point == no_point)
        return;
    usp_bytes translations =
        usp_v8_copy_bytes(q->heap, data_field(q, TRANSLATIONS_INDEX), &q->scratch->translations);
    result->count =
        usp_v8_translate(q->heap->layout->release->opcodes, translations,
                         point_field(q, point, POINT_TRANSLATION), result->calls, USP_V8_MAX_CALLS);
}

static bool add_translated_calls(const query *q, const translation *found, usp_v8_calls *calls) {
    if (found->count == 0 || literal(q, found->calls[0].literal).address != q->shared.address)
        return false;
    for (size_t i = found->count; i-- > 0;) {
        usp_v8_object shared = literal(q, found->calls[i].literal);
        int32_t position = usp_v8_position_of_bytecode(q->heap, usp_v8_bytecode_of(q->heap, shared),
                                                       found->calls[i].bytecode_offset, q->scratch);
        if (!usp_v8_add_call(q->functions, q->heap, shared, position, calls))
            return false;
    }
    return true;
}

static bool add_calls_at_position(const query *q, usp_v8_position position, usp_v8_calls *calls) {
    usp_bytes inlinings = {0};
    if (position.inlining >= 0)
        inlinings = usp_v8_copy_bytes(q->heap, data_field(q, q->heap->layout->inlinings_index),
                                      &q->scratch->other_table);
    /* The room for calls bounds this loop. */
    while (position.inlining >= 0) {
        usp_bytes inlining;
        if (!usp_bytes_slice(inlinings, (uint64_t)position.inlining * INLINING_SIZE, INLINING_SIZE,
                             &inlining))
            return false;
        int32_t callee = (int32_t)usp_load_le32(inlining.data + USP_V8_WORD);
        if (!usp_v8_add_call(q->functions, q->heap, callee < 0 ? q->shared : literal(q, callee),
                             position.in_script, calls))
            return false;
        position = usp_v8_unpack_position(usp_load_le64(inlining.data));
    }
    return usp_v8_add_call(q->functions, q->heap, q->shared, position.in_script, calls);
}

/* Maglev puts its slow paths behind the rest, and records no positions for them. Each ends by
 * jumping back. Gives the offset just before that jump's target, or else the offset itself. */
static uint64_t find_start_of_detour(const query *q, uint64_t pc, uint64_t offset) {
    usp_instruction next;
    for (size_t i = 0; i < LONGEST_DETOUR; i++, pc += next.size) {
        if (!usp_decode(&usp_arch_x86_64, q->heap->memory, pc, 0, &next) ||
            next.flow == USP_FLOW_RETURN || next.flow == USP_FLOW_STOP)
            break;
        if (next.flow == USP_FLOW_JUMP && next.condition == USP_ALWAYS) {
            uint64_t before_target = next.target - 1 - q->code->start;
            return next.is_direct && before_target < offset ? before_target : offset;
        }
    }
    return offset;
}

/* Without positions, the calls that are under way at the points on both sides are taken to be under
 * way between them. The line is that of the later point. */
static bool add_calls_between_points(const query *q, uint64_t offset, usp_v8_calls *calls) {
    neighbours n = find_calls_around(q, offset);
    consider_checks(q, &n);
    translation earlier;
    translation later;
    translate(q, n.earlier, &earlier);
    translate(q, n.later, &later);
    if (later.count == 0)
        return usp_v8_add_call(q->functions, q->heap, q->shared, USP_V8_NO_POSITION, calls);
    size_t depth = 1;
    while (depth < earlier.count && depth < later.count &&
           earlier.calls[depth - 1].bytecode_offset == later.calls[depth - 1].bytecode_offset &&
           earlier.calls[depth].literal == later.calls[depth].literal)
        depth++;
    later.count = depth;
    return add_translated_calls(q, &later, calls);
}

static bool add_calls_at_instruction(const query *q, uint64_t pc, uint64_t offset,
                                     usp_v8_calls *calls) {
    const usp_v8_release *release = q->heap->layout->release;
    usp_v8_object array = usp_v8_field(q->heap, q->code->object, release->code_positions);
    usp_bytes table = usp_v8_copy_bytes(q->heap, array, &q->scratch->table);
    bool is_last = false;
    usp_v8_position position = usp_v8_find_position(release, table, (int64_t)offset, &is_last);
    if (q->code->tier != USP_V8_MAGLEV || !is_last)
        return add_calls_at_position(q, position, calls);
    offset = find_start_of_detour(q, pc, offset);
    position = usp_v8_find_position(release, table, (int64_t)offset, &is_last);
    return is_last ? add_calls_between_points(q, offset, calls)
                   : add_calls_at_position(q, position, calls);
}

/* V8 discards code that has frames by making them return to the exits of their calls. */
static uint64_t point_of_return(const query *q, uint64_t offset) {
    if (point_of_exit(q, offset) != no_point)
        return point_of_exit(q, offset);
    neighbours n = find_calls_around(q, offset);
    return n.earlier_offset == offset ? n.earlier : no_point;
}

bool usp_v8_read_optimised_calls(usp_v8_functions *functions, const usp_v8_heap *heap,
                                 const usp_v8_code *code, uint64_t pc, bool is_exact,
                                 usp_v8_scratch *scratch, usp_v8_calls *calls, bool *is_call_site) {
    uint64_t inlinings_index = heap->layout->inlinings_index;
    query q = {functions, heap, code, scratch, data_of(heap, code), {0}, 0, 0};
    q.shared = usp_v8_shared_of_code(heap, code);
    uint64_t length = usp_v8_length(heap, q.data);
    q.point_count =
        (length - usp_min(length, inlinings_index + POINTS_AFTER_INLININGS)) / POINT_WORDS;
    q.exits_offset = usp_v8_element(heap, q.data, inlinings_index + EXITS_AFTER_INLININGS) >> 32;

    uint64_t offset = pc - code->start;
    translation found;
    translate(&q, is_exact ? point_of_exit(&q, offset) : point_of_return(&q, offset), &found);
    *is_call_site = found.count > 0 && !is_exact;
    calls->count = 0;
    return found.count > 0 ? add_translated_calls(&q, &found, calls)
                           : add_calls_at_instruction(&q, pc, offset - !is_exact, calls);
}
