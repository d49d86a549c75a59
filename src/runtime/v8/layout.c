#include "runtime/v8/layout.h"

static const usp_v8_opcodes opcodes_of_11 = {
    .count = 36,
    .begin = 2,
    .interpreted_frame = 23,
    .operand_counts = {1, 0, 3, 3, 1, 1, 3, 1, 3, 1, 1, 1, 1, 1, 2, 1, 1, 1,
                       1, 1, 1, 1, 1, 5, 3, 3, 3, 4, 0, 1, 1, 1, 1, 1, 2, 1},
};

static const usp_v8_opcodes opcodes_of_12 = {
    .count = 40,
    .begin = 12,
    .interpreted_frame = 0,
    .operand_counts = {5, 3, 3, 3, 2, 1, 3, 4, 3, 2, 1, 0, 3, 3, 1, 1, 1, 1, 1, 1,
                       1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1},
};

static const usp_v8_opcodes opcodes_of_13 = {
    .count = 45,
    .begin = 14,
    .interpreted_frame = 0,
    .operand_counts = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
                       1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1},
};

/* The columns are the fields of usp_v8_release, in order. */
static const usp_v8_release releases[] = {
    {11, 3, 16, 24, 48, 56, 3, 32, 12, 0, false, &opcodes_of_11}, /* node 20 */
    {12, 4, 8, 16, 48, 52, 3, 24, 12, 0, false, &opcodes_of_12},  /* node 22 */
    {13, 6, 8, 16, 52, 56, 3, 24, 8, 4, false, &opcodes_of_13},   /* node 24 */
    {14, 1, 8, 16, 52, 56, 3, 24, 8, 4, true, &opcodes_of_13},    /* node 25 */
    {14, 6, 8, 16, 52, 56, 4, 24, 8, 4, true, &opcodes_of_13},    /* node 26 */
};

enum { MAX_SPELLINGS = 3 };

typedef struct constant {
    size_t field;
    const char *spellings[MAX_SPELLINGS]; /* a name includes a C++ type, which may change */
    bool is_optional_type;
} constant;

#define FIELD(name) .field = offsetof(usp_v8_layout, name)

static const constant constants[] = {
    {FIELD(types.bytecode), {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {FIELD(types.code), {"type_Code__CODE_TYPE"}},
    {FIELD(types.debug_info), {"type_DebugInfo__DEBUG_INFO_TYPE"}},
    {FIELD(types.feedback_vector), {"type_FeedbackVector__FEEDBACK_VECTOR_TYPE"}},
    {FIELD(types.function), {"type_JSFunction__JS_FUNCTION_TYPE"}},
    {FIELD(types.interpreter_data), {"type_InterpreterData__INTERPRETER_DATA_TYPE"}},
    {FIELD(types.scope_info), {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {FIELD(types.script), {"type_Script__SCRIPT_TYPE"}},
    {FIELD(types.shared), {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {FIELD(types.shared_wrapper),
     {"type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"},
     .is_optional_type = true},
    {FIELD(types.first_nonstring), {"FirstNonstringType"}},
    {FIELD(types.byte_array), {"type_ByteArray__BYTE_ARRAY_TYPE"}},
    {FIELD(types.trusted_byte_array),
     {"type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"},
     .is_optional_type = true},
    {FIELD(map_type), {"class_Map__instance_type__uint16_t"}},
    {FIELD(function_shared), {"class_JSFunction__shared__SharedFunctionInfo"}},
    {FIELD(function_context), {"class_JSFunction__context__Context"}},
    {FIELD(shared_name),
     {"class_SharedFunctionInfo__name_or_scope_info__Object",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {FIELD(shared_script),
     {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
      "class_SharedFunctionInfo__script__Tagged_HeapObject_"}},
    {FIELD(script_source), {"class_Script__source__Object"}},
    {FIELD(script_name), {"class_Script__name__Object"}},
    {FIELD(scope_local_count_index), {"scopeinfo_idx_ncontextlocals"}},
    {FIELD(scope_locals_index), {"scopeinfo_idx_first_vars"}},
    {FIELD(bytecode_header_size), {"class_BytecodeArray__data__uintptr_t"}},
    {FIELD(stream_header_size), {"class_InstructionStream__instruction_start__uintptr_t"}},
    {FIELD(baseline_kind), {"CodeKindBaseline"}},
    {FIELD(kind_mask), {"CodeKindFieldMask"}},
    {FIELD(literals_index), {"DeoptimizationDataLiteralArrayIndex"}},
    {FIELD(inlinings_index), {"DeoptimizationDataInliningPositionsIndex"}},
    {FIELD(entry_frame), {"frametype_EntryFrame"}},
    {FIELD(construct_entry_frame), {"frametype_ConstructEntryFrame"}},
    {FIELD(regexp_frame), {"frametype_IrregexpFrame"}},
    {FIELD(wasm_frame), {"frametype_WasmFrame"}, .is_optional_type = true},
};

static bool read_constant(usp_v8_layout *layout, const constant *wanted,
                          usp_v8_constant_fn *find_constant, void *context) {
    uint32_t value = USP_V8_NO_TYPE;
    bool is_found = false;
    for (size_t i = 0; i < MAX_SPELLINGS && wanted->spellings[i] && !is_found; i++)
        is_found = find_constant(context, wanted->spellings[i], &value);
    memcpy((uint8_t *)layout + wanted->field, &value, sizeof value);
    return is_found || wanted->is_optional_type;
}

bool usp_v8_layout_init(usp_v8_layout *layout, uint32_t major, uint32_t minor,
                        usp_v8_constant_fn *find_constant, void *context) {
    *layout = (usp_v8_layout){0};
    for (size_t i = 0; i < USP_COUNT_OF(releases); i++)
        if (releases[i].major == major && releases[i].minor == minor)
            layout->release = &releases[i];
    uint32_t pointer_size = 0;
    if (!layout->release || !find_constant(context, "TaggedSize", &pointer_size) ||
        pointer_size != USP_V8_WORD)
        return false;
    for (size_t i = 0; i < USP_COUNT_OF(constants); i++)
        if (!read_constant(layout, &constants[i], find_constant, context))
            return false;
    return true;
}
