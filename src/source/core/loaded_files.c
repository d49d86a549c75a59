/* The modules of a core that lists no files. The auxiliary vector places the executable, whose
 * dynamic section leads to the loader's list. Specification: link.h, r_debug and link_map.
 * Such cores seldom hold build IDs, so each file is at least checked against the layout. */
#include "source/core/core.h"

#include "base/text.h"
#include "machine/memory.h"
#include "module/binary_elf.h"
#include "module/context.h"

enum {
    MAX_LIBRARIES = 4096,
    MAX_DYNAMIC_ENTRIES = 4096,
};

/* The words of a link_map, and of r_debug. */
enum { LINK_BIAS, LINK_NAME, LINK_DYNAMIC, LINK_NEXT };
enum { DEBUG_FIRST_LINK = 1 };

/* The word at `index` of the array at `address`; 0 if the core does not hold it. */
static uint64_t word_at(const usp_core *core, uint64_t address, uint64_t index) {
    usp_memory memory = usp_snapshot_memory(core->snapshot);
    size_t size = core->arch->word_size;
    uint64_t value = 0;
    usp_memory_read_uint(&memory, address + index * size, size, &value);
    return value;
}

/* Gives "" unless the core holds the whole path. */
static void read_path(const usp_core *core, uint64_t address, char path[USP_PATH_SIZE]) {
    usp_memory memory = usp_snapshot_memory(core->snapshot);
    for (size_t i = 0; i < USP_PATH_SIZE && usp_memory_read(&memory, address + i, &path[i], 1); i++)
        if (path[i] == '\0')
            return;
    path[0] = '\0';
}

static const usp_elf *elf_of(const usp_binary *binary) {
    return binary ? usp_binary_elf(binary) : NULL;
}

static bool fits_executable(const usp_core *core, const usp_binary *binary) {
    const usp_elf *elf = elf_of(binary);
    if (!elf || elf->cpu != core->arch->cpu || !usp_binary_has_role(binary, USP_ROLE_CODE) ||
        elf->segments.count != usp_core_auxv(core, USP_AT_PHNUM))
        return false;
    uint64_t bias = usp_core_auxv(core, USP_AT_ENTRY) - elf->entry;
    usp_bytes table = usp_elf_bytes_at(elf, usp_core_auxv(core, USP_AT_PHDR) - bias);
    return table.data == elf->segments.bytes.data;
}

const char *usp_core_named_executable(const usp_core *core) {
    for (size_t i = 0; i < core->input->named_file_count; i++) {
        const char *path = core->input->named_files[i];
        usp_binary *binary = NULL;
        bool fits =
            usp_binary_open(&core->snapshot->context->files, path, NULL, &binary, NULL) == USP_OK &&
            fits_executable(core, binary);
        usp_binary_destroy(binary);
        if (fits)
            return path;
    }
    return NULL;
}

/* Where the file's dynamic section was loaded; 0 if it has none. */
static uint64_t dynamic_address(const usp_elf *elf, uint64_t bias) {
    usp_elf_segment dynamic;
    return usp_elf_find_segment(elf, USP_PT_DYNAMIC, &dynamic) ? dynamic.address + bias : 0;
}

static void add_binary(const usp_core *core, usp_module *module, const usp_binary *binary,
                       uint64_t bias) {
    uint64_t address = (binary->link_base + bias) & usp_arch_word_mask(core->arch);
    usp_snapshot_add_image(
        core->snapshot,
        (usp_loaded_module){.address = address, .size = usp_image_size(binary), .module = module});
}

/* Returns the address of the executable's dynamic section, or 0. */
static uint64_t add_executable(const usp_core *core) {
    char recorded[USP_PATH_SIZE];
    read_path(core, usp_core_auxv(core, USP_AT_EXECFN), recorded);
    const char *named = usp_core_named_executable(core);
    uint64_t table = usp_core_auxv(core, USP_AT_PHDR);
    const usp_core_segment *first = usp_core_segment_at(core, table);
    usp_module_spec spec = {.path = named ? named : recorded,
                            .cpu = core->arch->cpu,
                            .identity = usp_core_identity_at(core, first ? first->address : table),
                            .hints = &named,
                            .hint_count = named != NULL};
    usp_module *module = usp_snapshot_declare(core->snapshot, &spec);
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    if (!fits_executable(core, binary)) {
        usp_snapshot_warn(core->snapshot,
                          "the core lists no files, and its executable '%s' was not found or is of "
                          "another build; name it with --symbols",
                          recorded);
        usp_module_release(module);
        return 0;
    }
    uint64_t bias = usp_core_auxv(core, USP_AT_ENTRY) - elf_of(binary)->entry;
    uint64_t dynamic = dynamic_address(elf_of(binary), bias);
    add_binary(core, module, binary, bias);
    return dynamic;
}

static void add_library(const usp_core *core, const char *path, uint64_t bias, uint64_t dynamic) {
    usp_module_spec spec = {
        .path = path, .cpu = core->arch->cpu, .identity = usp_core_identity_at(core, bias)};
    usp_module *module = usp_snapshot_declare(core->snapshot, &spec);
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    if (!binary) {
        /* Libraries are linked at 0, and their code lies below their dynamic section. */
        usp_snapshot_add_image(
            core->snapshot,
            (usp_loaded_module){.address = bias, .size = dynamic - bias, .module = module});
    } else if (elf_of(binary) && dynamic_address(elf_of(binary), bias) == dynamic) {
        add_binary(core, module, binary, bias);
    } else {
        usp_snapshot_warn(core->snapshot,
                          "%s is not the build that was loaded; give the right one with --sysroot",
                          binary->path);
        usp_module_release(module);
    }
}

static uint64_t first_link(const usp_core *core, uint64_t dynamic) {
    for (uint64_t i = 0; i < MAX_DYNAMIC_ENTRIES && word_at(core, dynamic, 2 * i) != 0; i++)
        if (word_at(core, dynamic, 2 * i) == USP_DT_DEBUG)
            return word_at(core, word_at(core, dynamic, 2 * i + 1), DEBUG_FIRST_LINK);
    return 0;
}

void usp_core_add_loaded_files(const usp_core *core) {
    uint64_t own_dynamic = add_executable(core);
    uint64_t vdso = usp_core_auxv(core, USP_AT_SYSINFO_EHDR);
    uint64_t link = own_dynamic ? first_link(core, own_dynamic) : 0;
    for (size_t i = 0; link != 0 && i < MAX_LIBRARIES; i++, link = word_at(core, link, LINK_NEXT)) {
        char path[USP_PATH_SIZE];
        read_path(core, word_at(core, link, LINK_NAME), path);
        uint64_t bias = word_at(core, link, LINK_BIAS);
        uint64_t dynamic = word_at(core, link, LINK_DYNAMIC);
        bool is_known = dynamic == own_dynamic || (vdso != 0 && bias == vdso) ||
                        usp_address_space_find(core->snapshot->space, dynamic - 1, NULL);
        if (path[0] && dynamic > bias && !is_known)
            add_library(core, path, bias, dynamic);
    }
    if (link != 0)
        usp_snapshot_warn(core->snapshot, "the loader's list loops, or has more than %d libraries",
                          MAX_LIBRARIES);
}
