/* Demangles D's names, and spells them as GNU's c++filt and gdb do. Specification: the D ABI, "Name
 * Mangling". The grammar is recursive and its back references can multiply a name, so the depth,
 * the number of steps and the size of the result are all bounded. */
#include "base/cursor.h"
#include "base/text.h"
#include "symbol/demangle_schemes.h"

#include <inttypes.h>

enum {
    MAX_DEPTH = 128,
    MAX_STEPS = 1 << 18, /* codes that are read, and bytes that are printed even if then dropped */
    MAX_NUMBER_SIZE = 20,
    MAX_DISTANCE_SIZE = 4,
    MAX_TEXT_SIZE = 32 << 10,
};

typedef struct demangler {
    usp_cursor in; /* its failure is that of the whole name */
    size_t depth, steps;
    bool is_over_limit;   /* unlike a failure, this outlasts going back to try another reading */
    size_t parameters_at; /* where the parameters of the name's last part start, or else its end */
    size_t size;
    char text[MAX_TEXT_SIZE];
} demangler;

typedef struct spelling {
    const char *code, *text;
} spelling;

/* Each table ends with an empty row. */
static const spelling basic_types[] = {
    {"v", "void"},         {"g", "byte"},           {"h", "ubyte"},
    {"s", "short"},        {"t", "ushort"},         {"i", "int"},
    {"k", "uint"},         {"l", "long"},           {"m", "ulong"},
    {"zi", "cent"},        {"zk", "ucent"},         {"f", "float"},
    {"d", "double"},       {"e", "real"},           {"o", "ifloat"},
    {"p", "idouble"},      {"j", "ireal"},          {"q", "cfloat"},
    {"r", "cdouble"},      {"c", "creal"},          {"b", "bool"},
    {"a", "char"},         {"u", "wchar"},          {"w", "dchar"},
    {"n", "typeof(null)"}, {"Nn", "typeof(*null)"}, {0},
};
static const spelling type_wrappers[] = {
    {"x", "const("},  {"y", "immutable("}, {"O", "shared("},
    {"Ng", "inout("}, {"Nh", "__vector("}, {0},
};
static const spelling modifiers[] = {
    {"x", " const"}, {"y", " immutable"}, {"O", " shared"}, {"Ng", " inout"}, {0},
};
static const spelling conventions[] = {
    {"F", ""},
    {"U", "extern(C) "},
    {"W", "extern(Windows) "},
    {"V", "extern(Pascal) "},
    {"R", "extern(C++) "},
    {"Y", "extern(Objective-C) "},
    {0},
};
static const spelling function_attributes[] = {
    {"Na", "pure "},
    {"Nb", "nothrow "},
    {"Nc", "ref "},
    {"Nd", "@property "},
    {"Ne", "@trusted "},
    {"Nf", "@safe "},
    {"Ni", "@nogc "},
    {"Nj", "return "},
    {"Nl", "scope "},
    {"Nm", "@live "},
    {0},
};
static const spelling storage_classes[] = {
    {"M", "scope "}, {"Nk", "return "}, {"I", "in "}, {"J", "out "},
    {"K", "ref "},   {"L", "lazy "},    {0},
};
static const spelling special_members[] = {
    {"6__ctor", "this"},
    {"6__dtor", "~this"},
    {"10__postblitMFZ", "this(this)"},
    {0},
};
static const spelling special_floats[] = {{"NAN", "NaN"}, {"INF", "Inf"}, {"NINF", "-Inf"}, {0}};

static const char digits[] = "0123456789";
static const char convention_codes[] = "FUWVRY";

static void fail(demangler *d) {
    usp_cursor_fail(&d->in, "the name is not mangled as D's are");
}

static usp_bytes rest_of(usp_cursor in) {
    return (usp_bytes){in.data + in.pos, usp_cursor_remaining(&in)};
}

static bool is_next(usp_cursor in, const char *code) {
    return usp_bytes_start_with(rest_of(in), code, strlen(code));
}

static bool is_next_one_of(usp_cursor in, const char *letters) {
    uint8_t next = usp_cursor_u8(&in);
    return next != 0 && strchr(letters, next);
}

