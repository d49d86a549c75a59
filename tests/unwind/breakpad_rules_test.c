/* Walks small stacks by the STACK records of a Breakpad file, with no code at hand. */
#include "base/text.h"
#include "machine/arch.h"
#include "support/unit.h"
#include "unwind/find_rule.h"

enum {
    BASE = 0x400000,
    MODULE_SIZE = 0x10000,
    SP = 0x7000,
    STACK_WORDS = 16,
    MAX_FRAMES = 4,

    /* Every case starts in a function at 0x1000, and ends in a root at 0x9000. */
    CALLER = BASE + 0x2010,
    ROOT = BASE + 0x9010,
    JUNK = 0x55,
};

typedef struct walk_case {
    const char *name;
    const char *records;
    uint64_t pc_offset, fp, other; /* `other` is ebx, rbx or the link register */
    uint64_t stack[STACK_WORDS];
    uint64_t callers[MAX_FRAMES];
    usp_end end;
    usp_method method; /* of the first caller, if not the table */
} walk_case;

static usp_module *open_records(usp_context *context, const usp_arch *arch, const char *records) {
    char text[2048];
    require(usp_format(text, sizeof text,
                       "MODULE windows %s 5A9832E5287241C1838ED98914E9B7FF1 app\n%s\n"
                       "STACK CFI INIT 9000 100 .cfa: %s 0 + .ra: .undef\n",
                       arch->name, records, arch->register_names[arch->sp]));
    usp_module *module = NULL;
    require(usp_module_open_memory(context, "app.sym", text, strlen(text), &module, NULL) == 0);
    return module;
}

static void check_frames(const walk_case *row, const usp_walk *walk) {
    for (size_t i = 0; i < MAX_FRAMES; i++) {
        uint64_t found = i + 1 < walk->frame_count ? walk->frames[i + 1].pc : 0;
        if (found != row->callers[i])
            fail_msg("%s: caller %zu is %#" PRIx64, row->name, i, found);
    }
    if (walk->end != row->end)
        fail_msg("%s: ended with \"%s\"", row->name, usp_end_name(walk->end));
    if (row->callers[0] && walk->frames[1].method != (row->method ? row->method : USP_METHOD_TABLE))
        fail_msg("%s: found by %s", row->name, usp_method_name(walk->frames[1].method));
}

static void check_walk(const usp_arch *arch, const walk_case *row) {
    usp_context *context = NULL;
    usp_address_space *space = NULL;
    usp_walker *walker = NULL;
    usp_walker_options options = {sizeof options, row->method ? USP_WALKER_SCAN : 0};
    require(usp_context_create(NULL, &context, NULL) == USP_OK);
    require(usp_address_space_create(context, USP_OS_WINDOWS, &space, NULL) == USP_OK);
    require(usp_walker_create(context, &options, &walker, NULL) == USP_OK);
    usp_module *module = open_records(context, arch, row->records);
    require(usp_address_space_add_image(space, module, BASE, MODULE_SIZE, NULL) == USP_OK);

    uint8_t stack[STACK_WORDS * sizeof(uint64_t)];
    size_t size = (size_t)STACK_WORDS * arch->word_size;
    for (size_t i = 0; i < size; i++)
        stack[i] = (uint8_t)(row->stack[i / arch->word_size] >> 8 * (i % arch->word_size));
    usp_registers registers = {.cpu = arch->cpu};
    usp_registers_set(&registers, arch->pc, BASE + row->pc_offset);
    usp_registers_set(&registers, arch->sp, SP);
    usp_registers_set(&registers, arch->fp, row->fp);
    usp_registers_set(&registers, arch->link == USP_NO_REGISTER ? USP_X86_EBX : arch->link,
                      row->other);
    usp_frame frames[MAX_FRAMES + 1];
    usp_walk walk = {.size = sizeof walk,
                     .frame_stride = sizeof frames[0],
                     .space = space,
                     .registers = &registers,
                     .memory = &(usp_memory){SP, stack, size, NULL, NULL},
                     .frames = frames,
                     .frame_capacity = USP_COUNT_OF(frames)};
    require(usp_walker_walk(walker, &walk, NULL) == USP_OK);
    check_frames(row, &walk);

    usp_walker_destroy(walker);
    usp_address_space_destroy(space);
    usp_module_release(module);
    usp_context_destroy(context);
}

