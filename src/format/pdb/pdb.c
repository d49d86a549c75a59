#include "format/pdb/pdb.h"

#include "format/pe/pe.h"

enum {
    INFO_STREAM = 1,
    DBI_STREAM = 3,
    NO_STREAM = 0xffff,

    DBI_HEADER_SIZE = 64,
    STRINGS_HEADER_SIZE = 12,
    PUBLICS_HEADER_SIZE = 28,
    CONTRIBUTION_SIZE = 28,

    FEATURE_FASTLINK = 0x494e494d, /* "MINI" */
};

#define STRINGS_SIGNATURE 0xeffeeffeU
#define CONTRIBUTIONS_WITH_COFF_SECTION (0xeffe0000U + 20140516)

/* The parts of the DBI stream, in their order. */
enum {
    PART_UNITS,
    PART_CONTRIBUTIONS,
    PART_SECTION_MAP,
    PART_SOURCE_FILES,
    PART_TYPE_SERVERS,
    PART_EDIT_AND_CONTINUE,
    PART_EXTRA_STREAMS,
    PART_COUNT,
};

enum {
    EXTRA_FPO = 0,
    EXTRA_OMAP_TO_SOURCE = 3,
    EXTRA_OMAP_FROM_SOURCE = 4,
    EXTRA_SECTIONS = 5,
    EXTRA_FRAME_DATA = 9,
    EXTRA_ORIGINAL_SECTIONS = 10,
};

/* Why a file of a related kind cannot be read; NULL for any other file. */
static const char *refusal_of(usp_bytes file) {
    static const struct {
        const char *magic, *why;
    } kinds[] = {
        {"Microsoft MSFZ Container", "is a compressed PDB (PDZ); expand it with pdbtool"},
        {"Microsoft C/C++ program database 2.00", "is a PDB 2.0, from before Visual C++ 7"},
        {"BSJB", "is a Portable PDB, which describes only .NET code"},
    };
    for (size_t i = 0; i < USP_COUNT_OF(kinds); i++)
        if (usp_bytes_start_with(file, kinds[i].magic, strlen(kinds[i].magic)))
            return kinds[i].why;
    return NULL;
}

bool usp_pdb_recognise(usp_bytes file) {
    return usp_msf_recognise(file) || refusal_of(file);
}

/* Passes over a hash table of named streams, and returns the number of the string table. */
static uint32_t find_string_table(usp_cursor *c) {
    usp_bytes names = usp_cursor_bytes(c, usp_cursor_u32(c));
    uint32_t count = usp_cursor_u32(c);
    usp_cursor_skip(c, 4);                     /* capacity */
    usp_cursor_array(c, usp_cursor_u32(c), 4); /* the slots in use */
    usp_cursor_array(c, usp_cursor_u32(c), 4); /* the deleted ones */
    uint32_t found = UINT32_MAX;
    for (uint32_t i = 0; i < count && !c->failure; i++) {
        usp_bytes name = usp_bytes_clip(names, usp_cursor_u32(c), UINT64_MAX);
        uint32_t stream = usp_cursor_u32(c);
        if (usp_bytes_start_with(name, "/names", sizeof "/names"))
            found = stream;
    }
    return found;
}

static usp_status read_info(usp_pdb *pdb, usp_arena *arena, usp_error *err) {
    usp_msf_stream stream = usp_msf_stream_at(&pdb->msf, INFO_STREAM);
    usp_bytes bytes;
    if (!usp_msf_load(&stream, arena, &bytes))
        return usp_fail_memory(err);
    usp_cursor c = usp_cursor_over("PDB info stream", bytes);
    usp_cursor_skip(&c, 8); /* version, time */
    pdb->age = usp_cursor_u32(&c);
    usp_bytes guid = usp_cursor_bytes(&c, sizeof pdb->guid);
    USP_TRY(usp_cursor_check(&c, err));
    if (guid.data)
        memcpy(pdb->guid, guid.data, guid.size);

    stream = usp_msf_stream_at(&pdb->msf, find_string_table(&c));
    if (usp_msf_u32(&stream, 0, 0) == STRINGS_SIGNATURE)
        pdb->strings = usp_msf_part(&stream, STRINGS_HEADER_SIZE, usp_msf_u32(&stream, 8, 0));
    while (usp_cursor_remaining(&c))
        pdb->is_fastlink |= usp_cursor_u32(&c) == FEATURE_FASTLINK;
    return USP_OK;
}

static usp_msf_stream stream_numbered(const usp_pdb *pdb, usp_cursor *c) {
    uint16_t number = usp_cursor_u16(c);
    bool is_absent = c->failure || number == NO_STREAM;
    return usp_msf_stream_at(&pdb->msf, is_absent ? UINT32_MAX : number);
}

