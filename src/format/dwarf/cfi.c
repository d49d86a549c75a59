#include "format/dwarf/cfi.h"

#include "format/dwarf/cfi_codes.h"

/* What every linker writes in the search table. */
enum { USUAL_TABLE_ENCODING = PE_DATAREL | PE_SDATA4, USUAL_ENTRY_SIZE = 8 };

/* A search prefetches while the entries left number between these two. The earlier steps of all
 * searches share a few entries, which stay in the cache. */
enum { ENTRIES_IN_A_FEW_LINES = 16, ENTRIES_OUT_OF_CACHE = 4096 };

/* Every FDE reads its CIE's augmentation again, so that must be short. */
#define MAX_LETTERS 31
enum { LONGEST_AUGMENTATION = MAX_LETTERS + 1 }; /* with its terminator */

/* 0 for the formats of varying size. */
static size_t encoded_size(uint8_t encoding, size_t word_size) {
    switch (encoding & PE_FORMAT) {
    case PE_WORD:
    case PE_SIGNED_WORD:
        return word_size;
    case PE_UDATA2:
    case PE_SDATA2:
        return 2;
    case PE_UDATA4:
    case PE_SDATA4:
        return 4;
    case PE_UDATA8:
    case PE_SDATA8:
        return 8;
    default:
        return 0;
    }
}

static inline uint64_t read_encoded_number(usp_cursor *c, uint8_t encoding, size_t word_size) {
    if ((encoding & PE_FORMAT) == PE_ULEB128)
        return usp_cursor_uleb128(c);
    if ((encoding & PE_FORMAT) == PE_SLEB128)
        return (uint64_t)usp_cursor_sleb128(c);
    size_t size = encoded_size(encoding, word_size);
    return encoding & PE_SIGNED_WORD ? (uint64_t)usp_cursor_int(c, size) : usp_cursor_uint(c, size);
}

static inline uint64_t read_pointer(const usp_cfi_section *section, usp_cursor *c, uint8_t encoding,
                                    size_t word_size) {
    uint64_t base = 0;
    switch (encoding & PE_RELATION) {
    case 0:
        break;
    case PE_PCREL:
        base = section->address + c->pos;
        break;
    case PE_DATAREL:
        base = section->address;
        break;
    case PE_ALIGNED:
        usp_cursor_skip(c, (0 - section->address - c->pos) & (word_size - 1));
        break;
    default:
        usp_cursor_fail(c, "a pointer has an unknown encoding");
    }
    uint64_t address = base + read_encoded_number(c, encoding, word_size);
    return word_size == 4 ? (uint32_t)address : address;
}

uint64_t usp_cfi_read_address(const usp_cfi_section *section, const usp_fde *fde, usp_cursor *c) {
    return read_pointer(section, c, fde->pointer_encoding, fde->address_size);
}

typedef struct entry {
    usp_cursor body; /* from after the id to the entry's end */
    bool is_terminator, is_cie;
    uint64_t cie_offset;
} entry;

static inline entry read_entry(const usp_cfi_section *section, uint64_t offset) {
    const char *name = section->is_debug_frame ? ".debug_frame" : ".eh_frame";
    usp_cursor c = usp_cursor_at(name, section->bytes, offset);
    uint64_t length = usp_cursor_u32(&c);
    bool is_64 = length == UINT32_MAX;
    if (is_64)
        length = usp_cursor_u64(&c);
    entry read = {.body = usp_cursor_split(&c, length), .is_terminator = length == 0};
    if (read.is_terminator)
        return read;

    if (section->is_debug_frame) {
        read.cie_offset = usp_cursor_uint(&read.body, is_64 ? 8 : 4);
        read.is_cie = read.cie_offset == (is_64 ? UINT64_MAX : UINT32_MAX);
    } else {
        size_t id_offset = read.body.pos;
        uint32_t distance = usp_cursor_u32(&read.body);
        read.cie_offset = (uint64_t)id_offset - distance;
        read.is_cie = distance == 0;
    }
    return read;
}

