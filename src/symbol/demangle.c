/* Tells a name's scheme by its prefix, and sets aside what linkers add to names of any scheme. */
#include "symbol/demangle.h"

#include "base/text.h"
#include "symbol/demangle_schemes.h"

enum {
    MAX_MANGLED_SIZE = 256 << 10,
    MAX_MSVC_OR_D_SIZE = 4096, /* MSVC replaces longer names with a hash */
};

static bool is_upper_case(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Mach-O and x86 PE add an underscore, and Apple's blocks two more. */
static usp_mangling scheme_of(const char *name) {
    size_t underscores = strspn(name, "_");
    const char *rest = name + underscores;
    if (underscores == 0)
        return rest[0] == '?' ? USP_MANGLING_MSVC : USP_MANGLING_NONE;
    if (rest[0] == 'Z' && underscores <= 4)
        return USP_MANGLING_ITANIUM;
    if (rest[0] == 'R' && underscores <= 2 && is_upper_case(rest[1]))
        return USP_MANGLING_RUST;
    if (rest[0] == 'D' && underscores <= 2 &&
        (is_digit(rest[1]) || rest[1] == 'T' || strcmp(rest, "Dmain") == 0))
        return USP_MANGLING_D;
    return USP_MANGLING_NONE;
}

/* `size` bytes of `text`, which holds no linker's suffix. NULL if they are not mangled. */
static const char *demangle_stem(const char *text, size_t size, bool with_parameters,
                                 usp_arena *arena) {
    usp_mangled_name name = {text, size, scheme_of(text), with_parameters};
    bool is_short_scheme = name.scheme == USP_MANGLING_MSVC || name.scheme == USP_MANGLING_D;
    if (name.scheme == USP_MANGLING_NONE ||
        size > (is_short_scheme ? MAX_MSVC_OR_D_SIZE : MAX_MANGLED_SIZE))
        return NULL;
    if (name.scheme == USP_MANGLING_ITANIUM) {
        const char *rust =
            usp_demangle_legacy_rust((usp_bytes){(const uint8_t *)text, size}, arena);
        if (rust)
            return rust;
    } else if (name.scheme != USP_MANGLING_MSVC) {
        name.text += text[1] == '_';
        name.size = strcspn(name.text, ".@"); /* as for legacy Rust, a suffix says nothing */
    }
    return name.scheme == USP_MANGLING_D ? usp_demangle_d(&name, arena)
                                         : usp_demangle_by_library(&name, arena);
}

/* What follows the @ of a calling convention: the size of the arguments. */
static bool is_argument_size(const char *suffix) {
    const char *digits = suffix + (suffix[1] == '@' ? 2 : 1);
    return digits[0] && digits[strspn(digits, "0123456789")] == '\0';
}

/* _f@8 (stdcall), @f@8 (fastcall) or f@@8 (vectorcall). */
static const char *undecorate(const char *name, const char *suffix, bool with_parameters,
                              usp_arena *arena) {
    const char *stem = name + (name[0] == '@');
    const char *demangled = demangle_stem(stem, (size_t)(suffix - stem), with_parameters, arena);
    if (demangled)
        return demangled;
    stem += name[0] == '_' && suffix[1] != '@';
    return stem < suffix ? usp_arena_copy(arena, stem, (size_t)(suffix - stem)) : NULL;
}

/* f@plt or f@@VERSION. A stub is not the function that it leads to, so "@plt" is always kept. */
static const char *demangle_before_suffix(const char *name, const char *suffix,
                                          bool with_parameters, usp_arena *arena) {
    size_t stem_size = (size_t)(suffix - name);
    const char *stem = demangle_stem(name, stem_size, with_parameters, arena);
    if (!with_parameters && !usp_ends_with(suffix, "@plt"))
        return stem ? stem : usp_arena_copy(arena, name, stem_size);
    size_t size = stem ? strlen(stem) + strlen(suffix) + 1 : 0;
    char *whole = stem ? usp_arena_alloc(arena, size, 1) : NULL;
    if (whole)
        usp_format(whole, size, "%s%s", stem, suffix);
    return whole;
}

/* The @ that ends a linker's symbol, or NULL. Readable names, as Go's, may hold one anywhere. */
static const char *find_suffix(const char *name) {
    const char *at = name[0] && name[0] != '?' ? strchr(name + 1, '@') : NULL;
    return at && !strpbrk(name, " /:(<[") ? at : NULL;
}

const char *usp_demangle(const char *name, bool with_parameters, usp_arena *arena) {
    const char *suffix = find_suffix(name);
    const char *readable = NULL;
    if (!suffix)
        readable = demangle_stem(name, strlen(name), with_parameters, arena);
    else if (is_argument_size(suffix))
        readable = undecorate(name, suffix, with_parameters, arena);
    else
        readable = demangle_before_suffix(name, suffix, with_parameters, arena);
    return readable ? readable : name;
}
