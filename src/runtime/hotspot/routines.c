#include "runtime/hotspot/routines.h"

#include "base/sorted.h"
#include "base/text.h"

enum { MAX_ROUTINES = 4096, NAME_SIZE = 96 };

/* The tables leave out StubCodeDesc, whose fields have had these offsets since JDK 9. */
enum { STUB_NEXT = 0, STUB_NAME = 16, STUB_START = 24, STUB_END = 32 };

static usp_jvm_routine_kind kind_named(const char *name) {
    if (usp_ends_with(name, "return entry points") ||
        strcmp(name, "deoptimization entry points") == 0)
        return USP_JVM_ROUTINE_RESUMES;
    return usp_starts_with(name, "throw exception") ? USP_JVM_ROUTINE_THROWS
                                                    : USP_JVM_ROUTINE_OTHER;
}

static bool add_routine(usp_jvm_routines *routines, const usp_jvm *jvm, usp_reader *r,
                        uint64_t start, uint64_t end, uint64_t name_address) {
    char name[NAME_SIZE];
    usp_jvm_read_string(r, name_address, name, sizeof name);
    if (r->has_failed || routines->known.count == MAX_ROUTINES)
        return false;
    usp_jvm_routine routine = {start, end, kind_named(name),
                               usp_language_stack_add_text(jvm->stack, usp_bytes_of_string(name))};
    jvm->stack->is_out_of_memory =
        jvm->stack->is_out_of_memory ||
        !usp_vector_push(jvm->stack->allocator, &routines->known, routine);
    return !jvm->stack->is_out_of_memory;
}

static void read_new_codelets(usp_jvm_routines *routines, const usp_jvm *jvm) {
    usp_reader r = usp_jvm_reader(jvm);
    uint64_t queue = usp_jvm_static(jvm, &r, USP_JVM_INTERPRETER_CODE);
    uint64_t buffer = usp_jvm_field(jvm, &r, queue, USP_JVM_QUEUE_BUFFER);
    uint64_t end = usp_jvm_field(jvm, &r, queue, USP_JVM_QUEUE_END);
    while (routines->codelets_size < end) {
        uint64_t codelet = buffer + routines->codelets_size;
        uint64_t size = usp_jvm_field(jvm, &r, codelet, USP_JVM_CODELET_SIZE);
        uint64_t name = usp_jvm_field(jvm, &r, codelet, USP_JVM_CODELET_NAME);
        if (size == 0 || !name || !add_routine(routines, jvm, &r, codelet, codelet + size, name))
            return;
        routines->codelets_size += size;
    }
}

/* The newest stub heads the list, and has no end while it is being made. */
static void read_new_stubs(usp_jvm_routines *routines, const usp_jvm *jvm) {
    usp_reader r = usp_jvm_reader(jvm);
    uint64_t newest = usp_read_word(&r, routines->stub_list, 0);
    if (!usp_read_word(&r, newest, STUB_END))
        newest = usp_read_word(&r, newest, STUB_NEXT);
    for (uint64_t stub = newest; stub && stub != routines->newest_stub;
         stub = usp_read_word(&r, stub, STUB_NEXT)) {
        uint64_t start = usp_read_word(&r, stub, STUB_START);
        uint64_t end = usp_read_word(&r, stub, STUB_END);
        if (!add_routine(routines, jvm, &r, start, end, usp_read_word(&r, stub, STUB_NAME)))
            break;
    }
    routines->newest_stub = newest ? newest : routines->newest_stub;
}

static const usp_jvm_routine *find_known(const usp_jvm_routines *routines, uint64_t address) {
    size_t count = usp_vector_count_up_to(&routines->known, address);
    const usp_jvm_routine *routine = count > 0 ? &routines->known.items[count - 1] : NULL;
    return routine && address < routine->end ? routine : NULL;
}

const usp_jvm_routine *usp_jvm_find_routine(usp_jvm_routines *routines, const usp_jvm *jvm,
                                            uint64_t address) {
    const usp_jvm_routine *routine = find_known(routines, address);
    if (routine)
        return routine;
    size_t count = routines->known.count;
    read_new_codelets(routines, jvm);
    read_new_stubs(routines, jvm);
    if (routines->known.count > count)
        jvm->stack->is_out_of_memory |= !usp_vector_sort(jvm->stack->allocator, &routines->known);
    return find_known(routines, address);
}
