/* One running HotSpot, as its own tables describe it. libjvm exports the gHotSpotVM* tables for
 * debuggers: they give the offset of each field and the size of each type. A version that lacks a
 * field keeps the same fact in another, so readers ask which field there is, not which version. */
#ifndef USP_RUNTIME_HOTSPOT_JVM_H
#define USP_RUNTIME_HOTSPOT_JVM_H

#include "runtime/language_stack.h"
#include "runtime/reader.h"

enum { USP_JVM_WORD = 8 };

/* The exported variables that lead to the tables, and that say where an entry has its parts. */
typedef enum usp_jvm_export {
    USP_JVM_FIELD_TABLE,
    USP_JVM_FIELD_STRIDE,
    USP_JVM_FIELD_OWNER_AT,
    USP_JVM_FIELD_NAME_AT,
    USP_JVM_FIELD_TYPE_AT,
    USP_JVM_FIELD_IS_STATIC_AT,
    USP_JVM_FIELD_OFFSET_AT,
    USP_JVM_FIELD_ADDRESS_AT,
    USP_JVM_TYPE_TABLE,
    USP_JVM_TYPE_STRIDE,
    USP_JVM_TYPE_NAME_AT,
    USP_JVM_TYPE_SIZE_AT,
    USP_JVM_EXPORT_COUNT,
} usp_jvm_export;

/* What libjvm's file says. */
typedef struct usp_jvm_build {
    unsigned release;                       /* such as 17 */
    uint64_t exports[USP_JVM_EXPORT_COUNT]; /* as offsets in the module */
} usp_jvm_build;

/* The entries of the tables that we use. jvm.c has HotSpot's names for them. */
typedef enum usp_jvm_fact {
    USP_JVM_CODE_HEAPS,
    USP_JVM_CALL_STUB_RETURN,
    USP_JVM_INTERPRETER_CODE,
    USP_JVM_JAVA_HEAP,
    USP_JVM_COLLECTION_COUNT,
    USP_JVM_ARRAY_LENGTH,
    USP_JVM_ARRAY_ITEMS,
    USP_JVM_HEAP_MEMORY,
    USP_JVM_HEAP_SEGMENT_MAP,
    USP_JVM_HEAP_SEGMENT_BITS,
    USP_JVM_SPACE_START,
    USP_JVM_SPACE_END,
    USP_JVM_SIZE_OF_BLOCK,
    USP_JVM_BLOB_NAME,
    USP_JVM_BLOB_SIZE,
    USP_JVM_BLOB_FRAME_WORDS,
    USP_JVM_BLOB_FRAME_COMPLETE,
    USP_JVM_BLOB_DATA_OFFSET,
    USP_JVM_NMETHOD_METHOD,
    USP_JVM_NMETHOD_ID,
    USP_JVM_NMETHOD_STUBS_OFFSET,
    USP_JVM_NMETHOD_ORIGINAL_PC,
    USP_JVM_NMETHOD_POINTS_OFFSET,
    USP_JVM_SIZE_OF_POINT,
    USP_JVM_POINT_PC,
    USP_JVM_POINT_SCOPE,
    USP_JVM_QUEUE_BUFFER,
    USP_JVM_QUEUE_END,
    USP_JVM_CODELET_SIZE,
    USP_JVM_CODELET_NAME,
    USP_JVM_METHOD_BODY,
    USP_JVM_SIZE_OF_BODY,
    USP_JVM_BODY_POOL,
    USP_JVM_BODY_WORDS,
    USP_JVM_BODY_FLAGS,
    USP_JVM_BODY_CODE_SIZE,
    USP_JVM_BODY_NAME_INDEX,
    USP_JVM_SIZE_OF_POOL,
    USP_JVM_POOL_LENGTH,
    USP_JVM_POOL_CLASS,
    USP_JVM_CLASS_NAME,
    USP_JVM_SYMBOL_LENGTH,
    USP_JVM_SYMBOL_TEXT,
    USP_JVM_THREAD_ANCHOR,
    USP_JVM_THREAD_STACK_TOP,
    USP_JVM_THREAD_STACK_SIZE,
    USP_JVM_ANCHOR_SP,
    USP_JVM_ANCHOR_PC,
    USP_JVM_ANCHOR_FP,

    /* The facts from here on exist only in some versions. */
    USP_JVM_FIRST_OPTIONAL_FACT,
    USP_JVM_BLOB_CODE = USP_JVM_FIRST_OPTIONAL_FACT,
    USP_JVM_BLOB_CODE_OFFSET,
    USP_JVM_BLOB_MUTABLE_DATA,
    USP_JVM_BLOB_RELOCATIONS_SIZE,
    USP_JVM_NMETHOD_IMMUTABLE_DATA,
    USP_JVM_NMETHOD_IMMUTABLE_SIZE,
    USP_JVM_NMETHOD_SCOPES,
    USP_JVM_NMETHOD_SCOPES_OFFSET,
    USP_JVM_NMETHOD_POINTS_END,
    USP_JVM_NMETHOD_METADATA_OFFSET,
    USP_JVM_NMETHOD_DEOPT,
    USP_JVM_NMETHOD_DEOPT_OFFSET,
    USP_JVM_NMETHOD_HANDLE_DEOPT,
    USP_JVM_NMETHOD_HANDLE_DEOPT_OFFSET,
    USP_JVM_POOL_FILE_INDEX,
    USP_JVM_CLASS_FILE_INDEX,
    USP_JVM_FIRST_THREAD,
    USP_JVM_THREAD_NEXT,
    USP_JVM_THREAD_LIST,
    USP_JVM_LIST_LENGTH,
    USP_JVM_LIST_THREADS,
    USP_JVM_FACT_COUNT,
} usp_jvm_fact;

