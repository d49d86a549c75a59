/* Reports differ in how much they say about where a module was. In order of preference, this file
 * goes by the range that the report lists, by a frame that has both an address and an offset, by
 * offsets alone, for which it makes up an address, and by the names of functions. */
#include "source/report/placement.h"

#include "source/report/evidence.h"

#include <strings.h>

enum {
    /* Made-up addresses have their module's number in the bits that no system uses. */
    MADE_UP_SHIFT = 48,
    LONGEST_INSTRUCTION = 16,
    MAX_INFERENCES = 64,
};

typedef struct placer {
    usp_draft *draft;
    usp_snapshot *snapshot;
    size_t inference_count;
} placer;

static usp_draft_frame *frame_at(const placer *p, size_t number) {
    return number ? &p->draft->frames.items[number - 1] : NULL;
}

static bool declare(const placer *p, usp_draft_module *module) {
    module->spec.cpu = p->snapshot->system.cpu;
    module->loaded.module = usp_snapshot_declare(p->snapshot, &module->spec);
    return module->loaded.module;
}

static void list(const placer *p, usp_draft_module *module) {
    size_t count = p->snapshot->modules.count;
    usp_snapshot_list_module(p->snapshot, module->loaded);
    if (p->snapshot->modules.count == count)
        module->loaded = (usp_loaded_module){0};
}

static void place_images(const placer *p) {
    for (size_t i = 0; i < p->draft->modules.count; i++) {
        usp_draft_module *module = &p->draft->modules.items[i];
        if (module->is_image && declare(p, module))
            list(p, module);
    }
    usp_snapshot_map_listed(p->snapshot);
}

/* Links the frames of each module, apart from those that an image owns. */
static void link_frames(const placer *p) {
    for (size_t number = p->draft->frames.count; number > 0; number--) {
        usp_draft_frame *frame = frame_at(p, number);
        usp_reported_place *place = &frame->place;
        uint64_t inside = place->address - (place->kind == USP_ADDRESS_OF_RETURN);
        if ((place->has_address && usp_address_space_mapping_at(p->snapshot->space, inside)) ||
            place->offset >> MADE_UP_SHIFT)
            frame->module = 0;
        if (frame->module) {
            usp_draft_module *module = &p->draft->modules.items[frame->module - 1];
            frame->next_in_module = module->first_frame;
            module->first_frame = number;
        }
    }
}

static const usp_binary *find_file(const usp_draft_module *module) {
    const usp_binary *code = usp_module_file(module->loaded.module, USP_ROLE_CODE);
    return code ? code : usp_module_file(module->loaded.module, USP_ROLE_DWARF);
}

static void refuse_file(const placer *p, usp_draft_module *module, const usp_binary *file,
                        const char *why) {
    usp_error *misfit = usp_snapshot_alloc(p->snapshot, sizeof *misfit);
    usp_fail(misfit, USP_E_MISMATCH, why);
    usp_error_add_subject(misfit, "%s", file->path);
    module->loaded.misfit = misfit;
    module->loaded.is_unmapped = true;
}

/* Makes the frames' offsets count from the module's start. False if no frame has one. */
static bool settle_offsets(const placer *p, const usp_draft_module *module, uint64_t link_base) {
    bool has_offsets = false;
    for (usp_draft_frame *frame = frame_at(p, module->first_frame); frame;
         frame = frame_at(p, frame->next_in_module)) {
        usp_reported_place *place = &frame->place;
        if (place->offset_kind == USP_OFFSET_AS_LINKED && place->offset >= link_base)
            place->offset -= link_base;
        has_offsets |= place->offset_kind != USP_OFFSET_NONE;
    }
    return has_offsets;
}

/* An address that is not aligned comes from a line that was cut within its offset. */
static bool subtract_offset(const placer *p, const usp_draft_module *module, uint64_t *address) {
    for (const usp_draft_frame *frame = frame_at(p, module->first_frame); frame;
         frame = frame_at(p, frame->next_in_module)) {
        const usp_reported_place *place = &frame->place;
        *address = place->address - place->offset;
        if (place->has_address && place->offset_kind != USP_OFFSET_NONE &&
            place->address >= place->offset && *address % USP_LOAD_ALIGNMENT == 0)
            return true;
    }
    return false;
}

/* UINT64_MAX if some frame has no address. */
static uint64_t lowest_address(const placer *p, const usp_draft_module *module) {
    uint64_t lowest = UINT64_MAX;
    for (const usp_draft_frame *frame = frame_at(p, module->first_frame); frame;
         frame = frame_at(p, frame->next_in_module)) {
        if (!frame->place.has_address)
            return UINT64_MAX;
        lowest = usp_min(lowest, frame->place.address);
    }
    return lowest;
}

