#include "format/dwarf/abbreviations.h"

#include "base/sorted.h"
#include "base/trim.h"

enum { DW_TAG_NAMESPACE = 0x39 };

static usp_dwarf_slot slot_of(uint64_t attribute) {
    static const uint8_t standard[] = {
        [0x01] = USP_DWARF_AT_SIBLING,         [0x03] = USP_DWARF_AT_NAME,
        [0x10] = USP_DWARF_AT_STMT_LIST,       [0x11] = USP_DWARF_AT_LOW_PC,
        [0x12] = USP_DWARF_AT_HIGH_PC,         [0x1b] = USP_DWARF_AT_COMP_DIR,
        [0x31] = USP_DWARF_AT_ABSTRACT_ORIGIN, [0x47] = USP_DWARF_AT_SPECIFICATION,
        [0x55] = USP_DWARF_AT_RANGES,          [0x57] = USP_DWARF_AT_CALL_COLUMN,
        [0x58] = USP_DWARF_AT_CALL_FILE,       [0x59] = USP_DWARF_AT_CALL_LINE,
        [0x6e] = USP_DWARF_AT_LINKAGE_NAME,    [0x72] = USP_DWARF_AT_STR_OFFSETS_BASE,
        [0x73] = USP_DWARF_AT_ADDR_BASE,       [0x74] = USP_DWARF_AT_RNGLISTS_BASE,
        [0x76] = USP_DWARF_AT_DWO_NAME,
    };
    enum {
        DW_AT_MIPS_LINKAGE_NAME = 0x2007,
        DW_AT_GNU_DWO_NAME = 0x2130,
        DW_AT_GNU_DWO_ID,
        DW_AT_GNU_RANGES_BASE,
        DW_AT_GNU_ADDR_BASE,
    };
    if (attribute < USP_COUNT_OF(standard))
        return standard[attribute];
    switch (attribute) {
    case DW_AT_MIPS_LINKAGE_NAME:
        return USP_DWARF_AT_LINKAGE_NAME;
    case DW_AT_GNU_DWO_NAME:
        return USP_DWARF_AT_DWO_NAME;
    case DW_AT_GNU_DWO_ID:
        return USP_DWARF_AT_DWO_ID;
    case DW_AT_GNU_RANGES_BASE:
        return USP_DWARF_AT_GNU_RANGES_BASE;
    case DW_AT_GNU_ADDR_BASE:
        return USP_DWARF_AT_ADDR_BASE;
    default:
        return USP_DWARF_AT_IGNORED;
    }
}

static usp_dwarf_kind kind_of(uint64_t tag) {
    static const uint8_t kinds[] = {
        [0x02] = USP_DWARF_CLASS,        /* class_type */
        [0x0b] = USP_DWARF_BLOCK,        /* lexical_block */
        [0x11] = USP_DWARF_NAMESPACE,    /* compile_unit */
        [0x13] = USP_DWARF_CLASS,        /* structure_type */
        [0x17] = USP_DWARF_CLASS,        /* union_type */
        [0x1d] = USP_DWARF_INLINED_CALL, /* inlined_subroutine */
        [0x1e] = USP_DWARF_NAMESPACE,    /* module */
        [0x22] = USP_DWARF_BLOCK,        /* with_stmt */
        [0x25] = USP_DWARF_BLOCK,        /* catch_block */
        [0x2e] = USP_DWARF_FUNCTION,     /* subprogram */
        [0x32] = USP_DWARF_BLOCK,        /* try_block */
        [0x39] = USP_DWARF_NAMESPACE,    /* namespace */
        [0x3c] = USP_DWARF_NAMESPACE,    /* partial_unit */
        [0x4a] = USP_DWARF_NAMESPACE,    /* skeleton_unit */
    };
    return tag < USP_COUNT_OF(kinds) ? kinds[tag] : USP_DWARF_OTHER;
}

