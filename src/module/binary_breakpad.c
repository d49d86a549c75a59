/* Breakpad symbol files. Opening one reads its first lines only. Its addresses are offsets. */
#include "module/binary_breakpad.h"

#include "machine/arch.h"

/* Some writers put more after this many digits of an id, which is ignored. */
enum { DEBUG_ID_DIGITS = 40, CODE_ID_DIGITS = 16 };

typedef struct details {
    usp_os os;
    usp_bytes module_name;
    usp_lazy index;
} details;

/* Skips a byte-order mark and blank lines. */
static usp_bytes from_first_record(usp_bytes file) {
    file = usp_without_byte_order_mark(file);
    size_t at = 0;
    while (at < file.size && file.data[at] && strchr(" \t\r\n", file.data[at]))
        at++;
    return usp_bytes_clip(file, at, UINT64_MAX);
}

/* In either byte order, with or without a mark. */
static bool is_utf16(usp_bytes file) {
    static const char keyword[] = "M\0O\0D\0U\0L\0E";
    for (size_t at = 0; at <= 3; at++)
        if (usp_bytes_start_with(usp_bytes_clip(file, at, UINT64_MAX), keyword, sizeof keyword))
            return true;
    return false;
}

static bool recognise(usp_bytes file) {
    usp_bytes start = usp_bytes_clip(from_first_record(file), 0, sizeof "MODULE");
    return usp_sym_take_kind(&start) == USP_SYM_MODULE || is_utf16(file);
}

static usp_os os_from_name(usp_bytes name) {
    switch (name.size ? name.data[0] | 0x20 : 0) {
    case 'l':
        return USP_OS_LINUX;
    case 'm':
    case 'i':
        return USP_OS_MACOS;
    case 'w':
        return USP_OS_WINDOWS;
    default:
        return USP_OS_UNKNOWN;
    }
}

static usp_cpu cpu_from_name(usp_bytes name) {
    char text[16] = "";
    if (name.size && name.size < sizeof text)
        memcpy(text, name.data, name.size);
    return usp_cpu_from_name(text);
}

/* Some dumps know a Windows module only by its code id. On other systems the debug id is made from
 * the code id, so the debug id is enough. */
static void read_windows_code_id(usp_bytes text, usp_identity *identity) {
    for (usp_bytes line; usp_take_line(&text, &line);) {
        usp_sym_kind kind = usp_sym_take_kind(&line);
        if (kind == USP_SYM_OTHER)
            continue;
        if (kind == USP_SYM_CODE_ID)
            usp_identity_parse_code_id(identity, USP_OS_WINDOWS,
                                       usp_bytes_clip(usp_take_word(&line), 0, CODE_ID_DIGITS));
        return;
    }
}

static usp_status open_file(usp_binary *binary, const usp_image_choice *choice, usp_error *err) {
    (void)choice;
    if (is_utf16(binary->bytes))
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "is a Breakpad symbol file in UTF-16; convert it to UTF-8");
    details *self = binary->details = usp_alloc(binary->allocator, 1, sizeof *self);
    if (!self)
        return usp_fail_memory(err);

    usp_bytes text = from_first_record(binary->bytes);
    usp_bytes line = {0};
    usp_take_line(&text, &line);
    if (line.size && memchr(line.data, '\r', line.size))
        return usp_fail(
            err, USP_E_UNSUPPORTED,
            "is a Breakpad symbol file whose lines end in CR alone; convert them to LF");
    usp_sym_take_kind(&line);
    self->os = os_from_name(usp_take_word(&line));
    binary->cpu = cpu_from_name(usp_take_word(&line));
    if (!usp_identity_parse_debug_id(&binary->identity,
                                     usp_bytes_clip(usp_take_word(&line), 0, DEBUG_ID_DIGITS)))
        return usp_fail(err, USP_E_MALFORMED, "its MODULE record has no valid debug id");
    self->module_name = line;
    if (self->os == USP_OS_WINDOWS)
        read_windows_code_id(text, &binary->identity);
    const usp_arch *arch = usp_arch_of(binary->cpu);
    binary->word_size = arch ? arch->word_size : sizeof(uint64_t);
    binary->roles = 1U << USP_ROLE_BREAKPAD;
    return USP_OK;
}

static void destroy_index(const usp_allocator *allocator, usp_sym_index *index) {
    if (index)
        usp_sym_index_deinit(index, allocator);
    usp_free(allocator, index);
}

static void close_file(usp_binary *binary) {
    details *self = binary->details;
    if (self)
        destroy_index(binary->allocator, usp_lazy_peek(&self->index));
}

const usp_sym_index *usp_binary_breakpad_index(const usp_binary *binary) {
    details *self = binary->details;
    usp_sym_index *index = usp_lazy_peek(&self->index);
    if (index)
        return index;
    usp_sym_index *built = usp_alloc(binary->allocator, 1, sizeof *built);
    if (built && usp_sym_index_init(built, binary->bytes, binary->allocator))
        index = usp_lazy_publish(&self->index, built);
    if (index != built)
        destroy_index(binary->allocator, built);
    usp_mapped_file_drop_pages(binary->file, binary->bytes); /* little of it is read again */
    return index;
}

usp_os usp_binary_breakpad_os(const usp_binary *binary) {
    return ((const details *)binary->details)->os;
}

usp_bytes usp_binary_breakpad_module_name(const usp_binary *binary) {
    return ((const details *)binary->details)->module_name;
}

const usp_binary_format usp_format_breakpad = {
    .name = "Breakpad", .recognise = recognise, .open = open_file, .close = close_file};