static void find_address(placer *p, usp_draft_module *module, const usp_binary *file) {
    usp_loaded_module *loaded = &module->loaded;
    bool has_offsets = settle_offsets(p, module, file ? file->link_base : 0);
    uint64_t lowest = lowest_address(p, module);
    if (lowest == UINT64_MAX)
        loaded->placing = USP_PLACED_BY_OFFSETS;
    if (has_offsets && subtract_offset(p, module, &loaded->address)) {
        /* The offsets are a fixed program's addresses, and only its file has its start. */
        loaded->is_unmapped = loaded->address == 0;
        return;
    }
    if (lowest == UINT64_MAX) {
        loaded->address = (uint64_t)(module - p->draft->modules.items + 1) << MADE_UP_SHIFT;
        return;
    }
    if (file && p->inference_count++ < MAX_INFERENCES &&
        usp_infer_load_address(p->draft, module, &loaded->address))
        return;
    loaded->placing = USP_PLACED_NOWHERE;
    loaded->is_unmapped = true;
    loaded->address = lowest / USP_LOAD_ALIGNMENT * USP_LOAD_ALIGNMENT;
    if (file)
        refuse_file(p, module, file,
                    "the report gives no offsets, and the file's symbols do not show them");
}

/* Returns how far into the module the frames reach. */
static uint64_t give_addresses(const placer *p, const usp_draft_module *module) {
    uint64_t reach = 0;
    for (usp_draft_frame *frame = frame_at(p, module->first_frame); frame;
         frame = frame_at(p, frame->next_in_module)) {
        usp_reported_place *place = &frame->place;
        if (module->loaded.placing == USP_PLACED_BY_OFFSETS)
            place->address = module->loaded.address + place->offset;
        uint64_t offset = place->address - module->loaded.address;
        if (offset >> MADE_UP_SHIFT)
            frame->module = 0;
        else
            reach = usp_max(reach, offset + LONGEST_INSTRUCTION);
    }
    return reach;
}

static void place_by_frames(placer *p, usp_draft_module *module) {
    usp_loaded_module *loaded = &module->loaded;
    const usp_binary *file = find_file(module);
    find_address(p, module, file);
    loaded->size = give_addresses(p, module);
    bool is_doubted = p->draft->has_everyday_paths && !module->spec.identity.has_guid;
    if (file && is_doubted && !loaded->is_unmapped &&
        !usp_frames_fit_code(p->draft, module, usp_module_file(loaded->module, USP_ROLE_CODE)))
        refuse_file(p, module, file,
                    "the frames do not follow calls in its code, so it is of another build");
    if (file && !loaded->is_unmapped)
        loaded->size = usp_max(loaded->size, usp_image_size(file));
}

static bool may_be_program(const char *name) {
    const char *extension = strrchr(name, '.');
    if (!extension)
        return name[0] != '[' && name[0] != '<' && strcmp(name, "dyld") != 0;
    return !strstr(name, ".so") && strcasecmp(extension, ".dll") != 0 &&
           strcmp(extension, ".dylib") != 0;
}

static void choose_executable(const placer *p) {
    const usp_loaded_module *chosen = NULL;
    for (size_t i = 0; i < p->snapshot->modules.count; i++) {
        const usp_loaded_module *loaded = &p->snapshot->modules.items[i];
        const char *name = usp_module_name(loaded->module);
        if (p->draft->program && strcmp(name, usp_base_name(p->draft->program)) == 0) {
            chosen = loaded;
            break;
        }
        if (!chosen && may_be_program(name))
            chosen = loaded;
    }
    if (chosen)
        usp_snapshot_set_executable(p->snapshot, chosen->address);
}

/* Some reports do not name their CPU. */
static void take_cpu_from_files(const placer *p) {
    usp_system *system = &p->snapshot->system;
    for (size_t i = 0; i < p->draft->modules.count && !system->cpu; i++) {
        const usp_draft_module *module = &p->draft->modules.items[i];
        const usp_binary *file =
            module->first_frame && module->loaded.module && !module->loaded.is_unmapped
                ? find_file(module)
                : NULL;
        if (file && usp_arch_of(file->cpu))
            system->cpu = file->cpu;
    }
}

void usp_place_modules(usp_draft *draft) {
    placer p = {.draft = draft, .snapshot = draft->snapshot};
    place_images(&p);
    link_frames(&p);
    for (size_t i = 0; i < draft->modules.count; i++) {
        usp_draft_module *module = &draft->modules.items[i];
        if (module->first_frame && declare(&p, module)) {
            place_by_frames(&p, module);
            list(&p, module);
        }
    }
    usp_snapshot_map_listed(p.snapshot);
    take_cpu_from_files(&p);
    choose_executable(&p);
    if (draft->hides_interruptions)
        usp_find_interruptions(draft);
}