static void check_all(const usp_arch *arch, const walk_case *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        check_walk(arch, &rows[i]);
}

/* Programs as MSVC writes them. The fields before one are: type, address, size, prologue,
 * epilogue, parameters, saved registers, locals, most pushed. */
#define BY_ESP " 1 $T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + = "
#define BY_EBP " 1 $T0 $ebp = $eip $T0 4 + ^ = $ebp $T0 ^ = $esp $T0 8 + = "
#define BY_EBX " 1 $T0 $ebx = $eip $T0 4 + ^ = $ebx $T0 ^ = $esp $T0 8 + = "
#define CALLER_BY_EBP "\nSTACK WIN 4 2000 100 3 0 0 0 0 0" BY_EBP
#define CALLER_BY_EBX "\nSTACK WIN 4 2000 100 3 0 0 0 0 0" BY_EBX

/* clang-format off */
static const walk_case windows_sizes[] = {
    {"the callee's arguments lie within its caller's frame",
     "STACK WIN 4 1000 100 0 0 8 0 4 0" BY_ESP "\nSTACK WIN 4 2000 100 0 0 0 4 0 0" BY_ESP,
     0x1010, .stack = {JUNK, CALLER, 1, 2, JUNK, ROOT}, .callers = {CALLER, ROOT}},
    {"the frame record's parameter size beats the function's",
     "FUNC 1000 100 c f\nSTACK WIN 0 1000 100 0 0 4 0 4 0 0 0\nSTACK WIN 4 2000 100 0 0 0 0 0 0" BY_ESP,
     0x1010, .stack = {JUNK, CALLER, 1, ROOT}, .callers = {CALLER, ROOT}},
    {"the function's parameter size serves where no frame record has one",
     "FUNC 1000 100 4 f\nSTACK CFI INIT 1000 100 .cfa: $esp 4 + .ra: .cfa 4 - ^\n"
     "STACK WIN 4 2000 100 0 0 0 0 0 0" BY_ESP,
     0x1010, .stack = {CALLER, 1, ROOT}, .callers = {CALLER, ROOT}},
    {"of nested records, the latest start that covers the call wins",
     "STACK WIN 4 1000 100 0 0 0 0 0 0" BY_ESP "\nSTACK WIN 4 2010 ee 0 0 0 c 0 0" BY_ESP
     "\nSTACK WIN 4 2000 100 0 0 0 0 0 0" BY_ESP "\nSTACK WIN 4 2001 fe 0 0 0 4 0 0" BY_ESP
     "\nSTACK WIN 4 2002 4 0 0 0 8 0 0" BY_ESP,
     0x1010, .stack = {CALLER, JUNK, ROOT}, .callers = {CALLER, ROOT}},
    {"a program beats an FPO record",
     "STACK WIN 0 1008 10 0 0 0 0 8 0 0 0\nSTACK WIN 4 1000 100 0 0 0 0 4 0" BY_ESP,
     0x1010, .stack = {JUNK, ROOT}, .callers = {ROOT}},
    {"a record that misstates having a program is dropped alone",
     "STACK WIN 4 1008 10 0 0 0 0 8 0 1 0\nSTACK WIN 4 1009 10 0 0 0 0 8 0 0 $eip $esp ^ =\n"
     "STACK WIN 4 1000 100 0 0 0 0 4 0" BY_ESP,
     0x1010, .stack = {JUNK, ROOT}, .callers = {ROOT}},
    {"a size that is too small leads to a scan from there on",
     "FUNC 9000 100 0 root\nSTACK WIN 4 1000 100 0 0 0 0 4 0" BY_ESP,
     0x1010, .stack = {ROOT + 8, JUNK, JUNK, ROOT}, .callers = {ROOT}, .method = USP_METHOD_SCAN},
    {"a zero where the return address should be is no root while ebp is set",
     "FUNC 9000 100 0 root\nSTACK WIN 4 1000 100 0 0 0 0 0 0" BY_ESP,
     0x1010, JUNK, .stack = {0, ROOT}, .callers = {ROOT}, .method = USP_METHOD_SCAN},
    {"zero in both eip and ebp is the root",
     "STACK WIN 4 1000 100 3 0 0 0 0 0" BY_EBP,
     0x1010, SP, .stack = {0, 0, ROOT}},
};