static bool take(demangler *d, const char *code) {
    bool is_there = is_next(d->in, code);
    if (is_there) {
        usp_cursor_skip(&d->in, strlen(code));
        d->steps++;
    }
    return is_there;
}

static void print_bytes(demangler *d, usp_bytes bytes) {
    if (bytes.size > MAX_TEXT_SIZE - d->size) {
        d->is_over_limit = true;
        fail(d);
    } else if (bytes.size) {
        memcpy(d->text + d->size, bytes.data, bytes.size);
        d->size += bytes.size;
        d->steps += bytes.size;
    }
}

static void print(demangler *d, const char *text) {
    print_bytes(d, usp_bytes_of_string(text));
}

/* False if no code of the table comes next. */
static bool print_one_of(demangler *d, const spelling *table) {
    while (table->code && !take(d, table->code))
        table++;
    if (table->code)
        print(d, table->text);
    return table->code != NULL;
}

static void print_all_of(demangler *d, const spelling *table) {
    while (print_one_of(d, table))
        continue;
}

static void print_run_of(demangler *d, const char *letters) {
    while (is_next_one_of(d->in, letters))
        print_bytes(d, usp_cursor_bytes(&d->in, 1));
}

static void reverse(char *text, size_t size) {
    for (size_t i = 0; i < size / 2; i++) {
        char first = text[i];
        text[i] = text[size - 1 - i];
        text[size - 1 - i] = first;
    }
}

/* Moves the text from `start` to `end` behind all that has been printed since. */
static void move_to_end(demangler *d, size_t start, size_t end) {
    reverse(d->text + start, end - start);
    reverse(d->text + end, d->size - end);
    reverse(d->text + start, d->size - start);
}

/* Every cycle of the grammar passes through here. After a true result, the caller lowers the depth
 * again when it is done. */
static bool go_deeper(demangler *d) {
    d->is_over_limit |= d->depth == MAX_DEPTH || ++d->steps > MAX_STEPS;
    if (d->is_over_limit)
        fail(d);
    d->depth += !d->in.failure;
    return !d->in.failure;
}

static uint64_t read_number(demangler *d) {
    size_t start = d->in.pos;
    while (d->in.pos - start < MAX_NUMBER_SIZE && is_next_one_of(d->in, digits))
        usp_cursor_skip(&d->in, 1);
    uint64_t number = 0;
    if (!usp_parse_decimal((usp_bytes){d->in.data + start, d->in.pos - start}, &number))
        fail(d);
    return number;
}

/* Reads a Q and a distance in base 26, whose last digit is in lower case. Returns its target. */
static usp_cursor read_back_reference(usp_cursor *in) {
    usp_cursor target = *in;
    uint64_t distance = 0;
    usp_cursor_skip(in, 1);
    uint8_t letter = usp_cursor_u8(in);
    for (size_t i = 1; i < MAX_DISTANCE_SIZE && letter >= 'A' && letter <= 'Z'; i++) {
        distance = distance * 26 + (letter - 'A');
        letter = usp_cursor_u8(in);
    }
    distance = distance * 26 + (uint8_t)(letter - 'a');
    bool is_sound = letter >= 'a' && letter <= 'z' && distance > 0 && distance <= target.pos;
    usp_cursor_seek(&target, is_sound ? target.pos - distance : UINT64_MAX);
    return target;
}

/* Where the next thing is spelled out: here, or at the target of a back reference. */
static usp_cursor resolved(usp_cursor in) {
    return is_next(in, "Q") ? read_back_reference(&in) : in;
}

/* Runs `print_it` on the next thing, wherever that is spelled out. */
static void print_resolved(demangler *d, void (*print_it)(demangler *d)) {
    if (!is_next(d->in, "Q")) {
        print_it(d);
        return;
    }
    usp_cursor after = d->in;
    d->in = read_back_reference(&after);
    print_it(d);
    if (!d->in.failure)
        d->in = after;
}

static bool starts_template(usp_cursor in) {
    return is_next(in, "__T") || is_next(in, "__U");
}

static bool starts_symbol_name(usp_cursor in) {
    return starts_template(in) || is_next_one_of(resolved(in), digits);
}

