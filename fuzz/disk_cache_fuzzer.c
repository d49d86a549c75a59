/* Entries of the disk cache, and the indexes in them. The input is an ELF file: its index is
 * written to an entry, which is damaged at places that the input's hash picks, and then read and
 * used. */
#include "base/map.h"
#include "binary_driver.h"
#include "symbol/dwarf/kept_index.h"
#include "symbol/dwarf/lookup.h"

#include <stdlib.h>

enum { DAMAGED_BYTES = 6, MAX_HOMES = 16, ADDRESSES_PER_HOME = 8, ADDRESS_STEP = 7 };

static uint8_t *make_entry(usp_dwarf_owner *owner, const usp_binary *binary, size_t *size) {
    usp_dwarf_file *file = usp_dwarf_file_open(owner, binary);
    usp_dwarf_index_writer writer = {0};
    FUZZ_REQUIRE(file && usp_dwarf_index_write(&writer, file));
    usp_dwarf_kept_index index = usp_dwarf_index_written(&writer);
    usp_disk_entry entry = {.parts = {index.homes, index.tables}};
    char *bytes = NULL;
    FILE *out = open_memstream(&bytes, size);
    FUZZ_REQUIRE(out);
    usp_disk_entry_write(&entry, out);
    FUZZ_REQUIRE(fclose(out) == 0 && *size == usp_disk_entry_size(&entry));
    usp_dwarf_index_writer_deinit(&writer, owner->allocator);
    usp_dwarf_file_destroy(file);
    return (uint8_t *)bytes;
}

static void use_home(usp_dwarf_owner *owner, const usp_binary *binary, usp_dwarf_kept_index index,
                     usp_dwarf_home home) {
    usp_dwarf_file *file = usp_dwarf_file_open(owner, binary);
    usp_dwarf_open_unit *unit = NULL;
    FUZZ_REQUIRE(file && usp_dwarf_file_unit_around(file, home.unit_offset, &unit));
    if (unit)
        usp_dwarf_index_restore(index, home, unit);
    usp_symbol_query query = usp_symbol_query_with_flags(0, NULL);
    query.module = owner->module;
    for (uint64_t i = 0; i < ADDRESSES_PER_HOME; i++)
        FUZZ_REQUIRE(usp_dwarf_file_lookup(file, &query, home.start + i * ADDRESS_STEP,
                                           &(uint64_t){UINT64_MAX}));
    usp_symbol_query_deinit(&query);
    usp_dwarf_file_destroy(file);
}

static void use_entry(usp_dwarf_owner *owner, const usp_binary *binary, usp_bytes bytes) {
    usp_disk_entry entry;
    usp_disk_checksum checksum;
    if (!usp_disk_entry_read(bytes, &entry, &checksum))
        return;
    usp_dwarf_kept_index index = {.homes = entry.parts[0], .tables = entry.parts[1]};
    usp_dwarf_home home;
    for (size_t i = 0; i < usp_min(index.homes.size / sizeof home, MAX_HOMES); i++)
        if (usp_dwarf_index_find_home(index, usp_sorted_key(index.homes.data, i, sizeof home),
                                      &home))
            use_home(owner, binary, index, home);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_binary binary;
    fuzz_binary_open(&binary, data, size);
    const usp_binary *debug = binary.module ? usp_module_file(binary.module, USP_ROLE_DWARF) : NULL;
    if (debug) {
        usp_dwarf_owner owner = {binary.module, usp_module_allocator(binary.module),
                                 .is_glance = true};
        size_t entry_size = 0;
        uint8_t *entry = make_entry(&owner, debug, &entry_size);
        uint64_t chance = usp_hash_bytes(data, size);
        for (size_t i = 0; i < DAMAGED_BYTES; i++) {
            chance = usp_hash_u64(chance + 1);
            entry[(chance >> 8) % entry_size] = (uint8_t)chance;
        }
        use_entry(&owner, debug, (usp_bytes){entry, entry_size});
        free(entry);
    }
    fuzz_binary_close(&binary);
    return 0;
}
