#include "format/dwarf/form.h"

enum {
    DW_FORM_REF_ADDR = 0x10,
    DW_FORM_GNU_ADDR_INDEX = 0x1f01,
    DW_FORM_GNU_STR_INDEX = 0x1f02,
    DW_FORM_GNU_REF_ALT = 0x1f20,
    DW_FORM_GNU_STRP_ALT = 0x1f21,
    DW_FORM_LLVM_ADDRX_OFFSET = 0x2001,
};

/* An indirect form may name the indirect form again, though no producer has a reason to. */
enum { MAX_INDIRECTIONS = 8 };

/* Stand-ins for the sizes that the unit decides. */
enum {
    AS_ADDRESS = USP_DWARF_STORED_UNKNOWN + 1,
    AS_OFFSET,
};

static const usp_dwarf_form standard_forms[] = {
    [0x00] = {USP_DWARF_STORED_UNKNOWN, USP_DWARF_ABSENT},
    [0x01] = {AS_ADDRESS, USP_DWARF_ADDRESS}, /* addr */
    [0x02] = {USP_DWARF_STORED_UNKNOWN, USP_DWARF_ABSENT},
    [0x03] = {USP_DWARF_STORED_BLOCK2, USP_DWARF_ABSENT},             /* block2 */
    [0x04] = {USP_DWARF_STORED_BLOCK4, USP_DWARF_ABSENT},             /* block4 */
    [0x05] = {2, USP_DWARF_NUMBER},                                   /* data2 */
    [0x06] = {4, USP_DWARF_NUMBER},                                   /* data4 */
    [0x07] = {8, USP_DWARF_NUMBER},                                   /* data8 */
    [0x08] = {USP_DWARF_STORED_STRING, USP_DWARF_STRING_IN_PLACE},    /* string */
    [0x09] = {USP_DWARF_STORED_BLOCK, USP_DWARF_ABSENT},              /* block */
    [0x0a] = {USP_DWARF_STORED_BLOCK1, USP_DWARF_ABSENT},             /* block1 */
    [0x0b] = {1, USP_DWARF_NUMBER},                                   /* data1 */
    [0x0c] = {1, USP_DWARF_NUMBER},                                   /* flag */
    [0x0d] = {USP_DWARF_STORED_SLEB128, USP_DWARF_NUMBER},            /* sdata */
    [0x0e] = {AS_OFFSET, USP_DWARF_STRING_OFFSET},                    /* strp */
    [0x0f] = {USP_DWARF_STORED_ULEB128, USP_DWARF_NUMBER},            /* udata */
    [0x10] = {AS_OFFSET, USP_DWARF_REFERENCE_IN_SECTION},             /* ref_addr */
    [0x11] = {1, USP_DWARF_REFERENCE_IN_UNIT},                        /* ref1 */
    [0x12] = {2, USP_DWARF_REFERENCE_IN_UNIT},                        /* ref2 */
    [0x13] = {4, USP_DWARF_REFERENCE_IN_UNIT},                        /* ref4 */
    [0x14] = {8, USP_DWARF_REFERENCE_IN_UNIT},                        /* ref8 */
    [0x15] = {USP_DWARF_STORED_ULEB128, USP_DWARF_REFERENCE_IN_UNIT}, /* ref_udata */
    [0x16] = {USP_DWARF_STORED_INDIRECTLY, USP_DWARF_ABSENT},         /* indirect */
    [0x17] = {AS_OFFSET, USP_DWARF_NUMBER},                           /* sec_offset */
    [0x18] = {USP_DWARF_STORED_BLOCK, USP_DWARF_ABSENT},              /* exprloc */
    [0x19] = {USP_DWARF_STORED_NOWHERE, USP_DWARF_ABSENT},            /* flag_present */
    [0x1a] = {USP_DWARF_STORED_ULEB128, USP_DWARF_STRING_INDEX},      /* strx */
    [0x1b] = {USP_DWARF_STORED_ULEB128, USP_DWARF_ADDRESS_INDEX},     /* addrx */
    [0x1c] = {4, USP_DWARF_REFERENCE_IN_SUPPLEMENT},                  /* ref_sup4 */
    [0x1d] = {AS_OFFSET, USP_DWARF_STRING_IN_SUPPLEMENT},             /* strp_sup */
    [0x1e] = {USP_DWARF_STORED_16_BYTES, USP_DWARF_ABSENT},           /* data16 */
    [0x1f] = {AS_OFFSET, USP_DWARF_STRING_OF_LINES},                  /* line_strp */
    [0x20] = {8, USP_DWARF_ABSENT},                                   /* ref_sig8 */
    [0x21] = {USP_DWARF_STORED_NOWHERE, USP_DWARF_NUMBER},            /* implicit_const */
    [0x22] = {USP_DWARF_STORED_ULEB128, USP_DWARF_ABSENT},            /* loclistx */
    [0x23] = {USP_DWARF_STORED_ULEB128, USP_DWARF_LIST_INDEX},        /* rnglistx */
    [0x24] = {8, USP_DWARF_REFERENCE_IN_SUPPLEMENT},                  /* ref_sup8 */
    [0x25] = {1, USP_DWARF_STRING_INDEX},                             /* strx1 */
    [0x26] = {2, USP_DWARF_STRING_INDEX},                             /* strx2 */
    [0x27] = {3, USP_DWARF_STRING_INDEX},                             /* strx3 */
    [0x28] = {4, USP_DWARF_STRING_INDEX},                             /* strx4 */
    [0x29] = {1, USP_DWARF_ADDRESS_INDEX},                            /* addrx1 */
    [0x2a] = {2, USP_DWARF_ADDRESS_INDEX},                            /* addrx2 */
    [0x2b] = {3, USP_DWARF_ADDRESS_INDEX},                            /* addrx3 */
    [0x2c] = {4, USP_DWARF_ADDRESS_INDEX},                            /* addrx4 */
};

