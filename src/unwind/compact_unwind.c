/* Apple compact unwind, for x86_64 and arm64: turns the encoding for an address into a rule.
 * Specification: Apple's <mach-o/compact_unwind_encoding.h>. An encoding describes only the body of
 * a function. The linker's stubs have none, though the entry before them may run across them. */
#include "base/bit_field.h"
#include "format/macho/unwind_info.h"
#include "module/binary_macho.h"
#include "unwind/query_binary.h"

enum {
    WORD_SIZE = 8,
    MAX_STUB_SECTIONS = 8,
};

enum {
    X86_64_MODE_FRAME = 1,
    X86_64_MODE_FRAMELESS,
    X86_64_MODE_FRAMELESS_LARGE,
    X86_64_MODE_DWARF,
    X86_64_FRAME_SLOTS = 5,
};

enum {
    ARM64_MODE_FRAMELESS = 2,
    ARM64_MODE_DWARF,
    ARM64_MODE_FRAME,
    ARM64_SAVED_PAIRS = 5,
    ARM64_STACK_UNIT = 16,
};

/* The registers that an x86_64 encoding can name, which it numbers from 1. */
static const uint8_t x86_64_saved[] = {USP_X86_64_RBX,    USP_X86_64_R8 + 4, USP_X86_64_R8 + 5,
                                       USP_X86_64_R8 + 6, USP_X86_64_R8 + 7, USP_X86_64_RBP};

typedef struct stub_section {
    uint64_t start, size;
    bool is_helper;
} stub_section;

typedef struct compact_index {
    usp_bytes table;
    stub_section stubs[MAX_STUB_SECTIONS];
    size_t stub_count;
} compact_index;

static bool init_index(void *state, usp_module *module) {
    compact_index *index = state;
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    const usp_macho *macho = usp_binary_macho(binary);
    for (size_t i = 0; i < macho->section_count; i++) {
        usp_macho_section section = usp_macho_section_at(macho, i);
        bool is_helper = strcmp(section.name, "__stub_helper") == 0;
        bool is_stubs = section.is_stubs || is_helper || strcmp(section.name, "__objc_stubs") == 0;
        if (is_stubs && index->stub_count < MAX_STUB_SECTIONS)
            index->stubs[index->stub_count++] =
                (stub_section){section.address - binary->link_base, section.size, is_helper};
        if (strcmp(section.name, "__unwind_info") == 0)
            index->table = section.bytes;
    }
    return true;
}

/* __stub_helper has a fixed layout: a head that jumps to the binder, then an entry for each stub,
 * which jumps to the head. Both leave words on the stack, so neither is a plain tail call. */
static bool count_helper_words(usp_cpu cpu, uint64_t offset, uint64_t size, int *words) {
    enum {
        X86_64_HEAD_SIZE = 16,
        X86_64_HEAD_PUSHED_AT = 9,
        X86_64_ENTRY_SIZE = 10,
        X86_64_ENTRY_PUSHED_AT = 5,
        ARM64_HEAD_SIZE = 24,
        ARM64_HEAD_PUSHED_AT = 12,
        ARM64_ENTRY_SIZE = 12,
    };
    if (cpu == USP_CPU_AARCH64) {
        *words = offset >= ARM64_HEAD_PUSHED_AT && offset < ARM64_HEAD_SIZE ? 2 : 0;
        return size >= ARM64_HEAD_SIZE && (size - ARM64_HEAD_SIZE) % ARM64_ENTRY_SIZE == 0;
    }
    if (offset < X86_64_HEAD_SIZE)
        *words = offset >= X86_64_HEAD_PUSHED_AT ? 2 : 1;
    else
        *words = (offset - X86_64_HEAD_SIZE) % X86_64_ENTRY_SIZE >= X86_64_ENTRY_PUSHED_AT;
    return size >= X86_64_HEAD_SIZE && (size - X86_64_HEAD_SIZE) % X86_64_ENTRY_SIZE == 0;
}

static void describe_stub(const usp_rule_query *query, const stub_section *stubs,
                          usp_table_entry *entry) {
    entry->start = stubs->start;
    entry->end = stubs->start + stubs->size;
    entry->may_span_functions = true;
    entry->coverage = USP_COVERS_NOTHING;
    int words = 0;
    if (stubs->is_helper && query->is_exact &&
        count_helper_words(query->arch->cpu, query->pc - stubs->start, stubs->size, &words)) {
        entry->coverage = USP_COVERS_INSTRUCTION;
        usp_rule_init_leaf(&entry->rule, query->arch);
        entry->rule.cfa.offset += words * WORD_SIZE;
    }
}

static void save_below_cfa(usp_rule *rule, unsigned number, uint32_t words) {
    usp_rule_set(rule, number, usp_location_saved(USP_BASE_CFA, -(int32_t)words * WORD_SIZE));
}

static bool make_x86_64_frame(uint32_t encoding, usp_rule *rule) {
    usp_rule_init_frame_pointer(rule, &usp_arch_x86_64);
    uint32_t words_below_rbp = usp_bit_field(encoding, 16, 8);
    for (uint32_t slot = 0; slot < X86_64_FRAME_SLOTS; slot++) {
        uint32_t saved = usp_bit_field(encoding, 3 * slot, 3);
        if (saved >= USP_COUNT_OF(x86_64_saved) || (saved && slot >= words_below_rbp))
            return false;
        if (saved)
            save_below_cfa(rule, x86_64_saved[saved - 1], 2 + words_below_rbp - slot);
    }
    return true;
}

