#include "runtime/hotspot/sites.h"

#include "base/text.h"
#include "machine/instruction.h"
#include "os/thread.h"
#include "runtime/hotspot/scopes.h"

enum {
    MAX_KEPT_BYTES = 32 << 20,
    BRIEF_EPOCH_NS = 2 * 1000 * 1000,
    LONG_EPOCH_NS = 500 * 1000 * 1000,
};

bool usp_jvm_code_init(usp_jvm_code *code) {
    const usp_allocator *allocator = code->jvm.stack->allocator;
    usp_jvm_methods_init(&code->methods, allocator);
    usp_jvm_blobs_init(&code->blobs, allocator);
    code->routines = (usp_jvm_routines){0};
    code->sites = (usp_map){.allocator = allocator};
    code->arena = (usp_arena){.allocator = allocator};
    usp_reader r = usp_jvm_reader(&code->jvm);
    code->call_stub_return = usp_jvm_static(&code->jvm, &r, USP_JVM_CALL_STUB_RETURN);
    return code->call_stub_return && usp_jvm_read_code_heaps(&code->blobs, &code->jvm);
}

static void forget_sites(usp_jvm_code *code) {
    usp_jvm_methods_deinit(&code->methods);
    usp_jvm_methods_init(&code->methods, code->arena.allocator);
    usp_jvm_forget_blobs(&code->blobs);
    usp_map_deinit(&code->sites);
    usp_arena_deinit(&code->arena);
    code->size = 0;
}

void usp_jvm_code_deinit(usp_jvm_code *code) {
    usp_vector_deinit(code->arena.allocator, &code->routines.known);
    forget_sites(code);
}

/* Checking every frame of every sample would cost many times as much as the walk. A class, and from
 * JDK 20 on any code, is freed only by a collection that starts after its last use. Samples from
 * just before a collection are read just after its start, so the epoch that starts then is brief.
 * Older versions free code after two sweeps, which the length of the other epochs allows for. */
static void keep_epoch(usp_jvm_code *code) {
    usp_jvm *jvm = &code->jvm;
    usp_reader r = usp_jvm_reader(jvm);
    uint64_t count = usp_jvm_field(jvm, &r, usp_jvm_static(jvm, &r, USP_JVM_JAVA_HEAP),
                                   USP_JVM_COLLECTION_COUNT);
    uint64_t now = usp_monotonic_ns();
    bool has_collected = count != code->collection_count;
    if (jvm->epoch > 0 && (r.has_failed || (!has_collected && now < code->epoch_end)))
        return;
    jvm->epoch++;
    code->collection_count = count;
    code->epoch_end = now + (has_collected ? BRIEF_EPOCH_NS : LONG_EPOCH_NS);
}

void usp_jvm_code_start_walk(usp_jvm_code *code) {
    keep_epoch(code);
    if (code->size + code->methods.size + code->blobs.size > MAX_KEPT_BYTES)
        forget_sites(code);
}

static usp_jvm_callee find_callee(const usp_jvm_code *code, const usp_jvm_blob *blob,
                                  const usp_jvm_routine *routine, uint64_t pc) {
    if (pc == code->call_stub_return || usp_jvm_point_at(blob, pc) ||
        usp_jvm_is_deopt_handler(blob, pc) || (routine && routine->kind == USP_JVM_ROUTINE_RESUMES))
        return USP_JVM_CALLS_JAVA;
    if (usp_follows_call(&usp_arch_x86_64, code->jvm.memory, pc))
        return USP_JVM_CALLS_HELPER;
    /* The oldest frame of a virtual thread that is on the stack returns to a stub that brings back
     * its callers. */
    return blob->kind == USP_JVM_BLOB_OF_CONTINUATIONS ? USP_JVM_CALLS_JAVA : USP_JVM_NO_CALLEE;
}

static size_t read_frames(usp_jvm_code *code, const usp_jvm_blob *blob,
                          const usp_jvm_routine *routine, uint64_t pc, usp_language_frame *frames) {
    if (blob->kind == USP_JVM_BLOB_OF_INTERPRETER)
        return 0;
    if (usp_jvm_blob_is_method(blob) && pc < blob->stubs)
        return usp_jvm_read_scopes(&code->jvm, &code->methods, blob, pc, frames);
    uint32_t name = routine ? routine->name : blob->name;
    if (usp_jvm_blob_is_method(blob))
        name = usp_language_stack_add_text(code->jvm.stack, usp_bytes_of_string("method stub"));
    else if (pc == code->call_stub_return)
        name = usp_language_stack_add_text(code->jvm.stack, usp_bytes_of_string("call_stub"));
    frames[0] = (usp_language_frame){
        .place = USP_AT_SOURCE_LINE, .traits = USP_FRAME_NAMES_STUB, .function = name};
    return 1;
}

static const usp_jvm_site *add_site(usp_jvm_code *code, const usp_jvm_blob *blob, uint64_t pc) {
    const usp_jvm_routine *routine =
        usp_jvm_blob_is_method(blob) ? NULL : usp_jvm_find_routine(&code->routines, &code->jvm, pc);
    usp_language_frame frames[USP_JVM_MAX_SCOPES];
    size_t count = read_frames(code, blob, routine, pc, frames);
    size_t size = sizeof(usp_jvm_site) + count * sizeof *frames;
    usp_jvm_site *site =
        code->jvm.stack->is_out_of_memory ? NULL : usp_arena_alloc(&code->arena, 1, size);
    usp_map_value *slot = site ? usp_map_insert(&code->sites, pc) : NULL;
    if (!slot) {
        code->jvm.stack->is_out_of_memory = true;
        return NULL;
    }
    code->size += size;
    *site = (usp_jvm_site){.blob = blob,
                           .pc = pc,
                           .callee = find_callee(code, blob, routine, pc),
                           .throws = routine && routine->kind == USP_JVM_ROUTINE_THROWS,
                           .frame_count = count};
    memcpy(site->frames, frames, count * sizeof *frames);
    slot->pointer = site;
    return site;
}

const usp_jvm_site *usp_jvm_find_site(usp_jvm_code *code, uint64_t pc) {
    const usp_map_value *slot = usp_map_find(&code->sites, pc);
    const usp_jvm_site *known = slot ? slot->pointer : NULL;
    if (known && known->blob->epoch == code->jvm.epoch)
        return known;
    const usp_jvm_blob *blob = usp_jvm_find_blob(&code->blobs, &code->jvm, pc);
    if (!blob)
        return NULL;
    return known && known->blob == blob ? known : add_site(code, blob, pc);
}