static usp_dwarf_form extended_form(uint64_t code) {
    switch (code) {
    case DW_FORM_GNU_ADDR_INDEX:
        return (usp_dwarf_form){USP_DWARF_STORED_ULEB128, USP_DWARF_ADDRESS_INDEX};
    case DW_FORM_GNU_STR_INDEX:
        return (usp_dwarf_form){USP_DWARF_STORED_ULEB128, USP_DWARF_STRING_INDEX};
    case DW_FORM_GNU_REF_ALT:
        return (usp_dwarf_form){AS_OFFSET, USP_DWARF_REFERENCE_IN_SUPPLEMENT};
    case DW_FORM_GNU_STRP_ALT:
        return (usp_dwarf_form){AS_OFFSET, USP_DWARF_STRING_IN_SUPPLEMENT};
    case DW_FORM_LLVM_ADDRX_OFFSET:
        return (usp_dwarf_form){USP_DWARF_STORED_INDEX_AND_OFFSET,
                                USP_DWARF_ADDRESS_INDEX_AND_OFFSET};
    default:
        return (usp_dwarf_form){USP_DWARF_STORED_UNKNOWN, USP_DWARF_ABSENT};
    }
}

usp_dwarf_form usp_dwarf_form_of(uint64_t code, usp_dwarf_encoding encoding) {
    usp_dwarf_form form =
        code < USP_COUNT_OF(standard_forms) ? standard_forms[code] : extended_form(code);
    if (form.storage == AS_ADDRESS || (code == DW_FORM_REF_ADDR && encoding.version == 2))
        form.storage = encoding.address_size;
    else if (form.storage == AS_OFFSET)
        form.storage = encoding.offset_size;
    return form;
}

static uint64_t skip_block(usp_cursor *c, uint64_t size) {
    usp_cursor_skip(c, size);
    return 0;
}

static uint64_t read_index_and_offset(usp_cursor *c) {
    uint64_t index = usp_min(usp_cursor_uleb128(c), UINT32_MAX);
    return index << 32 | usp_cursor_u32(c);
}

uint64_t usp_dwarf_read_form(usp_cursor *c, usp_dwarf_form *form, usp_dwarf_encoding encoding) {
    for (size_t i = 0; form->storage == USP_DWARF_STORED_INDIRECTLY && i < MAX_INDIRECTIONS; i++)
        *form = usp_dwarf_form_of(usp_cursor_uleb128(c), encoding);
    uint64_t position = c->pos;
    switch (form->storage) {
    case USP_DWARF_STORED_NOWHERE:
    case USP_DWARF_STORED_16_BYTES:
        return skip_block(c, form->storage);
    case USP_DWARF_STORED_ULEB128:
        return usp_cursor_uleb128(c);
    case USP_DWARF_STORED_SLEB128:
        return (uint64_t)usp_cursor_sleb128(c);
    case USP_DWARF_STORED_STRING:
        usp_cursor_string(c);
        return position;
    case USP_DWARF_STORED_BLOCK:
        return skip_block(c, usp_cursor_uleb128(c));
    case USP_DWARF_STORED_BLOCK1:
        return skip_block(c, usp_cursor_u8(c));
    case USP_DWARF_STORED_BLOCK2:
        return skip_block(c, usp_cursor_u16(c));
    case USP_DWARF_STORED_BLOCK4:
        return skip_block(c, usp_cursor_u32(c));
    case USP_DWARF_STORED_INDEX_AND_OFFSET:
        return read_index_and_offset(c);
    case USP_DWARF_STORED_INDIRECTLY:
    case USP_DWARF_STORED_UNKNOWN:
        usp_cursor_fail(c, "an attribute has an unknown form");
        return 0;
    default:
        return usp_cursor_uint(c, form->storage);
    }
}

usp_cursor usp_dwarf_take_unit(usp_cursor *c, uint8_t *offset_size) {
    uint64_t length = usp_cursor_u32(c);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return usp_cursor_split(c, *offset_size == 8 ? usp_cursor_u64(c) : length);
}
