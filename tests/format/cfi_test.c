/* The limits on call frame information, which keep the work for one entry small. */
#include "format/dwarf/cfi.h"

#include "support/unit.h"

enum {
    MEBIBYTE = 1 << 20,
    START = 0x1000,
    REMEMBER_STATE = 0x0a,
};

typedef struct entry_pair {
    const char *name;
    size_t letters; /* of augmentation, after the "z" */
    size_t initial_padding, repeats;
    uint8_t opcode; /* what the FDE repeats */
    usp_status status;
    const char *why;
} entry_pair;

static uint8_t section_bytes[2 * MEBIBYTE];
static size_t section_size;

static void add(usp_bytes bytes) {
    memcpy(section_bytes + section_size, bytes.data, bytes.size);
    section_size += bytes.size;
}

static void add_repeated(uint8_t byte, size_t count) {
    memset(section_bytes + section_size, byte, count);
    section_size += count;
}

static void add_number(uint64_t number, size_t width) {
    for (size_t i = 0; i < width; i++)
        add_repeated((uint8_t)(number >> 8 * i), 1);
}

static void set_length(size_t entry) {
    size_t end = section_size;
    section_size = entry;
    add_number(end - entry - 4, 4);
    section_size = end;
}

/* Returns the FDE's offset. */
static size_t write_entries(const entry_pair *row) {
    section_size = 0;
    add_number(0, 8);
    add(BYTES(1, 'z'));
    add_repeated('B', row->letters);
    add(BYTES(0, 1, 0x78, USP_X86_64_RIP, 0));
    add(BYTES(0x0c, USP_X86_64_RSP, 8, 0x80 | USP_X86_64_RIP, 1));
    add_repeated(0, row->initial_padding);
    set_length(0);

    size_t fde = section_size;
    add_number(0, 4);
    add_number(section_size, 4);
    add_number(START, 8);
    add_number(16, 8);
    add(BYTES(0));
    add_repeated(row->opcode, row->repeats);
    set_length(fde);
    return fde;
}

static void an_entry_past_a_limit_is_refused_by_name(void **state) {
    (void)state;
    static const entry_pair rows[] = {
        {"a long augmentation", .letters = 30},
        {"too long an augmentation", .letters = 31, .status = USP_E_MALFORMED, "augmentation"},
        {"a long FDE", .repeats = MEBIBYTE - 5},
        {"too long an FDE", .repeats = MEBIBYTE, .status = USP_E_LIMIT, "1 MiB"},
        {"too long a CIE", .initial_padding = MEBIBYTE, .status = USP_E_LIMIT, "1 MiB"},
        {"deep nesting", .repeats = 8, REMEMBER_STATE},
        {"too deep nesting", .repeats = 9, REMEMBER_STATE, USP_E_MALFORMED, "8 states"},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        size_t offset = write_entries(&rows[i]);
        usp_cfi_section section = {{section_bytes, section_size}, .word_size = 8};
        usp_fde fde;
        usp_rule rule = {0};
        usp_error err = {.why = ""};
        usp_status status = usp_cfi_read_fde(&section, offset, &fde, NULL, &err);
        if (status == USP_OK)
            status =
                usp_cfi_make_rule(&section, &fde, &usp_arch_x86_64, START, &rule, NULL, NULL, &err);
        if (status != rows[i].status ||
            (rows[i].why ? !strstr(err.why, rows[i].why) : rule.cfa.offset != 8))
            fail_msg("%s: status %d, \"%s\"", rows[i].name, status, err.why);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_past_a_limit_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
