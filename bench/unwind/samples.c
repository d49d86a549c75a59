#include "samples.h"

#include "source/process/live.h"
#include "source/source.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct loader {
    bench_input *input;
    usp_address_space *last_space;
} loader;

void die(const char *why) {
    fprintf(stderr, "bench_unwind: %s\n", why);
    exit(1);
}

static usp_status keep_samples(void *state, usp_sample *samples, size_t count, usp_error *err) {
    loader *l = state;
    for (size_t i = 0; i < count; i++) {
        const usp_thread_state *sample = &samples[i].state;
        if (!sample->has_registers || sample->memory.window_size == 0)
            continue;
        bench_sample kept = {sample->registers, sample->memory};
        void *stack = usp_resize(NULL, NULL, sample->memory.window_size, 1);
        if (!stack)
            die("out of memory");
        kept.memory.window = memcpy(stack, sample->memory.window, sample->memory.window_size);
        if (!usp_vector_push(NULL, &l->input->samples, kept))
            die("out of memory");
    }
    usp_address_space_destroy(l->last_space);
    return usp_address_space_clone(samples[count - 1].state.space, &l->last_space, err);
}

static void write_vdso(const char *path) {
    usp_bytes image = usp_live_own_vdso();
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(image.data, 1, image.size, file) != image.size || fclose(file) != 0)
        die("cannot write the vDSO");
}

static void keep_modules(const usp_address_space *space, const char *vdso_path,
                         bench_input *input) {
    const usp_mapping *mapping = NULL;
    while ((mapping = usp_address_space_next_mapping(space, mapping))) {
        const usp_binary *binary =
            mapping->module ? usp_module_file(mapping->module, USP_ROLE_CODE) : NULL;
        if (!binary)
            continue;
        const char *path = binary->path[0] == '[' ? vdso_path : binary->path;
        uint64_t load_address = usp_address_space_load_address(space, mapping);
        bench_module module = {usp_copy_string(NULL, path), mapping->start, mapping->end,
                               load_address, load_address - binary->link_base};
        if (!module.path || !usp_vector_push(NULL, &input->modules, module))
            die("out of memory");
    }
}

/* All that was opened here is closed again, so that unspool too starts with nothing. */
void load_samples(const char *recording, const char *vdso_path, bench_input *input) {
    usp_context *context = NULL;
    usp_source *source = NULL;
    usp_error err;
    char message[1024];
    loader l = {input, NULL};
    if (usp_context_create(NULL, &context, &err) != USP_OK)
        die(usp_error_format(&err, message, sizeof message));
    usp_source_options options = {
        .context = context, .sink = {.consume = keep_samples, .state = &l}, .path = recording};
    if (usp_source_create(&usp_source_recording, &options, &source, &err) != USP_OK ||
        usp_source_drain(source, &err) != USP_OK)
        die(usp_error_format(&err, message, sizeof message));
    if (!l.last_space)
        die("the recording has no samples");
    write_vdso(vdso_path);
    keep_modules(l.last_space, vdso_path, input);
    usp_address_space_destroy(l.last_space);
    usp_source_destroy(source);
    usp_context_destroy(context);
}