/* The order of the pushes is a number whose digits each pick among the registers that are left. */
static bool save_x86_64_pushes(uint32_t encoding, usp_rule *rule) {
    uint32_t count = usp_bit_field(encoding, 10, 3);
    uint32_t order = usp_bit_field(encoding, 0, 10);
    uint8_t left[USP_COUNT_OF(x86_64_saved)];
    uint32_t digits[USP_COUNT_OF(left)];
    if (count > USP_COUNT_OF(left))
        return false;
    for (uint32_t i = count; i-- > 0;) {
        uint32_t choices = (uint32_t)USP_COUNT_OF(left) - i;
        digits[i] = order % choices;
        order /= choices;
    }
    memcpy(left, x86_64_saved, sizeof left);
    for (uint32_t i = 0; i < count; i++) {
        save_below_cfa(rule, left[digits[i]], 1 + count - i);
        memmove(&left[digits[i]], &left[digits[i] + 1], sizeof left - digits[i] - 1);
    }
    return order == 0;
}

static bool make_x86_64_frameless(const usp_binary *binary, usp_compact_entry compact,
                                  bool is_large, usp_rule *rule) {
    uint32_t field = usp_bit_field(compact.encoding, 16, 8);
    uint64_t size = (uint64_t)field * WORD_SIZE;
    if (is_large) {
        /* The field is where in the function the operand of its `sub rsp` lies. */
        usp_cursor code = usp_cursor_at(
            "__text", usp_binary_bytes_at(binary, binary->link_base + compact.start), field);
        size = usp_cursor_u32(&code) + (uint64_t)usp_bit_field(compact.encoding, 13, 3) * WORD_SIZE;
        if (code.failure || size > INT32_MAX)
            return false;
    }
    usp_rule_init_leaf(rule, &usp_arch_x86_64);
    rule->cfa.offset = (int32_t)usp_max(size, WORD_SIZE);
    return save_x86_64_pushes(compact.encoding, rule);
}

static bool make_x86_64_rule(const usp_binary *binary, usp_compact_entry compact, uint32_t mode,
                             usp_rule *rule) {
    if (mode == X86_64_MODE_FRAME)
        return make_x86_64_frame(compact.encoding, rule);
    return (mode == X86_64_MODE_FRAMELESS || mode == X86_64_MODE_FRAMELESS_LARGE) &&
           make_x86_64_frameless(binary, compact, mode == X86_64_MODE_FRAMELESS_LARGE, rule);
}

static bool make_arm64_rule(uint32_t encoding, uint32_t mode, usp_rule *rule) {
    uint32_t words = 0;
    if (mode == ARM64_MODE_FRAME) {
        usp_rule_init_frame_pointer(rule, &usp_arch_aarch64);
        words = 2;
    } else {
        usp_rule_init_leaf(rule, &usp_arch_aarch64);
        rule->cfa.offset = (int32_t)(usp_bit_field(encoding, 12, 12) * ARM64_STACK_UNIT);
    }
    for (unsigned pair = 0; pair < ARM64_SAVED_PAIRS; pair++) {
        if (usp_bit_field(encoding, pair, 1)) {
            save_below_cfa(rule, USP_AARCH64_X0 + 19 + 2 * pair, ++words);
            save_below_cfa(rule, USP_AARCH64_X0 + 20 + 2 * pair, ++words);
        }
    }
    return mode == ARM64_MODE_FRAME || mode == ARM64_MODE_FRAMELESS;
}

static usp_status translate(const usp_rule_query *query, const usp_binary *binary,
                            usp_compact_entry compact, usp_table_entry *entry, usp_error *err) {
    bool is_arm64 = binary->cpu == USP_CPU_AARCH64;
    uint32_t mode = usp_bit_field(compact.encoding, 24, 4);
    if (mode == (is_arm64 ? ARM64_MODE_DWARF : X86_64_MODE_DWARF))
        return usp_dwarf_cfi_find_at(query, usp_bit_field(compact.encoding, 0, 24), entry, err);

    entry->start = compact.start;
    entry->end = compact.end;
    entry->may_span_functions = true;
    entry->coverage = mode ? USP_COVERS_BODY : USP_COVERS_NOTHING;
    if (mode == 0 || (is_arm64 ? make_arm64_rule(compact.encoding, mode, &entry->rule)
                               : make_x86_64_rule(binary, compact, mode, &entry->rule)))
        return USP_OK;
    return usp_fail(err, USP_E_MALFORMED, "a compact unwind encoding describes no possible frame");
}

usp_status usp_compact_unwind_find(const usp_rule_query *query, usp_table_entry *entry,
                                   usp_error *err) {
    static const usp_index_type type = {sizeof(compact_index), init_index, NULL};
    const usp_binary *binary = usp_query_binary(query, query->arch->cpu, &usp_format_macho);
    if (!binary || query->arch->word_size != WORD_SIZE)
        return usp_fail(err, USP_E_MISSING, "no such table");
    const compact_index *index = usp_module_index(query->module, &type);
    if (!index)
        return usp_fail_memory(err);

    uint64_t address = usp_query_address(query);
    for (size_t i = 0; i < index->stub_count; i++) {
        if (address - index->stubs[i].start < index->stubs[i].size) {
            describe_stub(query, &index->stubs[i], entry);
            return USP_OK;
        }
    }
    if (index->table.size == 0)
        return usp_fail(err, USP_E_MISSING, "no such table");
    usp_compact_entry compact;
    USP_TRY(usp_unwind_info_find(index->table, address, &compact, err));
    return translate(query, binary, compact, entry, err);
}
