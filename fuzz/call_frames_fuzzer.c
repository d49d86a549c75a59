/* Any section of DWARF call frame information, alone in its memory, so that a read past its end is
 * seen. Each entry's rules are made and applied, expressions and all. Where the fast path for
 * common entries answers, it must agree. The input is a byte of options, and then .eh_frame,
 * .debug_frame or .eh_frame_hdr. */
#include "walks.h"

#include "format/dwarf/call_sites.h"
#include "unwind/apply.h"
#include "unwind/cfi_rule.h"
#include "unwind/code_rule.h"
#include "unwind/common_rule.h"

enum {
    SECTION_ADDRESS = 0x2000,
    STACK_ADDRESS = 0x70000,
    ENTRIES_READ = 24,
};

enum {
    CPU_BITS = 3,
    IS_DEBUG_FRAME = 1 << 2,
    IS_SEARCH_TABLE = 1 << 3,
};

/* Every register and word points into the stack, so that loads lead on to others. */
static bool read_stack(void *context, uint64_t address, void *buffer, size_t size) {
    (void)context;
    uint64_t word = address + 64;
    memcpy(buffer, &word, size);
    return address - STACK_ADDRESS < 4096;
}

static void apply(const usp_arch *arch, const usp_rule *rule) {
    usp_memory memory = {.read = read_stack};
    usp_walk_target target = {arch, .memory = &memory, .pc_mask = usp_arch_word_mask(arch)};
    usp_frame_state callee = {.is_exact = true};
    for (unsigned number = 0; number < arch->register_count; number++)
        usp_registers_set(&callee.registers, number, STACK_ADDRESS + 8 * number);
    usp_frame_state caller;
    usp_end end = USP_END_ROOT;
    if (usp_rule_apply(&target, rule, 0, &callee, &caller, &end))
        FUZZ_REQUIRE(usp_registers_has(&caller.registers, arch->pc) &&
                     usp_registers_has(&caller.registers, arch->sp));
}

static void use_entry(const usp_cfi_section *section, const usp_fde *fde, const usp_arch *arch) {
    uint64_t addresses[] = {fde->start, fde->start + (fde->end - fde->start) / 2, fde->end - 1};
    for (size_t i = 0; i < USP_COUNT_OF(addresses); i++) {
        usp_rule rule;
        usp_error err;
        bool is_for_calls_only = false;
        if (usp_cfi_make_rule(section, fde, arch, addresses[i], &rule, &is_for_calls_only, NULL,
                              &err) != USP_OK)
            continue;
        fuzz_check_rule(arch, &rule);
        apply(arch, &rule);
    }
}

static void compare_common_rule(const usp_cfi_section *section, uint64_t offset,
                                const usp_rule_query *query) {
    usp_packed_rule fast;
    uint64_t start = 0;
    if (!usp_read_common_rule(section, offset, query, &start, &fast))
        return;
    usp_fde fde;
    usp_table_entry entry = {0};
    FUZZ_REQUIRE(usp_cfi_read_fde(section, offset, &fde, NULL, NULL) == USP_OK &&
                 fde.start == start &&
                 usp_cfi_translate(section, &fde, 0, query, &entry, NULL) == USP_OK &&
                 !usp_needs_code(query, &entry));
    usp_found_rule found = {"DWARF CFI", USP_METHOD_TABLE, .rule = entry.rule};
    usp_packed_rule plain = usp_rule_pack(&found, query->arch);
    FUZZ_REQUIRE(memcmp(&fast, &plain, sizeof plain) == 0);
}

/* The entry need not be sound, so its bounds are taken from where a common FDE has them. */
static void compare_common_rules(const usp_cfi_section *section, uint64_t offset,
                                 const usp_arch *arch) {
    usp_cursor c = usp_cursor_at(".eh_frame", section->bytes, offset + 2 * sizeof(uint32_t));
    uint64_t field = section->address + c.pos;
    uint64_t start = (field + (uint64_t)usp_cursor_int(&c, 4)) & usp_arch_word_mask(arch);
    uint64_t size = usp_cursor_u32(&c);
    uint64_t distances[] = {0, 1, 4, 12, size / 2, size - 4, size - 1, size};
    for (size_t i = 0; i < 2 * USP_COUNT_OF(distances); i++)
        compare_common_rule(
            section, offset,
            &(usp_rule_query){.arch = arch, .pc = start + distances[i / 2], .is_exact = i % 2});
}

/* The table of call sites is wherever in the same bytes the entry points. */
static void find_landing_pad(const usp_cfi_section *section, const usp_fde *fde) {
    usp_cfi_section area = *section;
    area.address = usp_call_sites_address(section, fde);
    area.bytes = usp_bytes_clip(section->bytes, area.address % section->bytes.size, UINT64_MAX);
    if (area.address)
        usp_call_sites_landing_pad(&area, fde, fde->start + 1);
}

static void read_entries(const usp_cfi_section *section, const usp_arch *arch) {
    uint64_t offset = 0;
    for (size_t i = 0; i < ENTRIES_READ && offset < section->bytes.size; i++) {
        usp_fde fde;
        usp_error err;
        uint64_t next = 0;
        if (usp_cfi_read_fde(section, offset, &fde, &next, &err) == USP_OK) {
            use_entry(section, &fde, arch);
            find_landing_pad(section, &fde);
        }
        compare_common_rules(section, offset, arch);
        FUZZ_REQUIRE(next > offset);
        offset = next;
    }
}

static void search(const usp_cfi_section *section) {
    usp_cfi_header header;
    if (usp_cfi_header_init(&header, *section, NULL) != USP_OK)
        return;
    for (uint64_t address = 0; address < 2 * SECTION_ADDRESS; address += SECTION_ADDRESS / 8) {
        uint64_t start = 0;
        uint64_t fde_address = 0;
        if (usp_cfi_header_search(&header, address, &start, &fde_address))
            FUZZ_REQUIRE(start <= address);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return -1;
    const usp_arch *arch = usp_arch_of(USP_CPU_X86_64 + (data[0] & CPU_BITS));
    usp_cfi_section section = {
        {data + 1, size - 1}, SECTION_ADDRESS, arch->word_size, data[0] & IS_DEBUG_FRAME};
    if (data[0] & IS_SEARCH_TABLE)
        search(&section);
    else
        read_entries(&section, arch);
    return 0;
}