/* NOLINTBEGIN(misc-no-recursion): go_deeper bounds it */
static void print_type(demangler *d);
static void print_symbol_name(demangler *d);

static void print_parameters(demangler *d) {
    print(d, "(");
    for (size_t count = 0; !d->in.failure && !take(d, "Z"); count++) {
        if (take(d, "X")) {
            print(d, "...");
            break;
        }
        print(d, count ? ", " : "");
        if (take(d, "Y")) {
            print(d, "...");
            break;
        }
        print_all_of(d, storage_classes);
        print_type(d);
    }
    print(d, ")");
}

/* The attributes are mangled first and the result last, but they are printed the other way. */
static void print_function_type(demangler *d) {
    if (!print_one_of(d, conventions))
        fail(d);
    size_t start = d->size;
    print(d, " ");
    print_all_of(d, function_attributes);
    size_t attributes_end = d->size;
    print_parameters(d);
    move_to_end(d, start, attributes_end);
    size_t parameters_end = d->size;
    print_type(d);
    move_to_end(d, start, parameters_end);
}

static void print_only_parameters(demangler *d) {
    size_t start = d->size;
    if (!print_one_of(d, conventions))
        fail(d);
    print_all_of(d, function_attributes);
    d->size = start;
    print_parameters(d);
}

/* A function within a name has its parameters, but no result. The same letters can also start what
 * follows the name, so they are left unread unless they make sense as parameters. */
static void print_signature_if_any(demangler *d, bool with_modifiers) {
    if (!is_next(d->in, "M") && !is_next_one_of(d->in, convention_codes))
        return;
    usp_cursor before = d->in;
    size_t start = d->size;
    if (take(d, "M"))
        print_all_of(d, modifiers);
    if (!with_modifiers)
        d->size = start;
    size_t modifiers_end = d->size;
    print_only_parameters(d);
    move_to_end(d, start, modifiers_end);
    if (usp_cursor_remaining(&d->in) == 0 && !d->is_over_limit) {
        d->in = before;
        d->size = start;
    }
}

static void print_qualified_name(demangler *d, bool with_modifiers) {
    size_t count = 0;
    do {
        if (take(d, "0")) /* a scope that has no name */
            continue;
        print(d, count++ ? "." : "");
        print_symbol_name(d);
        size_t name_end = d->size;
        print_signature_if_any(d, with_modifiers);
        d->parameters_at = name_end;
    } while (starts_symbol_name(d->in));
}

/* What follows "_D". The type at its end is a variable's or a function's result, and is not shown.
 * A method's whole type can be a back reference, which then has its parameters. */
static void print_mangled_name(demangler *d) {
    print_qualified_name(d, true);
    size_t parameters_at = d->parameters_at;
    size_t start = d->size;
    if (take(d, "M")) {
        print_all_of(d, modifiers);
        size_t modifiers_end = d->size;
        print_resolved(d, print_only_parameters);
        move_to_end(d, start, modifiers_end);
    } else if (!take(d, "Z")) {
        print_type(d);
        d->size = start;
    }
    d->parameters_at = parameters_at;
}

static void print_array_type(demangler *d, bool has_keys) {
    size_t start = d->size;
    print(d, "[");
    if (has_keys)
        print_type(d);
    else
        print_run_of(d, digits);
    print(d, "]");
    size_t brackets_end = d->size;
    print_type(d);
    move_to_end(d, start, brackets_end);
}

static void print_delegate_type(demangler *d) {
    size_t start = d->size;
    print(d, "delegate");
    print_all_of(d, modifiers);
    size_t modifiers_end = d->size;
    print_resolved(d, print_function_type);
    move_to_end(d, start, modifiers_end);
}

static void print_tuple_type(demangler *d) {
    print(d, "Tuple!(");
    for (uint64_t left = read_number(d); left > 0 && !d->in.failure; left--) {
        print_type(d);
        print(d, left > 1 ? ", " : "");
    }
    print(d, ")");
}