typedef struct usp_jvm {
    /* Both are borrowed, and set for each walk. */
    const usp_memory *memory;
    usp_language_stack *stack;

    /* A field's offset, a static field's address, or a type's size. */
    uint64_t facts[USP_JVM_FACT_COUNT];
    uint8_t widths[USP_JVM_FACT_COUNT]; /* of a field's value; 0 for a fact that is missing */
    uint8_t lowest_number_byte;         /* see usp_jvm_read_number */
    /* Whatever was found to be alive during this epoch still is, and need not be read again. */
    uint64_t epoch;
} usp_jvm;

extern const char *const usp_jvm_export_names[USP_JVM_EXPORT_COUNT];

/* False if the tables cannot be read, or lack a fact that is not optional. */
bool usp_jvm_read_tables(usp_jvm *jvm, const usp_jvm_build *build, uint64_t load_address);

static inline usp_reader usp_jvm_reader(const usp_jvm *jvm) {
    return (usp_reader){jvm->memory, USP_JVM_WORD, false};
}

static inline bool usp_jvm_has(const usp_jvm *jvm, usp_jvm_fact fact) {
    return jvm->widths[fact] != 0;
}

/* A field that this version lacks reads as 0. */
static inline uint64_t usp_jvm_field(const usp_jvm *jvm, usp_reader *r, uint64_t object,
                                     usp_jvm_fact field) {
    return usp_jvm_has(jvm, field)
               ? usp_read_field(r, object, jvm->facts[field], jvm->widths[field])
               : 0;
}

static inline uint64_t usp_jvm_static(const usp_jvm *jvm, usp_reader *r, usp_jvm_fact field) {
    return usp_read_word(r, jvm->facts[field], 0);
}

/* Reads a C string, and cuts it to fit. `text` is empty after a failure. */
void usp_jvm_read_string(usp_reader *r, uint64_t address, char *text, size_t size);

/* Reads a number of the compressed form that debug data and line tables use, and moves past it. */
uint32_t usp_jvm_read_number(const usp_jvm *jvm, usp_reader *r, uint64_t *address);

#endif
