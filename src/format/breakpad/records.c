#include "format/breakpad/records.h"

/* The first field of STACK WIN. Types 1 and 2 describe the kernel's trap frames. */
enum {
    WIN_FPO = 0,
    WIN_STANDARD = 3,
    WIN_FRAME_DATA = 4,
};

/* Takes the next word only if it is `word`. */
static inline bool take_if(usp_bytes *line, const char *word) {
    size_t size = strlen(word);
    if (!usp_bytes_start_with(*line, word, size) || (line->size > size && line->data[size] > ' '))
        return false;
    usp_take_word(line);
    return true;
}

static usp_sym_kind take_stack_kind(usp_bytes *line) {
    if (take_if(line, "CFI"))
        return take_if(line, "INIT") ? USP_SYM_CFI_INIT : USP_SYM_CFI;
    return take_if(line, "WIN") ? USP_SYM_WIN : USP_SYM_OTHER;
}

usp_sym_kind usp_sym_take_kind(usp_bytes *line) {
    while (line->size && (line->data[0] == ' ' || line->data[0] == '\t'))
        *line = usp_bytes_clip(*line, 1, UINT64_MAX);
    if (line->size == 0 || line->data[0] < 'F' || line->data[0] > 'S')
        return USP_SYM_OTHER;
    if (take_if(line, "INLINE"))
        return USP_SYM_INLINE;
    if (take_if(line, "STACK"))
        return take_stack_kind(line);
    if (take_if(line, "FUNC"))
        return USP_SYM_FUNC;
    if (take_if(line, "PUBLIC"))
        return USP_SYM_PUBLIC;
    if (take_if(line, "INLINE_ORIGIN"))
        return USP_SYM_ORIGIN;
    if (take_if(line, "FILE"))
        return USP_SYM_FILE;
    if (take_if(line, "MODULE"))
        return USP_SYM_MODULE;
    return take_if(line, "INFO") && take_if(line, "CODE_ID") ? USP_SYM_CODE_ID : USP_SYM_OTHER;
}

bool usp_sym_take_hex(usp_bytes *fields, uint64_t *value) {
    return usp_parse_hex(usp_take_word(fields), value);
}

static bool take_hex32(usp_bytes *fields, uint32_t *value) {
    uint64_t wide = 0;
    bool is_number = usp_sym_take_hex(fields, &wide);
    *value = (uint32_t)wide;
    return is_number && wide <= UINT32_MAX;
}

bool usp_sym_take_decimal(usp_bytes *fields, uint32_t *value) {
    uint64_t wide = 0;
    bool is_number = usp_parse_decimal(usp_take_word(fields), &wide);
    *value = (uint32_t)wide;
    return is_number && wide <= UINT32_MAX;
}

bool usp_sym_take_range(usp_bytes *fields, uint64_t *start, uint64_t *end) {
    uint32_t size = 0;
    return usp_sym_take_hex(fields, start) && take_hex32(fields, &size) &&
           !__builtin_add_overflow(*start, size, end);
}

bool usp_sym_parse_function(usp_sym_kind kind, usp_bytes fields, usp_sym_function *function) {
    *function = (usp_sym_function){.is_folded = take_if(&fields, "m")};
    bool has_address = kind == USP_SYM_FUNC
                           ? usp_sym_take_range(&fields, &function->start, &function->end)
                           : usp_sym_take_hex(&fields, &function->start);
    if (!has_address || !take_hex32(&fields, &function->parameter_size))
        return false;
    function->name = fields;
    return true;
}

bool usp_sym_parse_line(usp_bytes fields, usp_sym_line *line) {
    return usp_sym_take_range(&fields, &line->start, &line->end) &&
           usp_sym_take_decimal(&fields, &line->line) && usp_sym_take_decimal(&fields, &line->file);
}

/* A file number is -1 where the compiler made the code up. */
static bool take_file(usp_bytes *fields, uint32_t *file) {
    *file = UINT32_MAX;
    return take_if(fields, "-1") || usp_sym_take_decimal(fields, file);
}

bool usp_sym_parse_inline(usp_bytes fields, usp_sym_inline *call) {
    /* Ranges come in pairs of words, so the number of words tells the layouts apart. */
    size_t words = 0;
    for (usp_bytes rest = fields; usp_take_word(&rest).size;)
        words++;
    *call = (usp_sym_inline){.has_call_file = words % 2 == 0};
    if (!usp_sym_take_decimal(&fields, &call->depth) ||
        !usp_sym_take_decimal(&fields, &call->call_line) ||
        (call->has_call_file && !take_file(&fields, &call->call_file)) ||
        !usp_sym_take_decimal(&fields, &call->origin))
        return false;
    call->ranges = fields;
    return true;
}

bool usp_sym_parse_win(usp_bytes fields, usp_x86_frame *frame) {
    uint32_t type = 0;
    uint32_t unused = 0;
    uint32_t has_program = 0;
    *frame = (usp_x86_frame){0};
    if (!take_hex32(&fields, &type) || !usp_sym_take_range(&fields, &frame->start, &frame->end) ||
        !take_hex32(&fields, &frame->prologue_size) || !take_hex32(&fields, &unused) ||
        !take_hex32(&fields, &frame->parameter_size) || !take_hex32(&fields, &frame->saved_size) ||
        !take_hex32(&fields, &frame->locals_size) || !take_hex32(&fields, &unused) ||
        !take_hex32(&fields, &has_program))
        return false;
    if (type != WIN_FPO && type != WIN_STANDARD && type != WIN_FRAME_DATA)
        return false;
    if (has_program) {
        frame->kind = USP_X86_FRAME_PROGRAM;
        frame->program = fields;
        return fields.size && memchr(fields.data, '=', fields.size);
    }
    uint32_t uses_ebp = 0;
    if (!take_hex32(&fields, &uses_ebp) || fields.size)
        return false;
    frame->kind = uses_ebp ? USP_X86_FRAME_SAVES_EBP : USP_X86_FRAME_KEEPS_EBP;
    if (type == WIN_STANDARD)
        frame->kind = USP_X86_FRAME_CHAINED;
    return true;
}
