/* A client of every struct that may grow. It puts each struct and array that it hands to the
 * library against an inaccessible page, so that a library that touches a field which the client
 * lacks crashes it. Prints the functions of its own stack, of a core, and of a guest. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unspool/unspool.h>

enum { FRAME_COUNT = 3, WALK_COUNT = 2 };

static usp_error err;
static usp_context *context;
static usp_symbolizer *symbolizer;

static void check(usp_status status) {
    char message[1024];
    if (status == USP_OK)
        return;
    fprintf(stderr, "%s\n", usp_error_format(&err, message, sizeof message));
    exit(1);
}

static void *fenced(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + page, page, PROT_NONE) != 0)
        exit(2);
    return start + page - size;
}

/* A zeroed struct that starts with its size. */
static void *fenced_options(uint32_t size) {
    return memcpy(fenced(size), &size, sizeof size);
}

static void print_frames(const char *title, const usp_address_space *space, const usp_frame *frames,
                         size_t count) {
    printf("%s:", title);
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = 0;
        size_t found = 0;
        usp_module *module =
            usp_address_space_find(space, usp_frame_lookup_address(&frames[i]), &offset);
        if (module)
            check(usp_symbolizer_lookup(symbolizer, module, offset, &found, &err));
        printf(" %s", found ? usp_symbolizer_result(symbolizer, found - 1)->function : "?");
    }
    printf("\n");
}

extern char __executable_start, etext; /* NOLINT: the linker's names */

static __attribute__((noinline)) void print_own_stack(void) {
    usp_module *program = NULL;
    usp_address_space *space = NULL;
    check(usp_module_open(context, "/proc/self/exe", USP_CPU_UNKNOWN, &program, &err));
    check(usp_address_space_create(context, USP_OS_LINUX, &space, &err));
    uintptr_t start = (uintptr_t)&__executable_start;
    check(usp_address_space_add_image(space, program, start, (uintptr_t)&etext - start, &err));
    usp_frame *frames = fenced(2 * sizeof *frames);
    print_frames("own", space, frames, usp_capture(NULL, frames, sizeof *frames, 2, NULL));
    usp_address_space_destroy(space);
    usp_module_release(program);
}

static void print_snapshot(const char *title, const char *path) {
    usp_snapshot *snapshot = NULL;
    usp_walker *walker = NULL;
    check(usp_snapshot_open(context, path, &snapshot, &err));
    check(usp_walker_create(context, fenced_options(sizeof(usp_walker_options)), &walker, &err));
    usp_walk *walks = fenced(WALK_COUNT * sizeof *walks);
    for (size_t i = 0; i < WALK_COUNT; i++) {
        walks[i] = (usp_walk){.size = sizeof *walks,
                              .frame_stride = sizeof(usp_frame),
                              .frames = fenced(FRAME_COUNT * sizeof(usp_frame)),
                              .frame_capacity = FRAME_COUNT};
        check(usp_snapshot_walk(snapshot, 0, walker, &walks[i], &err));
    }
    if (usp_snapshot_thread_at(snapshot, 0)->registers)
        check(usp_walker_walk_batch(walker, walks, WALK_COUNT, &err));
    for (size_t i = 0; i < WALK_COUNT; i++)
        print_frames(title, walks[i].space, walks[i].frames, walks[i].frame_count);
    printf("%s\n", usp_end_name(walks[0].end));
    usp_walker_destroy(walker);
    usp_snapshot_destroy(snapshot);
}

static void print_guest(const char *path, uint32_t call) {
    usp_module *module = NULL;
    usp_guest_unwinder *unwinder = NULL;
    check(usp_module_open(context, path, USP_CPU_UNKNOWN, &module, &err));
    check(usp_guest_unwinder_create(module, NULL, &unwinder, &err));
    usp_guest_state *state = fenced_options(sizeof *state);
    state->calls = &call;
    state->call_count = 1;
    const uint32_t *sites = NULL;
    size_t count = 0;
    usp_end end = USP_END_ROOT;
    check(usp_guest_unwinder_walk(unwinder, state, &sites, &count, &end, &err));
    check(usp_guest_unwinder_lookup(unwinder, sites[0], &count, &err));
    printf("guest: %s\n", usp_guest_unwinder_result(unwinder, count - 1)->function);
    usp_guest_unwinder_destroy(unwinder);
    usp_module_release(module);
}

/* CORE MODULE TRAP OFFSET */
int main(int count, char **words) {
    if (count != 5)
        return 2;
    check(usp_context_create(fenced_options(sizeof(usp_context_options)), &context, &err));
    check(usp_context_add_symbols(context, words[2], &err));
    check(usp_symbolizer_create(context, fenced_options(sizeof(usp_symbolizer_options)),
                                &symbolizer, &err));
    print_own_stack();
    print_snapshot("core", words[1]);
    print_snapshot("trap", words[3]);
    print_guest(words[2], (uint32_t)strtoul(words[4], NULL, 16));
    usp_symbolizer_destroy(symbolizer);
    usp_context_destroy(context);
    return 0;
}