static void read_augmentation(const usp_cfi_section *section, usp_cursor *c, const char *letters,
                              usp_fde *fde) {
    usp_cursor data = usp_cursor_split(c, usp_cursor_uleb128(c));
    for (; *letters; letters++) {
        if (*letters == 'R') {
            fde->pointer_encoding = usp_cursor_u8(&data);
        } else if (*letters == 'S') {
            fde->is_signal_frame = true;
        } else if (*letters == 'L') {
            fde->data_area_encoding = usp_cursor_u8(&data);
        } else if (*letters == 'P') {
            uint8_t encoding = usp_cursor_u8(&data);
            if (encoding != PE_OMIT)
                read_pointer(section, &data, encoding, fde->address_size);
        } else if (*letters != 'B' && *letters != 'G') { /* aarch64 keys and tags carry no data */
            break;
        }
    }
    if (data.failure)
        usp_cursor_fail(c, data.failure);
}

static const char *read_augmentation_letters(usp_cursor *c) {
    usp_bytes room = usp_bytes_clip((usp_bytes){c->data, c->size}, c->pos, LONGEST_AUGMENTATION);
    if (room.size == LONGEST_AUGMENTATION && !memchr(room.data, 0, room.size))
        usp_cursor_fail(
            c, "a CIE's augmentation has more than " USP_DIGITS_OF(MAX_LETTERS) " letters");
    return usp_cursor_string(c);
}

static usp_status read_cie(const usp_cfi_section *section, uint64_t offset, usp_fde *fde,
                           bool *has_augmentation_data, usp_error *err) {
    entry cie = read_entry(section, offset);
    usp_cursor *c = &cie.body;
    if (!cie.is_cie)
        usp_cursor_fail(c, "an FDE does not point to a CIE");
    uint8_t version = usp_cursor_u8(c);
    if (version != 1 && version != 3 && version != 4)
        usp_cursor_fail(c, "a CIE has an unknown version");
    const char *augmentation = read_augmentation_letters(c);

    fde->address_size = section->word_size;
    if (version == 4) {
        fde->address_size = usp_cursor_u8(c);
        if (usp_cursor_u8(c) != 0 || (fde->address_size != 4 && fde->address_size != 8))
            usp_cursor_fail(c, "a CIE has an unknown form of address");
    }
    if (augmentation[0] == 'e' && augmentation[1] == 'h') {
        usp_cursor_skip(c, fde->address_size);
        augmentation += 2;
    }
    fde->code_alignment = usp_cursor_uleb128(c);
    fde->data_alignment = usp_cursor_sleb128(c);
    fde->return_column = version == 1 ? usp_cursor_u8(c) : usp_cursor_uleb128(c);
    fde->pointer_encoding = PE_WORD;
    fde->data_area_encoding = PE_OMIT;
    fde->is_signal_frame = strcmp(augmentation, "S") == 0;

    *has_augmentation_data = augmentation[0] == 'z';
    if (*has_augmentation_data)
        read_augmentation(section, c, augmentation + 1, fde);
    else if (augmentation[0] && !fde->is_signal_frame)
        usp_cursor_fail(c, "a CIE has an unknown augmentation");
    fde->initial_instructions = *c;
    return usp_cursor_check(c, err);
}

usp_status usp_cfi_read_fde(const usp_cfi_section *section, uint64_t offset, usp_fde *fde,
                            uint64_t *next, usp_error *err) {
    entry read = read_entry(section, offset);
    usp_cursor *c = &read.body;
    if (next)
        *next = c->size;
    USP_TRY(usp_cursor_check(c, err));
    if (read.is_terminator || read.is_cie)
        return usp_fail_at(err, USP_E_MISSING, c->name, offset, "this entry is no FDE");

    bool has_augmentation_data = false;
    USP_TRY(read_cie(section, read.cie_offset, fde, &has_augmentation_data, err));
    fde->start = usp_cfi_read_address(section, fde, c);
    fde->end = fde->start + read_encoded_number(c, fde->pointer_encoding, fde->address_size);
    if (fde->end < fde->start)
        usp_cursor_fail(c, "an FDE's range wraps around");
    fde->augmentation_offset = c->pos;
    if (has_augmentation_data)
        usp_cursor_skip(c, usp_cursor_uleb128(c));
    fde->instructions = *c;
    return usp_cursor_check(c, err);
}

