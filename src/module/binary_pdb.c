/* PDB files. Their addresses are offsets; their segments are the image's, without bytes. */
#include "module/binary_pdb.h"

#include "machine/arch.h"

typedef struct details {
    usp_arena arena;
    usp_pdb pdb;
} details;

const usp_pdb *usp_binary_pdb(const usp_binary *binary) {
    return &((const details *)binary->details)->pdb;
}

static void note_damage(const usp_pdb *pdb, usp_error *damage) {
    if (pdb->msf.is_cut_short)
        usp_fail_at(damage, USP_E_MALFORMED, "PDB", pdb->msf.file.size, "the file is cut short");
    else if (pdb->placement.linked_sections.count == 0)
        usp_fail(damage, USP_E_MALFORMED, "has no section headers, so its symbols have no place");
    else if (pdb->is_fastlink)
        usp_fail(damage, USP_E_UNSUPPORTED,
                 "was linked with /DEBUG:FASTLINK, which leaves private symbols in the object "
                 "files; link with /DEBUG:FULL");
}

static usp_status open_pdb(usp_binary *binary, const usp_image_choice *choice, usp_error *err) {
    (void)choice;
    details *self = binary->details = usp_alloc(binary->allocator, 1, sizeof *self);
    if (!self)
        return usp_fail_memory(err);
    self->arena.allocator = binary->allocator;
    const usp_pdb *pdb = &self->pdb;
    USP_TRY(usp_pdb_init(&self->pdb, binary->bytes, &self->arena, err));

    for (size_t i = 0; i < pdb->placement.image_sections.count; i++) {
        usp_pdb_section section = pdb->placement.image_sections.items[i];
        usp_segment segment = {
            .address = section.rva, .size = section.size, .is_executable = section.is_executable};
        if (!usp_vector_push(binary->allocator, &binary->segments, segment))
            return usp_fail_memory(err);
    }
    const usp_arch *arch = usp_arch_of(pdb->cpu);
    binary->roles = 1U << USP_ROLE_PDB;
    binary->cpu = pdb->cpu;
    binary->word_size = arch ? arch->word_size : sizeof(uint64_t);
    usp_identity_set_guid(&binary->identity, pdb->guid, pdb->age);
    note_damage(pdb, &binary->damage);
    return USP_OK;
}

static void close_pdb(usp_binary *binary) {
    details *self = binary->details;
    if (self)
        usp_arena_deinit(&self->arena);
}

const usp_binary_format usp_format_pdb = {
    .name = "PDB", .recognise = usp_pdb_recognise, .open = open_pdb, .close = close_pdb};
