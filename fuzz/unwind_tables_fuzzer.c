/* Any unwind data in a real program, applied to true states of its thread: DWARF CFI, Windows x64
 * and ARM64 codes, compact unwind, EHABI, PDB frame data and Breakpad's STACK records.
 * The input is a scene's number, a byte that picks states, and then the bytes for its tables. */
#include "unwind/table.h"
#include "walks.h"

enum {
    STATES_WALKED = 6,
    ADDRESSES_ASKED = 24,
};

static usp_module *open_with_tables(usp_context *context, const scene *s, usp_bytes tables) {
    uint8_t *file = malloc(s->file.size);
    FUZZ_REQUIRE(file);
    memcpy(file, s->file.data, s->file.size);
    usp_cursor ranges = usp_cursor_over("ranges", s->table_ranges);
    for (size_t used = 0; usp_cursor_remaining(&ranges);) {
        uint32_t offset = usp_cursor_u32(&ranges);
        usp_bytes part = usp_bytes_clip(tables, used, usp_cursor_u32(&ranges));
        if (part.size)
            memcpy(file + offset, part.data, part.size);
        used += part.size;
    }
    usp_module *module = NULL;
    usp_module_open_memory(context, "program", file, s->file.size, &module, NULL);
    free(file);
    return module;
}

/* The program does not run all of its functions. */
static void ask_tables(usp_module *module, const scene *s, uint8_t choice) {
    scene_thread any;
    scene_thread_init(&any, s, s->states[choice % s->state_count], NULL);
    uint64_t pc = (any.registers.values[s->arch->pc] & ~(uint64_t)s->arch->thumb_bit) - s->address;
    for (uint64_t i = 0; i < ADDRESSES_ASKED; i++) {
        usp_rule_query query = {
            module, s->arch, pc + i * i * s->arch->smallest_instruction, i % 2, s->arch->thumb_bit,
            NULL};
        usp_table_entry entry;
        const char *source = NULL;
        usp_error err;
        if (usp_find_table_entry(&query, &entry, &source, &err) == USP_OK &&
            entry.coverage != USP_COVERS_NOTHING)
            fuzz_check_rule(s->arch, &entry.rule);
    }
}

static void walk_states(usp_module *module, const scene *s, uint8_t choice) {
    usp_address_space *space = NULL;
    FUZZ_REQUIRE(usp_address_space_create(usp_module_context(module), s->os, &space, NULL) ==
                 USP_OK);
    FUZZ_REQUIRE(usp_address_space_add_image(space, module, s->address, s->size, NULL) == USP_OK);
    for (size_t i = 0; i < STATES_WALKED; i++) {
        size_t number = (choice + i * s->state_count / STATES_WALKED) % s->state_count;
        scene_thread thread;
        scene_thread_init(&thread, s, s->states[number], NULL);
        fuzz_walk(fuzz_walker(i == 0), space, &thread);
    }
    usp_address_space_destroy(space);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return -1;
    const scene *s = fuzz_scene(data[0]);
    if (s->table_ranges.size == 0)
        return -1;
    usp_context *context = fuzz_context_create();
    usp_module *module = open_with_tables(context, s, (usp_bytes){data + 2, size - 2});
    if (module) {
        ask_tables(module, s, data[1]);
        walk_states(module, s, data[1]);
    }
    usp_module_release(module);
    usp_context_destroy(context);
    return 0;
}
