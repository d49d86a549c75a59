/* Any registers and stack, over a real program of each platform.
 * The input is a scene's number, then a state as scene.h reads them. */
#include "walks.h"

/* In the state's options. */
enum {
    SCANS = 1 << 2,
    MAPPING_SHIFT = 3,
};

typedef enum mapping_kind {
    WITH_FILE,
    WITHOUT_FILE,
    GENERATED,
    NOT_MAPPED,
    MAPPING_KINDS,
} mapping_kind;

static void map(usp_address_space *space, const scene *s, usp_module *module, mapping_kind kind) {
    usp_module *absent = NULL;
    if (kind == WITHOUT_FILE)
        FUZZ_REQUIRE(usp_module_declare(usp_module_context(module),
                                        &(usp_module_spec){.path = "/absent"}, &absent,
                                        NULL) == USP_OK);
    if (kind != NOT_MAPPED)
        FUZZ_REQUIRE(usp_address_space_add_image(space, kind == WITH_FILE ? module : absent,
                                                 s->address, s->size, NULL) == USP_OK);
    usp_module_release(absent);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return -1;
    const scene *s = fuzz_scene(data[0]);
    usp_context *context = fuzz_context_create();
    usp_module *module = NULL;
    usp_address_space *space = NULL;
    FUZZ_REQUIRE(usp_module_open_memory(context, s->path, s->file.data, s->file.size, &module,
                                        NULL) == USP_OK);
    FUZZ_REQUIRE(usp_address_space_create(context, s->os, &space, NULL) == USP_OK);
    scene_thread thread;
    scene_thread_init(&thread, s, (usp_bytes){data + 1, size - 1},
                      usp_module_file(module, USP_ROLE_CODE));
    map(space, s, module, (thread.options >> MAPPING_SHIFT) % MAPPING_KINDS);

    fuzz_walk(fuzz_walker(thread.options & SCANS), space, &thread);

    usp_address_space_destroy(space);
    usp_module_release(module);
    usp_context_destroy(context);
    return 0;
}
