#include "runtime/hotspot/scopes.h"

#include "runtime/hotspot/points.h"

/* A scope starts with its caller's offset, its method's place in the metadata, and the offset in
 * the bytecodes. The last two count from 1, and a method's entry is at 0. */
static size_t read_chain(const usp_jvm *jvm, usp_jvm_methods *methods, const usp_jvm_blob *blob,
                         uint32_t scope, usp_language_frame *frames) {
    usp_reader r = usp_jvm_reader(jvm);
    for (size_t count = 0; count < USP_JVM_MAX_SCOPES; count++) {
        uint64_t at = blob->scopes + scope;
        scope = usp_jvm_read_number(jvm, &r, &at);
        uint64_t index = usp_jvm_read_number(jvm, &r, &at);
        uint32_t bytecode = usp_jvm_read_number(jvm, &r, &at);
        bytecode -= bytecode > 0;
        uint64_t address =
            index ? usp_read_word(&r, blob->metadata, (index - 1) * USP_JVM_WORD) : 0;
        const usp_jvm_method *method =
            r.has_failed ? NULL : usp_jvm_find_method(methods, jvm, address);
        if (!method || bytecode > method->code_size)
            return 0;
        frames[count] = usp_jvm_frame_at(method, bytecode);
        if (scope == 0)
            return address == blob->method ? count + 1 : 0;
        frames[count].traits = USP_FRAME_IS_INLINED_CALL;
    }
    return 0;
}

/* Reads the Java frames at a point. If `point` is NULL, the only frame is the method at its
 * start. */
static size_t read_point(const usp_jvm *jvm, usp_jvm_methods *methods, const usp_jvm_blob *blob,
                         const usp_jvm_point *point, usp_language_frame *frames) {
    if (point)
        return read_chain(jvm, methods, blob, point->scope, frames);
    const usp_jvm_method *method = usp_jvm_find_method(methods, jvm, blob->method);
    if (method)
        frames[0] = usp_jvm_frame_at(method, 0);
    return method ? 1 : 0;
}

/* How many outer frames two chains share. The shared frames also have the same lines, except
 * perhaps the innermost. */
static size_t count_shared(const usp_language_frame *a, size_t a_count, const usp_language_frame *b,
                           size_t b_count) {
    size_t shared = 0;
    while (a_count-- > 0 && b_count-- > 0 && a[a_count].function == b[b_count].function) {
        shared++;
        if (a[a_count].line != b[b_count].line)
            break;
    }
    return shared;
}

static bool has_one_line(const usp_jvm *jvm, usp_jvm_methods *methods, const usp_jvm_blob *blob) {
    const usp_jvm_method *method = usp_jvm_find_method(methods, jvm, blob->method);
    return method && method->line_count == 1;
}

size_t usp_jvm_read_scopes(const usp_jvm *jvm, usp_jvm_methods *methods, const usp_jvm_blob *blob,
                           uint64_t pc, usp_language_frame frames[USP_JVM_MAX_SCOPES]) {
    if (pc < blob->body || blob->kind == USP_JVM_BLOB_OF_NATIVE_METHOD)
        return read_point(jvm, methods, blob, NULL, frames);
    usp_jvm_bounds bounds = usp_jvm_find_bounds(jvm, blob, pc);
    size_t count = read_point(jvm, methods, blob, bounds.before, frames);
    if (bounds.before && bounds.before == bounds.after)
        return count;

    usp_language_frame later[USP_JVM_MAX_SCOPES];
    size_t later_count = read_point(jvm, methods, blob, bounds.after, later);
    size_t shared = count_shared(frames, count, later, later_count);
    if (shared == 0)
        return 0;
    memmove(frames, frames + count - shared, shared * sizeof *frames);
    bool is_on_one_line = bounds.after ? frames[0].line == later[later_count - shared].line
                                       : has_one_line(jvm, methods, blob);
    if (!is_on_one_line && !(bounds.follows_check && shared == count))
        frames[0].line = 0;
    return shared;
}
