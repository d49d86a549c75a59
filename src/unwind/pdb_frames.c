/* A PDB's FrameData and FPO records as rules. Windows x86 has no other unwind tables.
 * Specifications: FRAMEDATA in microsoft-pdb's cvinfo.h, and FPO_DATA in the PE format. */
#include "base/sorted.h"
#include "base/text.h"
#include "format/pdb/layout.h"
#include "module/binary_pdb.h"
#include "unwind/x86_frames.h"

enum {
    WORD_SIZE = 4,
    FRAME_DATA_SIZE = 32,
    FPO_SIZE = 16,
    FPO_USES_EBP = 1 << 12,
    FPO_TYPE_SHIFT = 14,
    FPO_TYPE_OMITTED = 0, /* 1 and 2 are the kernel's trap frames */
    FPO_TYPE_CHAINED = 3,
};

typedef struct record {
    usp_x86_frame_range range;
    const uint8_t *bytes;
} record;

typedef USP_VECTOR(record) record_list;

typedef struct frame_index {
    usp_arena arena;
    record_list frame_data, fpo;
} frame_index;

/* FrameData and FPO records both start with an offset and a size. */
static bool index_records(const usp_msf_stream *stream, size_t record_size, usp_arena *arena,
                          record_list *list) {
    usp_bytes bytes;
    if (!usp_msf_load(stream, arena, &bytes))
        return false;
    /* Some linkers keep the word that heads the records in an object file. */
    for (size_t at = stream->size % record_size; at + record_size <= bytes.size;
         at += record_size) {
        uint64_t start = usp_load_le32(bytes.data + at);
        record item = {{start, start + usp_load_le32(bytes.data + at + 4)}, bytes.data + at};
        if (!usp_vector_push(arena->allocator, list, item))
            return false;
    }
    return usp_vector_sort(arena->allocator, list);
}

static bool init_index(void *storage, usp_module *module) {
    frame_index *index = storage;
    const usp_pdb *pdb = usp_binary_pdb(usp_module_file(module, USP_ROLE_PDB));
    index->arena.allocator = usp_module_allocator(module);
    return index_records(&pdb->frame_data, FRAME_DATA_SIZE, &index->arena, &index->frame_data) &&
           index_records(&pdb->fpo, FPO_SIZE, &index->arena, &index->fpo);
}

static void deinit_index(void *storage, const usp_allocator *allocator) {
    frame_index *index = storage;
    usp_vector_deinit(allocator, &index->frame_data);
    usp_vector_deinit(allocator, &index->fpo);
    usp_arena_deinit(&index->arena);
}

/* NULL if no record covers the offset. */
static const uint8_t *find_record(const record_list *list, uint32_t offset,
                                  usp_x86_frame_match *match) {
    return usp_x86_frame_find(list->items, list->count, sizeof(record), offset, match)
               ? list->items[match->index].bytes
               : NULL;
}

static usp_status read_frame_data(const usp_pdb *pdb, const uint8_t *bytes, usp_arena *scratch,
                                  usp_x86_frame *frame, usp_error *err) {
    const char *program = NULL;
    if (!usp_msf_string(&pdb->strings, usp_load_le32(bytes + 20), scratch, &program))
        return usp_fail_memory(err);
    if (!program)
        return usp_fail(err, USP_E_MALFORMED, "a FrameData record has no program");
    *frame = (usp_x86_frame){.kind = USP_X86_FRAME_PROGRAM,
                             .locals_size = usp_load_le32(bytes + 8),
                             .parameter_size = usp_load_le32(bytes + 12),
                             .prologue_size = usp_load_le16(bytes + 24),
                             .saved_size = usp_load_le16(bytes + 26),
                             .program = usp_bytes_of_string(program)};
    return USP_OK;
}

static usp_status read_fpo(const uint8_t *bytes, usp_x86_frame *frame, usp_error *err) {
    uint16_t bits = usp_load_le16(bytes + 14);
    *frame = (usp_x86_frame){.kind = bits & FPO_USES_EBP ? USP_X86_FRAME_SAVES_EBP
                                                         : USP_X86_FRAME_KEEPS_EBP,
                             .locals_size = usp_load_le32(bytes + 8) * WORD_SIZE,
                             .parameter_size = usp_load_le16(bytes + 12) * (uint32_t)WORD_SIZE,
                             .prologue_size = bits & 0xffU,
                             .saved_size = (bits >> 8 & 7U) * WORD_SIZE};
    if (bits >> FPO_TYPE_SHIFT == FPO_TYPE_CHAINED)
        frame->kind = USP_X86_FRAME_CHAINED;
    else if (bits >> FPO_TYPE_SHIFT != FPO_TYPE_OMITTED)
        return usp_fail(err, USP_E_MISSING, "the FPO record is for a trap frame");
    return USP_OK;
}

static usp_status find_in(const usp_pdb *pdb, const frame_index *index, const usp_rule_query *query,
                          usp_arena *scratch, usp_table_entry *entry, usp_error *err) {
    uint32_t offset = 0;
    uint64_t reach = 0;
    if (!usp_pdb_linked_offset(pdb, usp_query_address(query), &offset, &reach))
        return usp_fail(err, USP_E_MISSING, "the code was added after linking");
    usp_x86_frame frame = {0};
    usp_x86_frame_match match;
    const uint8_t *bytes = find_record(&index->frame_data, offset, &match);
    if (bytes) {
        USP_TRY(read_frame_data(pdb, bytes, scratch, &frame, err));
    } else {
        bytes = find_record(&index->fpo, offset, &match);
        if (!bytes)
            return usp_fail(err, USP_E_MISSING, "no frame record covers the address");
        USP_TRY(read_fpo(bytes, &frame, err));
    }
    frame.start = usp_load_le32(bytes);
    usp_rule_query linked = *query;
    linked.pc = (uint64_t)offset + !query->is_exact;
    USP_TRY(usp_x86_frame_translate(&linked, &frame, match.function, entry, err));
    if (pdb->placement.image_to_linked.size) /* the function may now be in many pieces */
        entry->start = entry->end = 0;
    return USP_OK;
}

usp_status usp_pdb_frames_find(const usp_rule_query *query, usp_table_entry *entry,
                               usp_error *err) {
    static const usp_index_type type = {sizeof(frame_index), init_index, deinit_index};
    const usp_binary *file =
        query->arch == &usp_arch_x86 ? usp_module_file(query->module, USP_ROLE_PDB) : NULL;
    if (!file)
        return usp_fail(err, USP_E_MISSING, "no such table");
    const frame_index *index = usp_module_index(query->module, &type);
    if (!index)
        return usp_fail_memory(err);
    usp_arena scratch = {.allocator = file->allocator};
    usp_status status = find_in(usp_binary_pdb(file), index, query, &scratch, entry, err);
    usp_arena_deinit(&scratch);
    return status;
}