static const walk_case windows_registers[] = {
    {"ebx does not outlast a step by the frame pointer",
     "STACK CFI INIT 1000 100 .cfa: $esp 4 + .ra: .cfa -4 + ^\n"
     "STACK CFI INIT 2000 100 .cfa: $ebx 4 + .ra: .cfa -4 + ^",
     0x1010, SP + 4, SP + 16, {BASE + 0x3010, 0, CALLER, JUNK, ROOT},
     .callers = {BASE + 0x3010, CALLER}, .end = USP_END_LOST_REGISTER},
    {"a realigned frame's return slot follows from ebp",
     "STACK WIN 4 1000 100 0 0 0 4 0 0 1 $T1 .raSearch = $T0 $T1 4 - 16 @ = $ebp $T1 4 - ^ = "
     "$eip $T1 ^ = $esp $T1 4 + = $20 $T0 4 - ^ =" CALLER_BY_EBX,
     0x1010, SP + 24, .stack = {[3] = SP + 40, [7] = CALLER, [11] = ROOT}, .callers = {CALLER, ROOT}},
    {"a system call stub's own pc is skipped, and ebx is carried",
     "STACK WIN 0 1000 100 0 0 0 0 0 0 0 0" CALLER_BY_EBX,
     0x1010, 0, SP + 16, {BASE + 0x1010, CALLER, [5] = ROOT}, .callers = {CALLER, ROOT}},
    {"an FPO record that uses ebp has saved it",
     "STACK WIN 0 1000 100 0 0 0 c 0 0 0 1" CALLER_BY_EBP,
     0x1010, JUNK, .stack = {JUNK, SP + 20, JUNK, CALLER, [6] = ROOT}, .callers = {CALLER, ROOT}},
    {"there is no frame at a function's first instruction",
     "STACK WIN 4 1000 100 6 0 0 0 20 0" BY_EBP CALLER_BY_EBP,
     0x1000, SP + 8, .stack = {CALLER, [3] = ROOT}, .callers = {CALLER, ROOT}},
    {"ebp is still the caller's just after it is pushed",
     "STACK WIN 4 1000 100 6 0 0 0 20 0" BY_EBP CALLER_BY_EBP,
     0x1001, SP + 8, .stack = {SP + 8, CALLER, [3] = ROOT}, .callers = {CALLER, ROOT}},
    {"the ebp chain serves where no record does",
     CALLER_BY_EBP,
     0x1010, SP + 4, .stack = {JUNK, SP + 12, CALLER, 0, ROOT}, .callers = {CALLER, ROOT},
     .method = USP_METHOD_FRAME_POINTER},
    {"an assignment may lack its blank",
     "STACK WIN 4 1000 100 0 0 0 0 4 0 1 $T0 $esp .cbLocals + =$eip $T0 ^ = $esp $T0 4 + =",
     0x1010, .stack = {JUNK, ROOT}, .callers = {ROOT}},
    {"a name with no value is a bad rule, not a root",
     "STACK WIN 4 1000 100 0 0 0 0 0 0 1 $eip $T9 ^ = $esp $esp 4 + =",
     0x1010, .stack = {ROOT}, .end = USP_END_BAD_RULE},
};

static const walk_case cfi_x86_64[] = {
    {"later records replace some of the rules, from their address on",
     "STACK CFI INIT 1000 100 .cfa: $rsp 8 + .ra: .cfa -8 + ^\r\n\r\n"
     "STACK CFI 1001 .cfa: $rsp 16 + $rbp: .cfa -16 + ^ $xmm6: .cfa 8 - ^\r\n"
     "STACK CFI 1011 .cfa: $rsp 64 +\r\nSTACK CFI INIT 2000 10 .cfa: $rbp 16 + .ra: .cfa 8 - ^",
     0x1010, .stack = {SP + 24, CALLER, [4] = ROOT}, .callers = {CALLER, ROOT}},
    {"expressions may load, multiply and align",
     "STACK CFI INIT 1000 100 .cfa: $rsp ^ $rbx 8 * + 16 @ .ra: .cfa -8 + ^",
     0x1010, 0, 3, {SP + 17, [3] = ROOT}, .callers = {ROOT}},
    {"an expression with too few operands",
     "STACK CFI INIT 1000 100 .cfa: $rsp + .ra: .cfa -8 + ^",
     0x1010, .stack = {ROOT}, .end = USP_END_BAD_RULE},
    {"a record that is cut short",
     "STACK CFI INIT 1000 100 .cfa: $rsp 8 + .ra:",
     0x1010, .stack = {ROOT}, .end = USP_END_BAD_RULE},
    {"names without rules: the walk says that it needs the binary",
     "FUNC 1000 100 0 f",
     0x1010, .stack = {ROOT}, .end = USP_END_NO_BINARY},
    {"division by zero",
     "STACK CFI INIT 1000 100 .cfa: $rsp 0 / .ra: .cfa -8 + ^",
     0x1010, .stack = {ROOT}, .end = USP_END_BAD_RULE},
};