static void print_type(demangler *d) {
    if (!go_deeper(d))
        return;
    if (is_next(d->in, "Q")) {
        print_resolved(d, print_type);
    } else if (print_one_of(d, type_wrappers)) {
        print_type(d);
        print(d, ")");
    } else if (is_next_one_of(d->in, "AGH")) {
        print_array_type(d, usp_cursor_u8(&d->in) == 'H');
    } else if (take(d, "P")) {
        bool is_function = is_next_one_of(d->in, convention_codes);
        print_type(d);
        print(d, is_function ? "" : "*");
    } else if (is_next_one_of(d->in, convention_codes)) {
        print_function_type(d);
        print(d, "function");
    } else if (take(d, "D")) {
        print_delegate_type(d);
    } else if (take(d, "B")) {
        print_tuple_type(d);
    } else if (is_next_one_of(d->in, "CSETI")) {
        usp_cursor_skip(&d->in, 1);
        print_qualified_name(d, false);
    } else if (!print_one_of(d, basic_types)) {
        fail(d);
    }
    d->depth--;
}

static void print_character(demangler *d, uint8_t type, uint64_t code) {
    char text[sizeof "'\\U0123456789abcdef'"];
    if (type == 'a' && code >= ' ' && code <= '~')
        usp_format(text, sizeof text, "'%c'", (char)code);
    else if (type == 'a')
        usp_format(text, sizeof text, "'\\x%02" PRIx64 "'", code);
    else if (type == 'u')
        usp_format(text, sizeof text, "'\\u%04" PRIx64 "'", code);
    else
        usp_format(text, sizeof text, "'\\U%08" PRIx64 "'", code);
    print(d, text);
}

/* `type` is the code of a basic type, or anything else for a plain number. */
static void print_integer(demangler *d, uint8_t type) {
    if (!is_next_one_of(d->in, digits)) {
        fail(d);
    } else if (type == 'a' || type == 'u' || type == 'w') {
        print_character(d, type, read_number(d));
    } else if (type == 'b') {
        print(d, read_number(d) ? "true" : "false");
    } else {
        print_run_of(d, digits);
        print(d, type == 'h' || type == 't' || type == 'k' || type == 'm' ? "u" : "");
        print(d, type == 'l' || type == 'm' ? "L" : "");
    }
}

static void print_float(demangler *d) {
    if (print_one_of(d, special_floats))
        return;
    print(d, take(d, "N") ? "-0x" : "0x");
    print_bytes(d, usp_cursor_bytes(&d->in, 1));
    print(d, ".");
    print_run_of(d, "0123456789ABCDEF");
    if (!take(d, "P"))
        fail(d);
    print(d, take(d, "N") ? "p-" : "p");
    print_run_of(d, digits);
}

/* A string is mangled as its kind, its size, an underscore, and two digits for each byte. */
static void print_string(demangler *d) {
    static const char controls[] = "\t\n\r\f\v";
    static const char *const escapes[] = {"\\t", "\\n", "\\r", "\\f", "\\v"};
    usp_bytes kind = usp_cursor_bytes(&d->in, 1);
    uint64_t size = read_number(d);
    if (!take(d, "_"))
        fail(d);
    print(d, "\"");
    for (; size > 0 && !d->in.failure; size--) {
        usp_bytes hex = usp_cursor_bytes(&d->in, 2);
        uint64_t code = 0;
        if (!usp_parse_hex(hex, &code))
            fail(d);
        const char *control = code ? strchr(controls, (int)code) : NULL;
        if (control) {
            print(d, escapes[control - controls]);
        } else if (code >= ' ' && code <= '~') {
            print_bytes(d, (usp_bytes){&(uint8_t){(uint8_t)code}, 1});
        } else {
            print(d, "\\x");
            print_bytes(d, hex);
        }
    }
    print(d, "\"");
    if (!usp_bytes_start_with(kind, "a", 1))
        print_bytes(d, kind);
}

static void print_value(demangler *d, uint8_t type);

static void print_values(demangler *d, const char *opening, bool has_keys, const char *closing) {
    print(d, opening);
    for (uint64_t left = read_number(d); left > 0 && !d->in.failure; left--) {
        print_value(d, 0);
        if (has_keys) {
            print(d, ":");
            print_value(d, 0);
        }
        print(d, left > 1 ? ", " : "");
    }
    print(d, closing);
}

