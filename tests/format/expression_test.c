#include "format/dwarf/expression.h"

#include "support/unit.h"

#define LIT(n) (USP_DW_OP_LIT0 + (n))
#define OP(name) USP_DW_OP_##name

static void expressions_follow_the_standard(void **state) {
    (void)state;
    const struct {
        const char *name;
        usp_bytes code;
        uint64_t result;
        usp_evaluation outcome;
    } rows[] = {
        {"a PLT entry after its push",
         BYTES(OP(BREG0) + 7, 8, OP(BREG0) + 16, 0, LIT(15), OP(AND), LIT(11), OP(GE), LIT(3),
               OP(SHL), OP(PLUS)),
         0x1010, USP_EVALUATED},
        {"the CFA starts the stack", BYTES(OP(PLUS_UCONST), 2), 0x52, USP_EVALUATED},
        {"a narrow load", BYTES(OP(BREGX), 7, 1, OP(DEREF_SIZE), 2), 0x0302, USP_EVALUATED},
        {"rot", BYTES(LIT(1), LIT(2), LIT(7), OP(ROT), OP(MINUS), OP(MINUS)), 8, USP_EVALUATED},
        {"swap and pick", BYTES(LIT(9), LIT(2), OP(SWAP), OP(PICK), 1, OP(MOD)), 1, USP_EVALUATED},
        {"signed division", BYTES(OP(CONST1U) + 1, 0xf9, LIT(2), OP(DIV), OP(ABS)), 3,
         USP_EVALUATED},
        {"arithmetic shift", BYTES(OP(CONSTS), 0x78, LIT(1), OP(SHRA), OP(NEG)), 4, USP_EVALUATED},
        {"a branch", BYTES(LIT(5), LIT(1), OP(BRA), 1, 0, LIT(6)), 5, USP_EVALUATED},
        {"an address is relocated", BYTES(OP(ADDR), 1, 0, 0, 0, 0, 0, 0, 0), 0x701, USP_EVALUATED},
        {"an unknown register is not 0", BYTES(OP(BREG0), 0), 0, USP_EVALUATION_LACKS_REGISTER},
        {"unreadable memory", BYTES(LIT(8), OP(DEREF)), 0, USP_EVALUATION_LACKS_MEMORY},
        {"division by 0", BYTES(LIT(0), OP(DIV)), 0, USP_EVALUATION_INVALID},
        {"an endless loop", BYTES(OP(SKIP), 0xfd, 0xff), 0, USP_EVALUATION_INVALID},
        {"an endless push", BYTES(OP(DUP), OP(SKIP), 0xfc, 0xff), 0, USP_EVALUATION_INVALID},
        {"too few operands", BYTES(OP(PLUS)), 0, USP_EVALUATION_INVALID},
        {"a cut operand", BYTES(OP(CONST8S), 1), 0, USP_EVALUATION_INVALID},
    };
    usp_registers registers = {.cpu = USP_CPU_X86_64};
    usp_registers_set(&registers, USP_X86_64_RSP, 0x1000);
    usp_registers_set(&registers, USP_X86_64_RIP, 0x40102b);
    usp_memory memory = {.window_address = 0x1000, .window = "\1\2\3\4", .window_size = 4};
    uint64_t cfa = 0x50;
    usp_expression_inputs inputs = {&usp_arch_x86_64, &registers, &memory, 0x700, &cfa};
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        uint64_t result = 0;
        usp_evaluation outcome = usp_expression_evaluate(rows[i].code, &inputs, &result);
        if (outcome != rows[i].outcome || (outcome == USP_EVALUATED && result != rows[i].result))
            fail_msg("%s: outcome %d, result %#" PRIx64, rows[i].name, outcome, result);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(expressions_follow_the_standard)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
