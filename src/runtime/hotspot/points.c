#include "runtime/hotspot/points.h"

#include "base/sorted.h"
#include "machine/instruction.h"

/* In instructions. */
enum {
    LONGEST_PATH = 1024,
    LONGEST_SIDE_PATH = 12,
    LONGEST_WAY_TO_POLL = 16,
};

enum { MAX_LOOPS = 16 };

/* The path through the code that a thread most likely takes: it passes over forward branches, since
 * compilers put rare cases out of line, and goes round loops. */
typedef struct path {
    const usp_jvm *jvm;
    const usp_jvm_blob *blob;
    uint64_t pc;
    uint64_t loops[MAX_LOOPS]; /* the branches that it has taken backwards */
    size_t loop_count;

    size_t loops_left;
    size_t steps_since_loop;
    bool has_called; /* the latest instruction was a call */
    uint64_t side;   /* the target of the forward branch that was just passed over, or 0 */
} path;

static bool decode(const path *p, usp_instruction *instruction) {
    return usp_jvm_blob_holds(p->blob, p->pc) &&
           usp_decode(&usp_arch_x86_64, p->jvm->memory, p->pc, 0, instruction);
}

static bool is_branch(const usp_instruction *instruction) {
    return instruction->flow == USP_FLOW_JUMP && instruction->condition != USP_ALWAYS;
}

/* Whether the path takes the backward branch at its pc. It takes each such branch once. */
static bool turns_loop(path *p) {
    bool has_turned = p->loop_count == MAX_LOOPS;
    for (size_t i = 0; i < p->loop_count; i++)
        has_turned |= p->loops[i] == p->pc;
    if (has_turned) {
        p->loops_left++;
        p->steps_since_loop = 0;
    } else {
        p->loops[p->loop_count++] = p->pc;
    }
    return !has_turned;
}

/* Moves on by one instruction. False where the path leaves the method. */
static bool follow(path *p) {
    usp_instruction instruction;
    if (!decode(p, &instruction))
        return false;
    bool jumps = instruction.flow == USP_FLOW_JUMP && instruction.is_direct;
    bool is_backward = instruction.target <= p->pc && instruction.target >= p->blob->code;
    p->steps_since_loop++;
    p->has_called = instruction.flow == USP_FLOW_CALL;
    p->side = is_branch(&instruction) && !is_backward ? instruction.target : 0;
    bool is_taken = jumps && (!is_branch(&instruction) || (is_backward && turns_loop(p)));
    p->pc = is_taken ? instruction.target : p->pc + instruction.size;
    return jumps || p->has_called || instruction.flow == USP_FLOW_NEXT;
}

/* A check that fails soon calls the JVM, so the point of that call tells where the check is. */
static const usp_jvm_point *find_point_of_check(const path *from, uint64_t side) {
    path p = {.jvm = from->jvm, .blob = from->blob, .pc = side};
    const usp_jvm_point *point = NULL;
    for (size_t i = 0; side && i < LONGEST_SIDE_PATH && !point && follow(&p); i++)
        point = usp_jvm_point_at(p.blob, p.pc);
    return point;
}

/* Instructions cannot be read backwards, so this reads from the last point that is before `pc`. */
static void find_bound_before(const usp_jvm *jvm, const usp_jvm_blob *blob, uint64_t pc,
                              usp_jvm_bounds *bounds) {
    size_t count =
        usp_sorted_count_up_to(blob->points, blob->point_count, sizeof *blob->points, pc);
    bounds->before = count > 0 ? &blob->points[count - 1] : NULL;
    path p = {.jvm = jvm, .blob = blob, .pc = bounds->before ? bounds->before->pc : blob->body};
    usp_instruction instruction;
    for (size_t i = 0; i < LONGEST_PATH && p.pc < pc && decode(&p, &instruction); i++) {
        bool is_check = is_branch(&instruction) && instruction.target > pc;
        const usp_jvm_point *point = is_check ? find_point_of_check(&p, instruction.target) : NULL;
        if (point)
            *bounds = (usp_jvm_bounds){point, bounds->after, true};
        p.pc += instruction.size;
    }
}

/* C2 cuts a long loop into strips, and polls for a safepoint right after each. */
static bool is_at_end_of_strip(const path *p) {
    return p->loops_left == 1 && p->steps_since_loop <= LONGEST_WAY_TO_POLL && !p->has_called;
}

/* A pc counts towards the next point that the thread will reach, or failing that the next check.
 * But a loop without points or checks may be all that is left of an inlined method, and its time
 * must not go to the method that comes next. */
usp_jvm_bounds usp_jvm_find_bounds(const usp_jvm *jvm, const usp_jvm_blob *blob, uint64_t pc) {
    path p = {.jvm = jvm, .blob = blob, .pc = pc};
    const usp_jvm_point *point = usp_jvm_point_at(blob, pc);
    const usp_jvm_point *check = NULL;
    bool is_check_near = false;
    for (size_t i = 0; i < LONGEST_PATH && !point && follow(&p); i++) {
        point = usp_jvm_point_at(blob, p.pc);
        if (!check) {
            check = find_point_of_check(&p, p.side);
            is_check_near = check && p.loops_left == 0;
        }
    }
    if (point && (p.loops_left == 0 || is_at_end_of_strip(&p)))
        return (usp_jvm_bounds){point, point, false};
    if (is_check_near)
        return (usp_jvm_bounds){check, check, false};
    usp_jvm_bounds bounds = {.after = check ? check : point};
    find_bound_before(jvm, blob, pc, &bounds);
    return bounds;
}