static void print_value(demangler *d, uint8_t type) {
    if (!go_deeper(d))
        return;
    if (take(d, "n")) {
        print(d, "null");
    } else if (take(d, "e")) {
        print_float(d);
    } else if (take(d, "c")) {
        print_float(d);
        print(d, take(d, "c") ? "+" : "");
        print_float(d);
        print(d, "i");
    } else if (is_next_one_of(d->in, "awd")) {
        print_string(d);
    } else if (take(d, "A")) {
        print_values(d, "[", type == 'H', "]");
    } else if (take(d, "S")) {
        print_values(d, "(", false, ")");
    } else if (take(d, "f_D")) {
        print_mangled_name(d);
    } else {
        print(d, take(d, "N") ? "-" : "");
        take(d, "i");
        print_integer(d, type);
    }
    d->depth--;
}

/* A value's type decides how it is printed, but is itself shown only for a struct. */
static void print_value_argument(demangler *d) {
    usp_cursor type = resolved(d->in);
    size_t start = d->size;
    print_type(d);
    if (!is_next(d->in, "S"))
        d->size = start;
    print_value(d, usp_cursor_u8(&type));
}

static void print_template_instance(demangler *d) {
    usp_cursor_skip(&d->in, strlen("__T"));
    print_symbol_name(d);
    print(d, "!(");
    for (size_t count = 0; !d->in.failure && !take(d, "Z"); count++) {
        print(d, count ? ", " : "");
        take(d, "H"); /* it marks an argument that matched a specialisation */
        if (take(d, "T"))
            print_type(d);
        else if (take(d, "V"))
            print_value_argument(d);
        else if (take(d, "S_D"))
            print_mangled_name(d);
        else if (take(d, "S"))
            print_qualified_name(d, false);
        else if (take(d, "X")) /* a name that another language has mangled */
            print_bytes(d, usp_cursor_bytes(&d->in, read_number(d)));
        else
            fail(d);
    }
    print(d, ")");
}

/* Compilers tell local names apart by a scope of "__S" and a number, which is not shown. */
static bool is_numbered_scope(usp_bytes identifier) {
    uint64_t number = 0;
    return usp_take_prefix(&identifier, "__S") && usp_parse_decimal(identifier, &number);
}

static void print_identifier(demangler *d) {
    if (print_one_of(d, special_members))
        return;
    uint64_t size = read_number(d);
    if (starts_template(d->in)) { /* compilers before 2017 give its size */
        print_template_instance(d);
        return;
    }
    usp_bytes identifier = usp_cursor_bytes(&d->in, size);
    if (is_numbered_scope(identifier) && starts_symbol_name(d->in))
        print_symbol_name(d);
    else
        print_bytes(d, identifier);
}

static void print_referenced_identifier(demangler *d) {
    if (!print_one_of(d, special_members))
        print_bytes(d, usp_cursor_bytes(&d->in, read_number(d)));
}

static void print_symbol_name(demangler *d) {
    if (!go_deeper(d))
        return;
    if (starts_template(d->in))
        print_template_instance(d);
    else if (is_next(d->in, "Q"))
        print_resolved(d, print_referenced_identifier);
    else
        print_identifier(d);
    d->depth--;
}
/* NOLINTEND(misc-no-recursion) */

const char *usp_demangle_d(const usp_mangled_name *name, usp_arena *arena) {
    demangler d;
    memset(&d, 0, offsetof(demangler, text));
    d.in = usp_cursor_over("D name", (usp_bytes){(const uint8_t *)name->text, name->size});
    if (take(&d, "_Dmain")) {
        print(&d, "D main");
        d.parameters_at = d.size;
    } else if (take(&d, "_DTi") || take(&d, "_DThn")) { /* as GDC and LDC spell a thunk */
        read_number(&d);
        if (take(&d, "_D") || take(&d, "_"))
            print(&d, "non-virtual thunk to ");
        else
            fail(&d);
        print_mangled_name(&d);
    } else if (take(&d, "_D")) {
        print_mangled_name(&d);
    }
    size_t size = name->with_parameters ? d.size : d.parameters_at;
    bool is_sound = !d.in.failure && usp_cursor_remaining(&d.in) == 0 && size > 0;
    return is_sound ? usp_arena_copy(arena, d.text, size) : NULL;
}
