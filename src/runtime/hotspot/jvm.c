#include "runtime/hotspot/jvm.h"

enum {
    MAX_ENTRIES = 4096,
    NAME_SIZE = 64,
    FIRST_RELEASE_WITHOUT_ZERO_BYTES = 20,
};

const char *const usp_jvm_export_names[USP_JVM_EXPORT_COUNT] = {
    [USP_JVM_FIELD_TABLE] = "gHotSpotVMStructs",
    [USP_JVM_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [USP_JVM_FIELD_OWNER_AT] = "gHotSpotVMStructEntryTypeNameOffset",
    [USP_JVM_FIELD_NAME_AT] = "gHotSpotVMStructEntryFieldNameOffset",
    [USP_JVM_FIELD_TYPE_AT] = "gHotSpotVMStructEntryTypeStringOffset",
    [USP_JVM_FIELD_IS_STATIC_AT] = "gHotSpotVMStructEntryIsStaticOffset",
    [USP_JVM_FIELD_OFFSET_AT] = "gHotSpotVMStructEntryOffsetOffset",
    [USP_JVM_FIELD_ADDRESS_AT] = "gHotSpotVMStructEntryAddressOffset",
    [USP_JVM_TYPE_TABLE] = "gHotSpotVMTypes",
    [USP_JVM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [USP_JVM_TYPE_NAME_AT] = "gHotSpotVMTypeEntryTypeNameOffset",
    [USP_JVM_TYPE_SIZE_AT] = "gHotSpotVMTypeEntrySizeOffset",
};

/* A fact that has moved between versions has several rows. An empty field stands for the type's
 * size. */
static const struct {
    usp_jvm_fact fact;
    const char *type, *field;
} spellings[] = {
    {USP_JVM_CODE_HEAPS, "CodeCache", "_heaps"},
    {USP_JVM_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address"},
    {USP_JVM_INTERPRETER_CODE, "AbstractInterpreter", "_code"},
    {USP_JVM_JAVA_HEAP, "Universe", "_collectedHeap"},
    {USP_JVM_COLLECTION_COUNT, "CollectedHeap", "_total_collections"},
    {USP_JVM_ARRAY_LENGTH, "GenericGrowableArray", "_len"},
    {USP_JVM_ARRAY_LENGTH, "GrowableArrayBase", "_len"},
    {USP_JVM_ARRAY_ITEMS, "GrowableArray<int>", "_data"},
    {USP_JVM_HEAP_MEMORY, "CodeHeap", "_memory"},
    {USP_JVM_HEAP_SEGMENT_MAP, "CodeHeap", "_segmap"},
    {USP_JVM_HEAP_SEGMENT_BITS, "CodeHeap", "_log2_segment_size"},
    {USP_JVM_SPACE_START, "VirtualSpace", "_low_boundary"},
    {USP_JVM_SPACE_END, "VirtualSpace", "_high_boundary"},
    {USP_JVM_SIZE_OF_BLOCK, "HeapBlock", ""},
    {USP_JVM_BLOB_NAME, "CodeBlob", "_name"},
    {USP_JVM_BLOB_SIZE, "CodeBlob", "_size"},
    {USP_JVM_BLOB_FRAME_WORDS, "CodeBlob", "_frame_size"},
    {USP_JVM_BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset"},
    {USP_JVM_BLOB_DATA_OFFSET, "CodeBlob", "_data_offset"},
    {USP_JVM_BLOB_CODE, "CodeBlob", "_code_begin"},
    {USP_JVM_BLOB_CODE_OFFSET, "CodeBlob", "_code_offset"},
    {USP_JVM_BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data"},
    {USP_JVM_BLOB_RELOCATIONS_SIZE, "CodeBlob", "_relocation_size"},
    {USP_JVM_NMETHOD_METHOD, "CompiledMethod", "_method"},
    {USP_JVM_NMETHOD_METHOD, "nmethod", "_method"},
    {USP_JVM_NMETHOD_ID, "nmethod", "_compile_id"},
    {USP_JVM_NMETHOD_STUBS_OFFSET, "nmethod", "_stub_offset"},
    {USP_JVM_NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset"},
    {USP_JVM_NMETHOD_POINTS_OFFSET, "nmethod", "_scopes_pcs_offset"},
    {USP_JVM_NMETHOD_POINTS_END, "nmethod", "_dependencies_offset"},
    {USP_JVM_NMETHOD_IMMUTABLE_DATA, "nmethod", "_immutable_data"},
    {USP_JVM_NMETHOD_IMMUTABLE_SIZE, "nmethod", "_immutable_data_size"},
    {USP_JVM_NMETHOD_SCOPES, "CompiledMethod", "_scopes_data_begin"},
    {USP_JVM_NMETHOD_SCOPES_OFFSET, "nmethod", "_scopes_data_offset"},
    {USP_JVM_NMETHOD_METADATA_OFFSET, "nmethod", "_metadata_offset"},
    {USP_JVM_NMETHOD_DEOPT, "CompiledMethod", "_deopt_handler_begin"},
    {USP_JVM_NMETHOD_DEOPT_OFFSET, "nmethod", "_deopt_handler_offset"},
    {USP_JVM_NMETHOD_HANDLE_DEOPT, "CompiledMethod", "_deopt_mh_handler_begin"},
    {USP_JVM_NMETHOD_HANDLE_DEOPT_OFFSET, "nmethod", "_deopt_mh_handler_offset"},
    {USP_JVM_SIZE_OF_POINT, "PcDesc", ""},
    {USP_JVM_POINT_PC, "PcDesc", "_pc_offset"},
    {USP_JVM_POINT_SCOPE, "PcDesc", "_scope_decode_offset"},
    {USP_JVM_QUEUE_BUFFER, "StubQueue", "_stub_buffer"},
    {USP_JVM_QUEUE_END, "StubQueue", "_queue_end"},
    {USP_JVM_CODELET_SIZE, "InterpreterCodelet", "_size"},
    {USP_JVM_CODELET_NAME, "InterpreterCodelet", "_description"},
    {USP_JVM_METHOD_BODY, "Method", "_constMethod"},
    {USP_JVM_SIZE_OF_BODY, "ConstMethod", ""},
    {USP_JVM_BODY_POOL, "ConstMethod", "_constants"},
    {USP_JVM_BODY_WORDS, "ConstMethod", "_constMethod_size"},
    {USP_JVM_BODY_FLAGS, "ConstMethod", "_flags"},
    {USP_JVM_BODY_FLAGS, "ConstMethod", "_flags._flags"},
    {USP_JVM_BODY_CODE_SIZE, "ConstMethod", "_code_size"},
    {USP_JVM_BODY_NAME_INDEX, "ConstMethod", "_name_index"},
    {USP_JVM_SIZE_OF_POOL, "ConstantPool", ""},
    {USP_JVM_POOL_LENGTH, "ConstantPool", "_length"},
    {USP_JVM_POOL_CLASS, "ConstantPool", "_pool_holder"},
    {USP_JVM_POOL_FILE_INDEX, "ConstantPool", "_source_file_name_index"},
    {USP_JVM_CLASS_FILE_INDEX, "InstanceKlass", "_source_file_name_index"},
    {USP_JVM_CLASS_NAME, "Klass", "_name"},
    {USP_JVM_SYMBOL_LENGTH, "Symbol", "_length"},
    {USP_JVM_SYMBOL_TEXT, "Symbol", "_body"},
    {USP_JVM_FIRST_THREAD, "Threads", "_thread_list"},
    {USP_JVM_THREAD_NEXT, "JavaThread", "_next"},
    {USP_JVM_THREAD_LIST, "ThreadsSMRSupport", "_java_thread_list"},
    {USP_JVM_LIST_LENGTH, "ThreadsList", "_length"},
    {USP_JVM_LIST_THREADS, "ThreadsList", "_threads"},
    {USP_JVM_THREAD_ANCHOR, "JavaThread", "_anchor"},
    {USP_JVM_THREAD_STACK_TOP, "JavaThread", "_stack_base"},
    {USP_JVM_THREAD_STACK_TOP, "Thread", "_stack_base"},
    {USP_JVM_THREAD_STACK_SIZE, "JavaThread", "_stack_size"},
    {USP_JVM_THREAD_STACK_SIZE, "Thread", "_stack_size"},
    {USP_JVM_ANCHOR_SP, "JavaFrameAnchor", "_last_Java_sp"},
    {USP_JVM_ANCHOR_PC, "JavaFrameAnchor", "_last_Java_pc"},
    {USP_JVM_ANCHOR_FP, "JavaFrameAnchor", "_last_Java_fp"},
};

void usp_jvm_read_string(usp_reader *r, uint64_t address, char *text, size_t size) {
    size_t length = 0;
    while (length + 1 < size && (text[length] = (char)usp_read_u8(r, address, length)) != 0)
        length++;
    text[r->has_failed ? 0 : length] = 0;
}

/* The form is Pack200's UNSIGNED5: each of the 64 highest byte values says that another follows,
 * which is worth 64 times as much. Later versions add 1 to each byte, so that none is zero. */
uint32_t usp_jvm_read_number(const usp_jvm *jvm, usp_reader *r, uint64_t *address) {
    enum { MAX_BYTES = 5, BITS_PER_BYTE = 6, FIRST_CONTINUING_BYTE = 192 };
    uint32_t number = 0;
    for (unsigned i = 0; i < MAX_BYTES; i++) {
        uint32_t byte = usp_read_u8(r, (*address)++, 0);
        r->has_failed |= byte < jvm->lowest_number_byte;
        number += (byte - jvm->lowest_number_byte) << (i * BITS_PER_BYTE);
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return number;
}

/* A field's size in bytes. Every type that we read and that is not listed here is a word. */
static uint8_t width_of_type(const char *type) {
    static const struct {
        const char *type;
        uint8_t width;
    } narrow_types[] = {
        {"u2", 2},  {"uint16_t", 2}, {"int16_t", 2},  {"unsigned short", 2}, {"u4", 4},
        {"int", 4}, {"uint", 4},     {"uint32_t", 4}, {"const uint", 4},     {"unsigned int", 4},
    };
    for (size_t i = 0; i < USP_COUNT_OF(narrow_types); i++)
        if (strcmp(type, narrow_types[i].type) == 0)
            return narrow_types[i].width;
    return USP_JVM_WORD;
}

/* USP_JVM_FACT_COUNT for an entry that we do not use. */
static usp_jvm_fact fact_named(const char *type, const char *field) {
    for (size_t i = 0; i < USP_COUNT_OF(spellings); i++)
        if (strcmp(type, spellings[i].type) == 0 && strcmp(field, spellings[i].field) == 0)
            return spellings[i].fact;
    return USP_JVM_FACT_COUNT;
}

/* False for the null name that ends a table. */
static bool read_name(usp_reader *r, uint64_t entry, uint64_t offset, char name[NAME_SIZE]) {
    usp_jvm_read_string(r, usp_read_word(r, entry, offset), name, NAME_SIZE);
    return name[0] != 0;
}

static void read_fields(usp_jvm *jvm, usp_reader *r, const uint64_t *exported) {
    for (size_t i = 0; i < MAX_ENTRIES; i++) {
        uint64_t entry = exported[USP_JVM_FIELD_TABLE] + i * exported[USP_JVM_FIELD_STRIDE];
        char owner[NAME_SIZE];
        char name[NAME_SIZE];
        if (!read_name(r, entry, exported[USP_JVM_FIELD_OWNER_AT], owner) ||
            !read_name(r, entry, exported[USP_JVM_FIELD_NAME_AT], name))
            return;
        usp_jvm_fact fact = fact_named(owner, name);
        if (fact == USP_JVM_FACT_COUNT)
            continue;
        bool is_static = usp_read_u32(r, entry, exported[USP_JVM_FIELD_IS_STATIC_AT]);
        jvm->facts[fact] = usp_read_word(
            r, entry, exported[is_static ? USP_JVM_FIELD_ADDRESS_AT : USP_JVM_FIELD_OFFSET_AT]);
        char type[NAME_SIZE];
        read_name(r, entry, exported[USP_JVM_FIELD_TYPE_AT], type);
        jvm->widths[fact] = width_of_type(type);
    }
}

static void read_types(usp_jvm *jvm, usp_reader *r, const uint64_t *exported) {
    for (size_t i = 0; i < MAX_ENTRIES; i++) {
        uint64_t entry = exported[USP_JVM_TYPE_TABLE] + i * exported[USP_JVM_TYPE_STRIDE];
        char name[NAME_SIZE];
        if (!read_name(r, entry, exported[USP_JVM_TYPE_NAME_AT], name))
            return;
        usp_jvm_fact fact = fact_named(name, "");
        if (fact == USP_JVM_FACT_COUNT)
            continue;
        jvm->facts[fact] = usp_read_word(r, entry, exported[USP_JVM_TYPE_SIZE_AT]);
        jvm->widths[fact] = jvm->facts[fact] ? USP_JVM_WORD : 0;
    }
}

bool usp_jvm_read_tables(usp_jvm *jvm, const usp_jvm_build *build, uint64_t load_address) {
    *jvm = (usp_jvm){.memory = jvm->memory,
                     .stack = jvm->stack,
                     .lowest_number_byte = build->release >= FIRST_RELEASE_WITHOUT_ZERO_BYTES};
    usp_reader r = usp_jvm_reader(jvm);
    uint64_t exported[USP_JVM_EXPORT_COUNT];
    for (size_t i = 0; i < USP_JVM_EXPORT_COUNT; i++)
        exported[i] = usp_read_word(&r, load_address + build->exports[i], 0);
    read_fields(jvm, &r, exported);
    read_types(jvm, &r, exported);
    return !r.has_failed && !memchr(jvm->widths, 0, USP_JVM_FIRST_OPTIONAL_FACT);
}
