#include "runtime/hotspot/scopes.h"

#include "machine/instruction.h"

enum {
    LONGEST_PATH = 1024,
    LONGEST_SIDE_PATH = 12,
    MAX_LOOPS = 16,
};

typedef struct path {
    uint64_t pc;
    uint64_t loops[MAX_LOOPS]; /* the branches that it has taken backwards */
    size_t loop_count;
} path;

static bool goes_round_again(path *p) {
    for (size_t i = 0; i < p->loop_count; i++)
        if (p->loops[i] == p->pc)
            return false;
    if (p->loop_count == MAX_LOOPS)
        return false;
    p->loops[p->loop_count++] = p->pc;
    return true;
}

/* Moves on by one instruction as a thread most likely does: compilers put rare cases out of line,
 * and loops turn. Sets `side` to the target of a branch that is not taken. False where the path
 * leaves the method. */
static bool follow(const usp_jvm *jvm, const usp_jvm_blob *blob, path *p, uint64_t *side) {
    usp_instruction instruction;
    if (!usp_jvm_blob_holds(blob, p->pc) ||
        !usp_decode(&usp_arch_x86_64, jvm->memory, p->pc, 0, &instruction))
        return false;
    bool jumps = instruction.flow == USP_FLOW_JUMP && instruction.is_direct;
    bool is_loop = jumps && instruction.target <= p->pc && instruction.target >= blob->code;
    if (jumps && (instruction.condition == USP_ALWAYS || (is_loop && goes_round_again(p)))) {
        p->pc = instruction.target;
        return true;
    }
    *side = jumps && !is_loop ? instruction.target : 0;
    p->pc += instruction.size;
    return jumps || instruction.flow == USP_FLOW_NEXT || instruction.flow == USP_FLOW_CALL;
}

static const usp_jvm_point *find_point_aside(const usp_jvm *jvm, const usp_jvm_blob *blob,
                                             uint64_t pc) {
    path p = {.pc = pc};
    const usp_jvm_point *point = NULL;
    uint64_t side = 0;
    for (size_t i = 0; i < LONGEST_SIDE_PATH && !point && follow(jvm, blob, &p, &side); i++)
        point = usp_jvm_point_at(blob, p.pc);
    return point;
}

/* Most instructions have no point, so they count towards the next that the thread will reach. If it
 * will return first, the nearest check that may fail says where it is. */
static const usp_jvm_point *find_nearest_point(const usp_jvm *jvm, const usp_jvm_blob *blob,
                                               uint64_t pc) {
    path p = {.pc = pc};
    const usp_jvm_point *aside = NULL;
    for (size_t i = 0; i < LONGEST_PATH; i++) {
        const usp_jvm_point *point = usp_jvm_point_at(blob, p.pc);
        uint64_t side = 0;
        if (point)
            return point;
        if (!follow(jvm, blob, &p, &side))
            break;
        if (side && !aside)
            aside = find_point_aside(jvm, blob, side);
    }
    return aside;
}

/* A scope starts with its caller's offset, its method's place in the metadata, and the offset in
 * the bytecodes. The last two count from 1, and a method's entry is at 0. */
static size_t read_chain(const usp_jvm *jvm, usp_jvm_methods *methods, const usp_jvm_blob *blob,
                         uint32_t scope, usp_language_frame *frames) {
    usp_reader r = usp_jvm_reader(jvm);
    for (size_t count = 0; count < USP_JVM_MAX_SCOPES; count++) {
        uint64_t at = blob->scopes + scope;
        scope = usp_jvm_read_number(jvm, &r, &at);
        uint64_t index = usp_jvm_read_number(jvm, &r, &at);
        uint32_t bytecode = usp_jvm_read_number(jvm, &r, &at);
        bytecode -= bytecode > 0;
        uint64_t address =
            index ? usp_read_word(&r, blob->metadata, (index - 1) * USP_JVM_WORD) : 0;
        const usp_jvm_method *method =
            r.has_failed ? NULL : usp_jvm_find_method(methods, jvm, address);
        if (!method || bytecode > method->code_size)
            return 0;
        frames[count] = usp_jvm_frame_at(method, bytecode);
        if (scope == 0)
            return address == blob->method ? count + 1 : 0;
        frames[count].traits = USP_FRAME_IS_INLINED_CALL;
    }
    return 0;
}

size_t usp_jvm_read_scopes(const usp_jvm *jvm, usp_jvm_methods *methods, const usp_jvm_blob *blob,
                           uint64_t pc, usp_language_frame frames[USP_JVM_MAX_SCOPES]) {
    bool has_started = pc >= blob->body;
    const usp_jvm_point *point =
        has_started && blob->point_count > 0 ? find_nearest_point(jvm, blob, pc) : NULL;
    if (point)
        return read_chain(jvm, methods, blob, point->scope, frames);
    const usp_jvm_method *method = usp_jvm_find_method(methods, jvm, blob->method);
    if (!method)
        return 0;
    frames[0] = usp_jvm_frame_at(method, 0);
    bool has_one_line = method->line_count == 1;
    if (has_started && !has_one_line)
        frames[0].line = 0;
    return 1;
}
