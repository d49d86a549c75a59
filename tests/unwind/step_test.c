/* The step, in an environment of its own: generated code that is in no module, of which one
 * function has registered DWARF CFI. */
#include "unwind/step.h"

#include "support/unit.h"
#include "unwind/cfi_rule.h"

enum {
    DESCRIBED = 0x1000, /* a function of 0x100 bytes, with a frame of 32 */
    GENERATED = 0x2000,
    COMPILED = 0x3000, /* in a module that has no rule for it */
    CALLER = 0x4000,
    ANCESTOR = 0x5000,
    STACK = 0x70000,
};

static const char eh_frame[] = "\x10\0\0\0\0\0\0\0"   /* a CIE */
                               "\x01\0\x01\x78\x10"   /* its version, factors and return column */
                               "\x0c\x07\x08"         /* cfa = rsp + 8 */
                               "\x90\x01\0\0"         /* rip is at cfa - 8 */
                               "\x18\0\0\0\x18\0\0\0" /* an FDE */
                               "\0\x10\0\0\0\0\0\0"   /* its start */
                               "\0\x01\0\0\0\0\0\0"   /* its size */
                               "\x0e\x20\0\0";        /* cfa = rsp + 32 */

/* The frame pointer leads past the caller, as it does in a function that has no frame record. */
static const uint64_t stack[] = {0, 0, 0, CALLER, 0, 0, 0, ANCESTOR};
enum { FRAME_POINTER = STACK + 6 * sizeof(uint64_t) };

static void look_up_rule(const usp_walk_target *target, uint64_t pc, bool is_exact,
                         usp_rule_lookup *lookup) {
    usp_cfi_section section = {
        {(const uint8_t *)eh_frame, sizeof eh_frame - 1}, 0, sizeof(uint64_t), false};
    usp_rule_query query = {.arch = target->arch, .pc = pc, .is_exact = is_exact};
    usp_table_entry entry = {0};
    *lookup =
        (usp_rule_lookup){.found.failure = pc >= COMPILED ? USP_END_NO_RULE : USP_END_NO_MODULE};
    if (usp_cfi_find_entry(&section, NULL, &query, &entry, NULL) == USP_OK)
        lookup->found =
            (usp_found_rule){"registered CFI", USP_METHOD_TABLE, USP_END_NO_MODULE, entry.rule};
}

static usp_call_evidence find_call(const usp_walk_target *target, uint64_t return_address,
                                   usp_instruction *call) {
    (void)target, (void)return_address, (void)call;
    return USP_CALL_UNSEEN;
}

static bool may_return_to(const usp_walk_target *target, uint64_t return_address) {
    (void)target;
    return return_address == CALLER || return_address == ANCESTOR;
}

static void a_step_takes_the_best_way_that_its_environment_allows(void **state) {
    (void)state;
    static const struct {
        const char *name;
        uint64_t pc;
        uint64_t caller; /* 0 if the walk ends */
        usp_method method;
        bool distrusts_frame_pointers;
    } rows[] = {
        {"a registered rule", DESCRIBED + 0x10, CALLER, USP_METHOD_TABLE, false},
        {"generated code", GENERATED, ANCESTOR, USP_METHOD_FRAME_POINTER, false},
        {"generated code, with distrust", GENERATED, ANCESTOR, USP_METHOD_FRAME_POINTER, true},
        {"compiled code", COMPILED, ANCESTOR, USP_METHOD_FRAME_POINTER, false},
        {"compiled code, with distrust", COMPILED, 0, 0, true},
    };
    const usp_arch *arch = &usp_arch_x86_64;
    usp_memory memory = {STACK, (const uint8_t *)stack, sizeof stack, NULL, NULL};
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        usp_step_environment environment = {look_up_rule, find_call, may_return_to,
                                            .distrusts_frame_pointers =
                                                rows[i].distrusts_frame_pointers};
        usp_walk_target target = {arch, &memory, UINT64_MAX, &environment, .code = &memory};
        usp_frame_state callee = {.is_exact = true, .registers.cpu = arch->cpu};
        usp_registers_set(&callee.registers, arch->pc, rows[i].pc);
        usp_registers_set(&callee.registers, arch->sp, STACK);
        usp_registers_set(&callee.registers, arch->fp, FRAME_POINTER);

        usp_rule_lookup lookup;
        usp_step step;
        usp_look_up_rule(&target, &callee, &lookup);
        bool is_taken = usp_step_take(&target, &lookup, &callee, false, &step) == USP_STEP_TAKEN;
        uint64_t caller = is_taken ? step.caller.registers.values[arch->pc] : 0;
        if (caller != rows[i].caller ||
            (is_taken ? step.caller.method != rows[i].method : step.end != USP_END_NO_RULE))
            fail_msg("%s: the caller is %#" PRIx64, rows[i].name, caller);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_takes_the_best_way_that_its_environment_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
