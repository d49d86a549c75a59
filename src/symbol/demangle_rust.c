/* Rust's legacy scheme: a C++ nested name whose last part is a hash, with $...$ escapes for what
 * C++ identifiers cannot hold. The result is never longer than twice the name. */
#include "base/text.h"
#include "symbol/demangle_schemes.h"

enum {
    HASH_DIGITS = 16,
    MAX_CODE_POINT = 0x10ffff,
};

static const char hash_start[] = "17h";

static usp_bytes after(usp_bytes text, size_t count) {
    return usp_bytes_clip(text, count, UINT64_MAX);
}

/* Takes a length and the identifier that follows it. */
static bool take_part(usp_bytes *rest, usp_bytes *part) {
    size_t digits = 0;
    while (digits < rest->size && rest->data[digits] >= '0' && rest->data[digits] <= '9')
        digits++;
    uint64_t size = 0;
    if (!usp_parse_decimal(usp_bytes_clip(*rest, 0, digits), &size) ||
        !usp_bytes_slice(*rest, digits, size, part))
        return false;
    *rest = after(*rest, digits + part->size);
    return true;
}

/* The hash and the end of the name, before any suffix such as ".llvm.123". */
static bool is_at_hash(usp_bytes rest) {
    size_t end = strlen(hash_start) + HASH_DIGITS;
    uint64_t hash = 0;
    return rest.size > end && rest.data[end] == 'E' &&
           (rest.size == end + 1 || rest.data[end + 1] == '.') &&
           usp_bytes_start_with(rest, hash_start, strlen(hash_start)) &&
           usp_parse_hex(usp_bytes_clip(rest, strlen(hash_start), HASH_DIGITS), &hash);
}

/* The character that a code between two dollar signs stands for; 0 if there is none. */
static uint32_t escaped_character(usp_bytes code) {
    static const struct {
        const char *code;
        uint8_t character;
    } named[] = {{"SP", '@'}, {"BP", '*'}, {"RF", '&'}, {"LT", '<'},
                 {"GT", '>'}, {"LP", '('}, {"RP", ')'}, {"C", ','}};
    for (size_t i = 0; i < USP_COUNT_OF(named); i++)
        if (usp_text_is(code, named[i].code))
            return named[i].character;
    uint64_t value = 0;
    bool is_number = usp_bytes_start_with(code, "u", 1) && usp_parse_hex(after(code, 1), &value);
    return is_number && value >= ' ' && value <= MAX_CODE_POINT ? (uint32_t)value : 0;
}

static char *put_part(char *out, usp_bytes part) {
    if (usp_bytes_start_with(part, "_$", 2))
        part = after(part, 1);
    while (part.size) {
        const uint8_t *close =
            part.data[0] == '$' ? memchr(part.data + 1, '$', part.size - 1) : NULL;
        size_t code_size = close ? (size_t)(close - part.data) - 1 : 0;
        uint32_t character = close ? escaped_character(usp_bytes_clip(part, 1, code_size)) : 0;
        if (character) {
            out += usp_utf8_encode(character, out);
            part = after(part, code_size + 2);
        } else if (usp_bytes_start_with(part, "..", 2)) {
            *out++ = ':';
            *out++ = ':';
            part = after(part, 2);
        } else {
            *out++ = (char)part.data[0];
            part = after(part, 1);
        }
    }
    return out;
}

const char *usp_demangle_legacy_rust(usp_bytes name, usp_arena *arena) {
    if (usp_bytes_start_with(name, "__", 2))
        name = after(name, 1);
    if (!usp_bytes_start_with(name, "_ZN", 3))
        return NULL;
    usp_bytes rest = after(name, 3);
    usp_bytes part;
    size_t count = 0;
    for (; !is_at_hash(rest); count++)
        if (!take_part(&rest, &part))
            return NULL;

    char *text = count ? usp_arena_alloc(arena, name.size, 2) : NULL;
    if (!text)
        return NULL;
    char *out = text;
    rest = after(name, 3);
    for (size_t i = 0; i < count && take_part(&rest, &part); i++) {
        if (i > 0)
            out = put_part(out, usp_bytes_of_string("::"));
        out = put_part(out, part);
    }
    *out = '\0';
    return text;
}
