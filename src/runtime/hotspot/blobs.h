/* HotSpot's code cache, which holds all generated code in pieces called blobs. A blob is freed and
 * its memory reused, so what was read is checked against the process for as long as that can be
 * read. */
#ifndef USP_RUNTIME_HOTSPOT_BLOBS_H
#define USP_RUNTIME_HOTSPOT_BLOBS_H

#include "runtime/hotspot/jvm.h"

enum { USP_JVM_MAX_CODE_HEAPS = 8 };

typedef enum usp_jvm_blob_kind {
    USP_JVM_BLOB_OF_STUBS,
    USP_JVM_BLOB_OF_ADAPTERS, /* between the interpreter's way to pass arguments and compilers' */
    USP_JVM_BLOB_OF_CONTINUATIONS, /* stubs that put a virtual thread's frames back on a stack */
    USP_JVM_BLOB_OF_INTERPRETER,
    USP_JVM_BLOB_OF_METHOD,
    USP_JVM_BLOB_OF_NATIVE_METHOD,
} usp_jvm_blob_kind;

/* A place in a compiled method for which the compiler has recorded the Java frames: the end of a
 * call, a safepoint, or an instruction that may fault. HotSpot calls it a PcDesc. */
typedef struct usp_jvm_point {
    uint64_t pc;
    uint32_t scope; /* an offset from the blob's `scopes` */
} usp_jvm_point;

typedef struct usp_jvm_blob {
    uint64_t start, code, code_end;
    uint64_t fingerprint, epoch; /* `epoch` is when the fingerprint was last checked */
    usp_jvm_blob_kind kind;
    uint32_t name;       /* a number in the language stack's text */
    uint32_t frame_size; /* in bytes, with the return address; 0 if it has no fixed frame */

    /* The rest is for the blobs of methods. */
    uint64_t method;
    uint64_t body;  /* where the prologue ends */
    uint64_t stubs; /* where the method's own code ends */
    uint64_t scopes, metadata;
    /* A frame that is to be deoptimised returns to one of the handlers, and keeps its true pc at
     * `original_pc_offset` from its sp. */
    uint64_t deopt_handlers[2];
    uint32_t original_pc_offset;
    size_t point_count;
    usp_jvm_point points[]; /* in order of pc */
} usp_jvm_blob;

typedef struct usp_jvm_code_heap {
    uint64_t start, end, segment_map;
    unsigned segment_bits;
} usp_jvm_code_heap;

typedef struct usp_jvm_blobs {
    usp_jvm_code_heap heaps[USP_JVM_MAX_CODE_HEAPS];
    size_t heap_count;
    usp_map by_start;
    USP_VECTOR(const usp_jvm_blob *) by_age;
    usp_arena arena;
    size_t size; /* of all that has been put into the arena */
} usp_jvm_blobs;

void usp_jvm_blobs_init(usp_jvm_blobs *blobs, const usp_allocator *allocator);
/* Frees the blobs that have been read. The list of code heaps stays. */
void usp_jvm_forget_blobs(usp_jvm_blobs *blobs);

/* False while the JVM has no code cache. */
bool usp_jvm_read_code_heaps(usp_jvm_blobs *blobs, const usp_jvm *jvm);

/* NULL for an address outside the code cache. */
const usp_jvm_code_heap *usp_jvm_code_heap_at(const usp_jvm_blobs *blobs, uint64_t address);

/* NULL unless the address is in a blob's code. The result lasts until usp_jvm_forget_blobs. */
const usp_jvm_blob *usp_jvm_find_blob(usp_jvm_blobs *blobs, const usp_jvm *jvm, uint64_t address);

/* NULL unless a point is at that very pc. */
const usp_jvm_point *usp_jvm_point_at(const usp_jvm_blob *blob, uint64_t pc);

static inline bool usp_jvm_blob_holds(const usp_jvm_blob *blob, uint64_t address) {
    return address >= blob->code && address < blob->code_end;
}

static inline bool usp_jvm_blob_is_method(const usp_jvm_blob *blob) {
    return blob->kind == USP_JVM_BLOB_OF_METHOD || blob->kind == USP_JVM_BLOB_OF_NATIVE_METHOD;
}

#endif