/* Writes at most USP_DWARF_MAX_ATTRIBUTES steps. */
static void compile(usp_cursor *c, usp_dwarf_encoding encoding,
                    usp_dwarf_abbreviation *abbreviation, usp_dwarf_step *steps) {
    for (size_t i = 0; i < USP_DWARF_MAX_ATTRIBUTES; i++) {
        uint64_t attribute = usp_cursor_uleb128(c);
        uint64_t form_code = usp_cursor_uleb128(c);
        if (attribute == 0 && form_code == 0)
            return;
        usp_dwarf_step step = {.skip = abbreviation->tail,
                               .slot = (uint8_t)slot_of(attribute),
                               .form = usp_dwarf_form_of(form_code, encoding)};
        if (form_code == USP_DW_FORM_IMPLICIT_CONST)
            step.constant = (uint32_t)usp_cursor_sleb128(c);
        abbreviation->has_sibling |= step.slot == USP_DWARF_AT_SIBLING;
        abbreviation->has_code |=
            step.slot == USP_DWARF_AT_HIGH_PC || step.slot == USP_DWARF_AT_RANGES;

        uint8_t size = step.form.storage;
        bool is_fixed = size < USP_DWARF_STORED_ULEB128;
        if (is_fixed && abbreviation->size != USP_DWARF_SIZE_VARIES)
            abbreviation->size += size;
        else
            abbreviation->size = USP_DWARF_SIZE_VARIES;
        abbreviation->ends_with_sibling =
            step.slot == USP_DWARF_AT_SIBLING && step.form.meaning == USP_DWARF_REFERENCE_IN_UNIT &&
            size == sizeof(uint32_t) && abbreviation->size != USP_DWARF_SIZE_VARIES;
        if (is_fixed && step.slot == USP_DWARF_AT_IGNORED && size <= UINT8_MAX - step.skip) {
            abbreviation->tail += size;
        } else {
            steps[abbreviation->step_count++] = step;
            abbreviation->tail = 0;
        }
    }
    usp_cursor_fail(c, "an abbreviation has too many attributes");
}

bool usp_dwarf_abbreviations_read(usp_dwarf_abbreviations *table, const usp_allocator *allocator,
                                  usp_cursor c, usp_dwarf_encoding encoding, uint64_t only_code) {
    size_t start = c.pos;
    for (uint64_t code; (code = usp_cursor_uleb128(&c)) != 0;) {
        if (!usp_vector_reserve(allocator, &table->steps,
                                table->steps.count + USP_DWARF_MAX_ATTRIBUTES))
            return false;
        usp_dwarf_abbreviation abbreviation = {code, .first_step = (uint32_t)table->steps.count};
        uint64_t tag = usp_cursor_uleb128(&c);
        abbreviation.kind = (uint8_t)kind_of(tag);
        table->has_named_scopes |= tag == DW_TAG_NAMESPACE || abbreviation.kind == USP_DWARF_CLASS;
        abbreviation.has_children = usp_cursor_u8(&c);
        abbreviation.attributes_offset = (uint32_t)(c.pos - start);
        compile(&c, encoding, &abbreviation, table->steps.items + table->steps.count);
        if (c.failure || table->steps.count > UINT32_MAX)
            break;
        if (only_code && code != only_code)
            continue;
        table->steps.count += abbreviation.step_count;
        if (!usp_vector_push(allocator, &table->by_code, abbreviation))
            return false;
        if (only_code)
            break;
    }
    table->bytes_read = (size_t)usp_max(c.failure ? c.failed_at : c.pos, start) - start;
    usp_vector_trim(allocator, &table->steps);
    usp_vector_trim(allocator, &table->by_code);
    return usp_vector_sort(allocator, &table->by_code);
}

void usp_dwarf_abbreviations_deinit(usp_dwarf_abbreviations *table,
                                    const usp_allocator *allocator) {
    usp_vector_deinit(allocator, &table->by_code);
    usp_vector_deinit(allocator, &table->steps);
}

const usp_dwarf_abbreviation *usp_dwarf_abbreviations_search(const usp_dwarf_abbreviations *table,
                                                             uint64_t code) {
    size_t count = usp_vector_count_up_to(&table->by_code, code);
    return count && table->by_code.items[count - 1].code == code ? &table->by_code.items[count - 1]
                                                                 : NULL;
}