static usp_msf_stream extra_stream(const usp_pdb *pdb, const usp_msf_stream *list, unsigned index) {
    uint8_t buffer[2];
    usp_cursor c = usp_msf_cursor(list, index * sizeof buffer, buffer, sizeof buffer);
    return stream_numbered(pdb, &c);
}

static usp_status read_extra_streams(usp_pdb *pdb, const usp_msf_stream *parts, usp_arena *arena,
                                     usp_error *err) {
    const usp_msf_stream *list = &parts[PART_EXTRA_STREAMS];
    pdb->fpo = extra_stream(pdb, list, EXTRA_FPO);
    pdb->frame_data = extra_stream(pdb, list, EXTRA_FRAME_DATA);
    pdb->placement.image_to_linked = extra_stream(pdb, list, EXTRA_OMAP_TO_SOURCE);
    pdb->placement.linked_to_image = extra_stream(pdb, list, EXTRA_OMAP_FROM_SOURCE);
    usp_pdb_section_streams streams = {.headers = extra_stream(pdb, list, EXTRA_SECTIONS),
                                       .original_headers =
                                           extra_stream(pdb, list, EXTRA_ORIGINAL_SECTIONS),
                                       .map = parts[PART_SECTION_MAP]};
    return usp_pdb_read_sections(&pdb->placement, &streams, arena, err);
}

static void find_parts(const usp_msf_stream *dbi, usp_cursor *c, usp_msf_stream *parts) {
    uint32_t sizes[PART_COUNT];
    for (unsigned part = 0; part <= PART_TYPE_SERVERS; part++)
        sizes[part] = usp_cursor_u32(c);
    usp_cursor_skip(c, 4); /* MFC's type server */
    sizes[PART_EXTRA_STREAMS] = usp_cursor_u32(c);
    sizes[PART_EDIT_AND_CONTINUE] = usp_cursor_u32(c);
    uint64_t offset = DBI_HEADER_SIZE;
    for (unsigned part = 0; part < PART_COUNT; offset += sizes[part++])
        parts[part] = usp_msf_part(dbi, offset, sizes[part]);
}

static usp_status read_dbi(usp_pdb *pdb, usp_arena *arena, usp_error *err) {
    usp_msf_stream dbi = usp_msf_stream_at(&pdb->msf, DBI_STREAM);
    if (dbi.size == 0)
        return usp_fail(err, USP_E_UNSUPPORTED, "is a compiler's PDB, which holds only types");
    uint8_t buffer[DBI_HEADER_SIZE];
    usp_cursor c = usp_msf_cursor(&dbi, 0, buffer, sizeof buffer);
    c.name = "DBI stream";
    usp_cursor_skip(&c, 8); /* signature, version */
    /* Tools that amend a PDB, as source indexing does, raise only the info stream's age. */
    uint32_t age = usp_cursor_u32(&c);
    pdb->age = age ? age : pdb->age;
    usp_cursor_skip(&c, 4); /* globals by name, build number */
    usp_msf_stream publics = stream_numbered(pdb, &c);
    usp_cursor_skip(&c, 2);
    pdb->global_symbols = stream_numbered(pdb, &c);
    usp_cursor_skip(&c, 2);
    usp_msf_stream parts[PART_COUNT];
    find_parts(&dbi, &c, parts);
    usp_cursor_skip(&c, 2); /* flags */
    pdb->cpu = usp_pe_cpu_of(usp_cursor_u16(&c));
    USP_TRY(usp_cursor_check(&c, err));

    uint64_t hash_size = usp_msf_u32(&publics, 0, 0);
    pdb->public_order =
        usp_msf_part(&publics, PUBLICS_HEADER_SIZE + hash_size, usp_msf_u32(&publics, 4, 0));
    pdb->units = parts[PART_UNITS];
    uint32_t version = usp_msf_u32(&parts[PART_CONTRIBUTIONS], 0, 0);
    pdb->contributions = usp_msf_part(&parts[PART_CONTRIBUTIONS], sizeof version, UINT64_MAX);
    pdb->contribution_size = CONTRIBUTION_SIZE + (version == CONTRIBUTIONS_WITH_COFF_SECTION) * 4;
    return read_extra_streams(pdb, parts, arena, err);
}

usp_status usp_pdb_init(usp_pdb *pdb, usp_bytes file, usp_arena *arena, usp_error *err) {
    *pdb = (usp_pdb){0};
    const char *refusal = refusal_of(file);
    if (refusal)
        return usp_fail(err, USP_E_UNSUPPORTED, refusal);
    USP_TRY(usp_msf_init(&pdb->msf, file, arena, err));
    USP_TRY(read_info(pdb, arena, err));
    return read_dbi(pdb, arena, err);
}
