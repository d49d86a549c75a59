/* libunwind's remote API with its cache on, fed from mapped files through the search tables. */
#include "samples.h"

#include "format/elf/elf.h"
#include "os/file.h"

#include <libunwind.h>

/* Exported for the ptrace and core dump libraries, but in no header. */
extern int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
                                              unw_proc_info_t *, int, void *);

enum { MAX_MODULES = 128, MAX_LOADS = 8, TABLE_OFFSET = 12, TABLE_ENTRY_SIZE = 8 };

static unw_dyn_info_t tables[MAX_MODULES];
static size_t table_count;
static usp_memory loads[MAX_MODULES * MAX_LOADS];
static size_t load_count;

static void open_module(const bench_module *module) {
    usp_file file;
    usp_file_stamp stamp;
    usp_bytes bytes;
    usp_elf elf;
    usp_elf_segment header;
    if (table_count == MAX_MODULES || usp_file_open_regular(module->path, &file, NULL) != USP_OK ||
        !usp_file_describe(file, &stamp) || !usp_file_map(file, stamp.size, &bytes) ||
        usp_elf_init(&elf, bytes, NULL) != USP_OK)
        die("libunwind cannot open a module");
    usp_file_close(file);
    if (!usp_elf_find_segment(&elf, USP_PT_GNU_EH_FRAME, &header) ||
        header.bytes.size < TABLE_OFFSET)
        return;
    uint64_t address = module->bias + header.address;
    uint64_t table_size = (uint64_t)usp_load_le32(header.bytes.data + 8) * TABLE_ENTRY_SIZE;
    tables[table_count++] = (unw_dyn_info_t){
        .start_ip = module->start,
        .end_ip = module->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = address,
                  .table_data = address + TABLE_OFFSET,
                  .table_len = table_size / sizeof(unw_word_t)},
    };
    for (size_t i = 0; i < elf.segments.count && load_count < USP_COUNT_OF(loads); i++) {
        usp_elf_segment load = usp_elf_segment_at(&elf, i);
        /* It reads whole words, which may reach past the segment. */
        usp_bytes padded = usp_bytes_clip(bytes, load.file_offset, load.file_size + 8);
        if (load.type == USP_PT_LOAD)
            loads[load_count++] = (usp_memory){.window_address = module->bias + load.address,
                                               .window = padded.data,
                                               .window_size = padded.size};
    }
}

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                          int needs_unwind_info, void *sample) {
    for (size_t i = 0; i < table_count; i++)
        if (pc >= tables[i].start_ip && pc < tables[i].end_ip)
            return UNW_OBJ(dwarf_search_unwind_table)(space, pc, &tables[i], info,
                                                      needs_unwind_info, sample);
    return -UNW_ENOINFO;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int writes,
                      void *argument) {
    (void)space, (void)writes;
    static size_t last;
    const bench_sample *sample = argument;
    if (usp_memory_read(&sample->memory, address, value, sizeof *value) ||
        usp_memory_read(&loads[last], address, value, sizeof *value))
        return 0;
    for (size_t i = 0; i < load_count; i++) {
        if (usp_memory_read(&loads[i], address, value, sizeof *value)) {
            last = i;
            return 0;
        }
    }
    /* As perf does: a register that an epilogue has popped must not end the walk. */
    *value = 0;
    return address < sample->memory.window_address ? 0 : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int writes,
                      void *argument) {
    (void)space;
    if (writes || number < 0 || number > USP_X86_64_RIP)
        return -UNW_EBADREG;
    *value = ((const bench_sample *)argument)->registers.values[number];
    return 0;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *argument) {
    (void)space, (void)info, (void)argument;
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *argument) {
    (void)space, (void)argument;
    *address = 0;
    return -UNW_ENOINFO;
}

void unwind_with_libunwind(const bench_input *input, bench_output *output) {
    for (size_t i = 0; i < input->modules.count; i++)
        open_module(&input->modules.items[i]);
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg};
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    if (!space || unw_set_caching_policy(space, UNW_CACHE_GLOBAL) != 0)
        die("libunwind cannot start");
    for (size_t i = 0; i < input->samples.count; i++) {
        uint64_t *count = output->next++;
        *count = 0;
        unw_cursor_t cursor;
        if (unw_init_remote(&cursor, space, &input->samples.items[i]) != 0)
            continue;
        do
            unw_get_reg(&cursor, UNW_REG_IP, output->next++);
        while (++*count < MAX_FRAMES && unw_step(&cursor) > 0);
    }
}