static const walk_case cfi_aarch64[] = {
    {"a leaf, and then a frame record",
     "STACK CFI INIT 1000 100 .cfa: sp 0 + .ra: x30\n"
     "STACK CFI INIT 2000 100 .cfa: fp 16 + x29: .cfa -16 + ^ .ra: .cfa -8 + ^",
     0x1010, SP + 16, CALLER, {[3] = ROOT}, .callers = {CALLER, ROOT}},
};

static const walk_case cfi_arm[] = {
    {"the link register stands in for an absent return address",
     "STACK CFI INIT 1000 100 .cfa: sp 0 +\n"
     "STACK CFI INIT 2000 100 .cfa: r13 8 + r4: .cfa -8 + ^ r14: .cfa -4 + ^",
     0x1010, 0, CALLER | 1, {JUNK, ROOT}, .callers = {CALLER, ROOT}},
};
/* clang-format on */

static void stack_win_records(void **state) {
    (void)state;
    check_all(&usp_arch_x86, windows_registers, USP_COUNT_OF(windows_registers));
    check_all(&usp_arch_x86, windows_sizes, USP_COUNT_OF(windows_sizes));
}

static void stack_cfi_records(void **state) {
    (void)state;
    check_all(&usp_arch_x86_64, cfi_x86_64, USP_COUNT_OF(cfi_x86_64));
    check_all(&usp_arch_aarch64, cfi_aarch64, USP_COUNT_OF(cfi_aarch64));
    check_all(&usp_arch_arm, cfi_arm, USP_COUNT_OF(cfi_arm));
}

/* The status of looking up a record that goes on with `count` copies of `more`. */
static usp_status look_up_long_record(const char *record, const char *more, size_t count,
                                      usp_error *err) {
    static char text[5 << 20];
    require(usp_format(text, sizeof text, "MODULE windows x86 %033d app\n%s", 1, record));
    char *end = text + strlen(text);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, more);
    usp_context *context = NULL;
    usp_rule_query query = {.arch = &usp_arch_x86, .pc = 0x1010};
    require(usp_context_create(NULL, &context, NULL) == USP_OK);
    require(usp_module_open_memory(context, "app.sym", text, (size_t)(end - text), &query.module,
                                   NULL) == USP_OK);
    usp_table_entry entry;
    const char *source = NULL;
    usp_status status = usp_find_table_entry(&query, &entry, &source, err);
    usp_module_release(query.module);
    usp_context_destroy(context);
    return status;
}

static void records_past_a_limit_are_refused_by_name(void **state) {
    (void)state;
    const struct {
        const char *record, *more;
        size_t limit;
        const char *why;
    } rows[] = {
        {"STACK CFI INIT 1000 100 .cfa: $esp 4 + .ra: .cfa -4 + ^\n",
         "STACK CFI 1001 .cfa: $esp 8 +\n", 4 << 20, "4 MiB"},
        {"STACK WIN 4 1000 100 0 0 0 0 0 0 1 $eip $esp ^ = $esp $esp 4 + =", " $T0 1 =", 4096,
         "4096"},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        size_t count = rows[i].limit / strlen(rows[i].more);
        usp_error err;
        assert_int_equal(look_up_long_record(rows[i].record, rows[i].more, count - 8, &err),
                         USP_OK);
        assert_int_equal(look_up_long_record(rows[i].record, rows[i].more, count, &err),
                         USP_E_LIMIT);
        assert_non_null(strstr(err.why, rows[i].why));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stack_win_records),
        cmocka_unit_test(stack_cfi_records),
        cmocka_unit_test(records_past_a_limit_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
