#include "stack/function_names.h"

#include "base/text.h"
#include "symbol/demangle.h"

void usp_function_names_init(usp_function_names *functions, const usp_allocator *allocator) {
    *functions = (usp_function_names){.spellings.allocator = allocator};
    usp_interner_init(&functions->names, allocator);
}

void usp_function_names_deinit(usp_function_names *functions) {
    usp_interner_deinit(&functions->names);
    usp_vector_deinit(functions->spellings.allocator, &functions->styles);
    usp_arena_deinit(&functions->spellings);
}

bool usp_function_names_add(usp_function_names *functions, const char *name, usp_name_style style,
                            uint32_t *function) {
    size_t known_count = functions->styles.count;
    if (!usp_vector_reserve(functions->spellings.allocator, &functions->styles, known_count + 1) ||
        !usp_interner_add_string(&functions->names, name, function))
        return false;
    if (*function == known_count)
        functions->styles.items[functions->styles.count++] = (uint8_t)style;
    return true;
}

/* Returns the whole name when memory runs out. */
static const char *first_part(usp_function_names *functions, const char *name, size_t length) {
    const char *part = name[length] ? usp_arena_copy(&functions->spellings, name, length) : NULL;
    return part ? part : name;
}

/* The length of a readable name up to the bracket that opens its parameters. Brackets that more of
 * the name follows, as in "f<void(int)>", hold no parameters. */
static size_t length_before_parameters(const char *name) {
    const char *last = strrchr(name, ')');
    if (!last || strpbrk(last, ":>'") || usp_ends_with(name, "operator()"))
        return strlen(name);
    size_t depth = 0;
    for (const char *at = last; at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0)
            return (size_t)(at - name);
    }
    return strlen(name);
}

static const char *spell_short(usp_function_names *functions, uint32_t function) {
    const char *name = usp_interner_get(&functions->names, function);
    usp_name_style style = functions->styles.items[function];
    if (style == USP_NAME_AS_SHOWN)
        return name;
    const char *readable = usp_demangle(name, false, &functions->spellings);
    return readable == name && style == USP_NAME_FROM_PDB
               ? first_part(functions, name, length_before_parameters(name))
               : readable;
}

const char *usp_function_full_name(usp_function_names *functions, uint32_t function) {
    const char *name = usp_interner_get(&functions->names, function);
    usp_arena_clear(&functions->spellings);
    return functions->styles.items[function] == USP_NAME_AS_SHOWN
               ? name
               : usp_demangle(name, true, &functions->spellings);
}

const char *usp_function_short_name(usp_function_names *functions, uint32_t function) {
    usp_arena_clear(&functions->spellings);
    return spell_short(functions, function);
}

const char *usp_function_signature(usp_function_names *functions, uint32_t function) {
    usp_arena_clear(&functions->spellings);
    const char *short_name = spell_short(functions, function);
    const char *name = usp_interner_get(&functions->names, function);
    /* A copy's suffix, such as ".cold", and a symbol's version follow an Itanium name. */
    if (usp_starts_with(name + strspn(name, "_"), "Z") && name[0] == '_')
        name = first_part(functions, name, strcspn(name, ".@"));
    const char *full = usp_demangle(name, true, &functions->spellings);
    /* A return type may come first. */
    size_t length = strlen(short_name);
    for (const char *at = full; length && (at = strstr(at, short_name)); at++)
        if (at[length] == '(')
            return at;
    return NULL;
}
