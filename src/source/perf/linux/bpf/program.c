#include "source/perf/linux/bpf/program.h"

#if USP_HAVE_LIBBPF

#include "os/library.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

__asm__(".pushsection .rodata.usp_bpf_object, \"a\", %progbits\n"
        ".balign 8\n"
        "usp_bpf_object_start:\n"
        ".incbin \"" USP_BPF_OBJECT_PATH "\"\n"
        "usp_bpf_object_end:\n"
        ".popsection");

extern __attribute__((visibility("hidden"))) const uint8_t usp_bpf_object_start[];
extern __attribute__((visibility("hidden"))) const uint8_t usp_bpf_object_end[];

typedef struct libbpf {
    __typeof__(libbpf_set_print) *set_print;
    __typeof__(bpf_object__open_mem) *open;
    __typeof__(bpf_object__load) *load;
    __typeof__(bpf_object__close) *close;
    __typeof__(bpf_object__find_map_by_name) *find_map;
    __typeof__(bpf_object__find_program_by_name) *find_program;
    __typeof__(bpf_program__fd) *program_descriptor;
    __typeof__(bpf_map__fd) *map_descriptor;
    __typeof__(bpf_map__set_max_entries) *set_map_size;
    __typeof__(bpf_map_update_elem) *update;
    __typeof__(ring_buffer__new) *open_ring;
    __typeof__(ring_buffer__consume) *consume_ring;
    __typeof__(ring_buffer__free) *close_ring;
} libbpf;

struct usp_bpf_program {
    libbpf library;
    struct bpf_object *object;
    struct ring_buffer *ring;
    int descriptor, plans;
};

static bool load_library(libbpf *library) {
    const usp_import imports[] = {
        {"libbpf_set_print", (void *)&library->set_print},
        {"bpf_object__open_mem", (void *)&library->open},
        {"bpf_object__load", (void *)&library->load},
        {"bpf_object__close", (void *)&library->close},
        {"bpf_object__find_map_by_name", (void *)&library->find_map},
        {"bpf_object__find_program_by_name", (void *)&library->find_program},
        {"bpf_program__fd", (void *)&library->program_descriptor},
        {"bpf_map__fd", (void *)&library->map_descriptor},
        {"bpf_map__set_max_entries", (void *)&library->set_map_size},
        {"bpf_map_update_elem", (void *)&library->update},
        {"ring_buffer__new", (void *)&library->open_ring},
        {"ring_buffer__consume", (void *)&library->consume_ring},
        {"ring_buffer__free", (void *)&library->close_ring},
    };
    return usp_library_load("libbpf.so.1", imports, USP_COUNT_OF(imports));
}

static int take_chunk(void *copies, void *chunk, size_t size) {
    usp_frame_copies_add_chunk(copies, (usp_bytes){chunk, size});
    return 0;
}

static bool load_into_kernel(usp_bpf_program *program, usp_frame_copies *copies,
                             uint32_t ring_size) {
    const libbpf *library = &program->library;
    library->set_print(NULL);
    program->object =
        library->open(usp_bpf_object_start,
                      (uintptr_t)usp_bpf_object_end - (uintptr_t)usp_bpf_object_start, NULL);
    if (!program->object)
        return false;
    struct bpf_map *chunks = library->find_map(program->object, "chunks");
    if (library->set_map_size(chunks, ring_size) != 0 || library->load(program->object) != 0)
        return false;
    program->descriptor =
        library->program_descriptor(library->find_program(program->object, "copy_frames"));
    program->plans = library->map_descriptor(library->find_map(program->object, "plans"));
    program->ring = library->open_ring(library->map_descriptor(chunks), take_chunk, copies, NULL);
    return program->ring != NULL;
}

const char *usp_bpf_program_absence(void) {
    return NULL;
}

usp_bpf_program *usp_bpf_program_load(usp_frame_copies *copies, uint32_t ring_size,
                                      const char **obstacle) {
    libbpf library;
    *obstacle = "BPF needs libbpf: install libbpf1";
    if (!load_library(&library))
        return NULL;
    *obstacle = "the BPF program could not be loaded; it needs Linux 5.17 or later, with BTF";
    usp_bpf_program *program = usp_alloc(NULL, 1, sizeof *program);
    if (!program)
        return NULL;
    program->library = library;
    if (load_into_kernel(program, copies, ring_size))
        return program;
    usp_bpf_program_destroy(program);
    return NULL;
}

void usp_bpf_program_destroy(usp_bpf_program *program) {
    if (!program)
        return;
    program->library.close_ring(program->ring);
    program->library.close(program->object);
    usp_free(NULL, program);
}

int usp_bpf_program_descriptor(const usp_bpf_program *program) {
    return program->descriptor;
}

void usp_bpf_program_set_plan(const usp_bpf_program *program, const usp_program_key *key,
                              const usp_copy_plan *plan) {
    program->library.update(program->plans, key, plan, BPF_ANY);
}

void usp_bpf_program_collect(const usp_bpf_program *program) {
    program->library.consume_ring(program->ring);
}

#else

const char *usp_bpf_program_absence(void) {
    return "this build has no BPF: install libbpf-dev and clang, and build again";
}

usp_bpf_program *usp_bpf_program_load(usp_frame_copies *copies, uint32_t ring_size,
                                      const char **obstacle) {
    (void)copies, (void)ring_size;
    *obstacle = usp_bpf_program_absence();
    return NULL;
}

void usp_bpf_program_destroy(usp_bpf_program *program) {
    (void)program;
}

int usp_bpf_program_descriptor(const usp_bpf_program *program) {
    (void)program;
    return -1;
}

void usp_bpf_program_set_plan(const usp_bpf_program *program, const usp_program_key *key,
                              const usp_copy_plan *plan) {
    (void)program, (void)key, (void)plan;
}

void usp_bpf_program_collect(const usp_bpf_program *program) {
    (void)program;
}

#endif
