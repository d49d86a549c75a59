/* How a WebAssembly engine prints its guest's stack. main() stands in for the engine: it takes the
 * call stack from its arguments, as offsets in the module's file, innermost first.
 *
 *     cc guest_stack.c -o guest_stack $(pkg-config --cflags --libs unspool)
 *     ./guest_stack app.wasm 0x8f2 0x4d1 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <unspool/unspool.h>

enum { MAX_CALLS = 256, MAX_MODULE_SIZE = 64 << 20 };

/* What any engine has of a guest that is stopped. */
typedef struct instance {
    const uint8_t *memory;
    size_t memory_size;
    uint64_t globals[3];
    uint32_t calls[MAX_CALLS];
    size_t call_count;
} instance;

/* Go and CPython keep their stacks in memory; for C and Rust the calls are enough. */
static usp_status print_stack(usp_guest_unwinder *unwinder, const instance *guest, usp_error *err) {
    usp_memory memory = {.window = guest->memory, .window_size = guest->memory_size};
    usp_guest_state state = {.size = sizeof state,
                             .memory = &memory,
                             .calls = guest->calls,
                             .call_count = guest->call_count,
                             .go_sp = guest->globals[0],
                             .go_g = guest->globals[2]};
    const uint32_t *sites = NULL;
    size_t depth = 0;
    usp_end end = USP_END_ROOT;
    usp_status status = usp_guest_unwinder_walk(unwinder, &state, &sites, &depth, &end, err);
    /* The guest may go on from here: sites can be named at any time. */
    for (size_t i = 0; i < depth && status == USP_OK; i++) {
        size_t count = 0;
        status = usp_guest_unwinder_lookup(unwinder, sites[i], &count, err);
        for (size_t call = 0; call < count; call++) {
            const usp_symbol *symbol = usp_guest_unwinder_result(unwinder, call);
            printf("%s at %s:%" PRIu32 "\n", symbol->function ? symbol->function : "?",
                   symbol->file ? symbol->file : "?", symbol->line);
        }
    }
    if (status == USP_OK)
        puts(usp_end_name(end));
    return status;
}

/* Once for each module, from the bytes that the engine compiled. */
static usp_status create_unwinder(usp_context *context, const char *name, const void *bytes,
                                  size_t size, usp_guest_unwinder **unwinder, usp_error *err) {
    usp_module *module = NULL;
    usp_status status = usp_module_open_memory(context, name, bytes, size, &module, err);
    if (status == USP_OK)
        status = usp_guest_unwinder_create(module, NULL, unwinder, err);
    usp_module_release(module); /* the unwinder keeps it */
    if (status == USP_OK && usp_guest_unwinder_unknown_runtime(*unwinder))
        fprintf(stderr, "The stacks of %s cannot be read, so these are the engine's calls.\n",
                usp_guest_unwinder_unknown_runtime(*unwinder));
    return status;
}

int main(int argc, char **argv) {
    static uint8_t bytes[MAX_MODULE_SIZE];
    FILE *file = argc > 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) {
        fputs("Usage: guest_stack MODULE OFFSET...\n", stderr);
        return 2;
    }
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    instance guest = {0};
    for (char **word = argv + 2; *word && guest.call_count < MAX_CALLS; word++)
        guest.calls[guest.call_count++] = (uint32_t)strtoul(*word, NULL, 0);

    usp_error err;
    usp_context *context = NULL;
    usp_guest_unwinder *unwinder = NULL;
    bool is_done = usp_context_create(NULL, &context, &err) == USP_OK &&
                   create_unwinder(context, argv[1], bytes, size, &unwinder, &err) == USP_OK &&
                   print_stack(unwinder, &guest, &err) == USP_OK;
    char message[1024];
    if (!is_done)
        fprintf(stderr, "%s\n", usp_error_format(&err, message, sizeof message));
    usp_guest_unwinder_destroy(unwinder);
    usp_context_destroy(context);
    return is_done ? 0 : 1;
}