usp_status usp_cfi_header_init(usp_cfi_header *header, usp_cfi_section section, usp_error *err) {
    *header = (usp_cfi_header){.section = section};
    usp_cursor c = usp_cursor_over(".eh_frame_hdr", section.bytes);
    if (usp_cursor_u8(&c) != 1)
        usp_cursor_fail(&c, "unknown version");
    uint8_t pointer_encoding = usp_cursor_u8(&c);
    uint8_t count_encoding = usp_cursor_u8(&c);
    header->encoding = usp_cursor_u8(&c);
    header->eh_frame_address = read_pointer(&section, &c, pointer_encoding, section.word_size);
    USP_TRY(usp_cursor_check(&c, err));
    if (count_encoding == PE_OMIT || header->encoding == PE_OMIT)
        return USP_OK;

    uint64_t count = read_encoded_number(&c, count_encoding, section.word_size);
    size_t entry_size = 2 * encoded_size(header->encoding, section.word_size);
    header->table_offset = c.pos;
    if (entry_size && count <= usp_cursor_remaining(&c) / entry_size)
        header->count = (size_t)count;
    return USP_OK;
}

/* The table's fields alternate: a function's start, then its FDE's address. */
static inline uint64_t table_field(const usp_cfi_header *header, bool is_usual, size_t field) {
    const usp_cfi_section *section = &header->section;
    if (is_usual) {
        const uint8_t *at = section->bytes.data + header->table_offset + 4 * field;
        return section->address + (uint64_t)(int32_t)usp_load_le32(at);
    }
    size_t offset =
        header->table_offset + field * encoded_size(header->encoding, section->word_size);
    usp_cursor c = usp_cursor_at(".eh_frame_hdr", section->bytes, offset);
    return read_pointer(section, &c, header->encoding, section->word_size);
}

static USP_ALWAYS_INLINE size_t search_table(const usp_cfi_header *header, bool is_usual,
                                             uint64_t address) {
    const uint8_t *table = header->section.bytes.data + header->table_offset;
    size_t low = 0;
    for (size_t count = header->count; count > 1;) {
        size_t half = count / 2;
        /* A large table is not in the cache, so fetch the four entries that the step after next may
         * need. */
        if (is_usual && count > ENTRIES_IN_A_FEW_LINES && count < ENTRIES_OUT_OF_CACHE) {
            const uint8_t *first = table + USUAL_ENTRY_SIZE * low;
            size_t eighth = USUAL_ENTRY_SIZE * (count / 8);
            __builtin_prefetch(first + eighth);
            __builtin_prefetch(first + 3 * eighth);
            __builtin_prefetch(first + 5 * eighth);
            __builtin_prefetch(first + 7 * eighth);
        }
        low = table_field(header, is_usual, 2 * (low + half)) <= address ? low + half : low;
        count -= half;
    }
    return low;
}

bool usp_cfi_header_search(const usp_cfi_header *header, uint64_t address, uint64_t *start,
                           uint64_t *fde_address) {
    if (header->count == 0)
        return false;
    bool is_usual = header->encoding == USUAL_TABLE_ENCODING;
    size_t index =
        is_usual ? search_table(header, true, address) : search_table(header, false, address);
    *start = table_field(header, is_usual, 2 * index);
    *fde_address = table_field(header, is_usual, 2 * index + 1);
    return *start <= address;
}
