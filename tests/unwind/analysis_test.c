/* The analyser on code that no compiler wrote. */
#include "support/unit.h"
#include "unwind/analysis/analyse.h"

enum {
    CODE_ADDRESS = 0x10000,
    CODE_SIZE = 4096,
};

static const usp_arch *const arches[] = {&usp_arch_x86_64, &usp_arch_x86, &usp_arch_aarch64,
                                         &usp_arch_arm};

static usp_trust analyse(const usp_arch *arch, usp_bytes bytes, uint64_t offset, bool is_exact,
                         usp_rule *rule) {
    usp_memory code = {CODE_ADDRESS, bytes.data, bytes.size, NULL, NULL};
    usp_analysis_request request = {.arch = arch,
                                    .convention = &arch->windows_convention,
                                    .code = &code,
                                    .pc = CODE_ADDRESS + offset,
                                    .is_exact = is_exact};
    return usp_analyse(&request, rule);
}

static void code_without_a_way_out_gives_no_rule(void **state) {
    (void)state;
    const struct {
        const char *name;
        const usp_arch *arch;
        usp_bytes code;
    } rows[] = {
        {"a jump to itself", &usp_arch_x86_64, BYTES(0xeb, 0xfe)},
        {"a call to itself", &usp_arch_x86, BYTES(0xe8, 0xfb, 0xff, 0xff, 0xff)},
        {"an unknown opcode before a return", &usp_arch_x86_64, BYTES(0x0f, 0x04, 0xc3)},
        {"a cut instruction", &usp_arch_x86_64, BYTES(0xc2, 0x08)},
        {"a return to a computed address", &usp_arch_x86_64, BYTES(0x31, 0xc0, 0x50, 0xc3)},
        {"a return after a call has taken lr", &usp_arch_aarch64,
         BYTES(0x00, 0x00, 0x3f, 0xd6, 0xc0, 0x03, 0x5f, 0xd6)},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        usp_rule rule;
        if (analyse(rows[i].arch, rows[i].code, 0, true, &rule) != USP_TRUST_NONE)
            fail_msg("%s", rows[i].name);
    }
}

static void a_thread_starts_where_a_call_is_followed_by_exit(void **state) {
    (void)state;
    /* blx ip; mov r7, #1; svc 0 */
    usp_bytes code = BYTES(0xe0, 0x47, 0x01, 0x27, 0x00, 0xdf, 0x70, 0x47);
    usp_memory memory = {CODE_ADDRESS, code.data, code.size, NULL, NULL};
    usp_analysis_request request = {.arch = &usp_arch_arm,
                                    .convention = &usp_arch_arm.convention,
                                    .code = &memory,
                                    .pc = CODE_ADDRESS + 3};
    usp_rule rule;
    require(usp_analyse(&request, &rule) == USP_TRUST_CERTAIN);
    assert_true(usp_rule_is_root(&rule, &usp_arch_arm));
}

static bool is_usable(const usp_arch *arch, usp_location location) {
    return location.kind == USP_LOCATION_UNDEFINED || location.base < arch->register_count ||
           location.base == USP_BASE_CFA;
}

static void noise_gives_well_formed_rules_or_none(void **state) {
    (void)state;
    static uint8_t bytes[CODE_SIZE];
    uint64_t seed = 1;
    size_t found = 0;
    for (size_t round = 0; round < 4000; round++) {
        const usp_arch *arch = arches[round % USP_COUNT_OF(arches)];
        for (size_t i = 0; round % 100 == 0 && i < sizeof bytes; i++)
            bytes[i] = (uint8_t)next_random(&seed);
        uint64_t choice = next_random(&seed);
        usp_rule rule;
        if (analyse(arch, (usp_bytes){bytes, sizeof bytes}, choice % CODE_SIZE, choice >> 63,
                    &rule) == USP_TRUST_NONE)
            continue;
        found++;
        assert_true(usp_rule_describes(&rule, arch->pc) && is_usable(arch, rule.cfa));
        for (uint64_t left = rule.described; left; left &= left - 1)
            assert_true(is_usable(arch, rule.registers[usp_lowest_bit(left)]));
    }
    assert_true(found > 0);
}

/* Code that is one pattern over and over, and counts what is asked of it. */
typedef struct endless_code {
    usp_bytes pattern;
    size_t reads, look_ups;
} endless_code;

static bool read_pattern(void *context, uint64_t address, void *buffer, size_t size) {
    endless_code *code = context;
    code->reads++;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)buffer)[i] = code->pattern.data[(address + i) % code->pattern.size];
    return true;
}

static bool find_whole_function(void *context, uint64_t address, usp_function_bounds *function) {
    (void)context;
    *function = (usp_function_bounds){.range = {CODE_ADDRESS, address + 1}};
    return true;
}

static bool describe_no_call(void *context, uint64_t return_address, usp_rule *rule) {
    (void)return_address;
    (void)rule;
    ((endless_code *)context)->look_ups++;
    return false;
}

static void work_is_bounded_on_code_that_never_ends(void **state) {
    (void)state;
    const struct {
        const char *name;
        const usp_arch *arch;
        usp_bytes pattern;
    } rows[] = {
        {"switches with long tables", &usp_arch_arm, BYTES(0xdf, 0xe8, 0x10, 0xf0)},
        {"calls, each of which a table is asked about", &usp_arch_x86_64, BYTES(0xff, 0xd0)},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        endless_code code = {.pattern = rows[i].pattern};
        usp_memory memory = {.read = read_pattern, .context = &code};
        usp_analysis_request request = {.arch = rows[i].arch,
                                        .convention = &rows[i].arch->convention,
                                        .code = &memory,
                                        .pc = 1000 * CODE_ADDRESS + rows[i].arch->thumb_bit,
                                        .is_exact = true,
                                        .context = &code,
                                        .find_function = find_whole_function,
                                        .describe_call = describe_no_call};
        usp_rule rule;
        usp_analyse(&request, &rule);
        if (code.reads > 500000 || code.look_ups > 256)
            fail_msg("%s: %zu reads, %zu look-ups", rows[i].name, code.reads, code.look_ups);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_without_a_way_out_gives_no_rule),
        cmocka_unit_test(a_thread_starts_where_a_call_is_followed_by_exit),
        cmocka_unit_test(noise_gives_well_formed_rules_or_none),
        cmocka_unit_test(work_is_bounded_on_code_that_never_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
