#include "format/pdb/names.h"

enum {
    LF_MODIFIER = 0x1001,
    LF_POINTER = 0x1002,
    LF_PROCEDURE = 0x1008,
    LF_MFUNCTION = 0x1009,
    LF_ARGLIST = 0x1201,
    LF_ARRAY = 0x1503,
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_ENUM = 0x1507,
    LF_INTERFACE = 0x1519,
    LF_FUNC_ID = 0x1601,
    LF_MFUNC_ID = 0x1602,
    LF_SUBSTR_LIST = 0x1604,
    LF_STRING_ID = 0x1605,
    LF_CLASS2 = 0x1608,
    LF_STRUCTURE2 = 0x1609,
    LF_UNION2 = 0x160a,
    LF_INTERFACE2 = 0x160b,
    LF_NUMERIC = 0x8000,

    FIRST_RECORD = 0x1000, /* lower numbers are built-in types */
    BUILT_IN_POINTER = 0x700,
    NULLPTR_TYPE = 0x103,

    MODIFIER_CONST = 1,
    MODIFIER_VOLATILE = 2,
    POINTER_VOLATILE = 1 << 9,
    POINTER_CONST = 1 << 10,
    POINTER_RESTRICT = 1 << 12,
    THIS_IS_LVALUE = 1 << 20,
    THIS_IS_RVALUE = 1 << 21,

    MAX_NAME_SIZE = 4096,
    MAX_DEPTH = 32,
    MAX_BYTES_READ = 1 << 20, /* of records, for one name */
};

typedef enum pointer_mode {
    MODE_POINTER,
    MODE_REFERENCE,
    MODE_DATA_MEMBER,
    MODE_METHOD,
    MODE_RVALUE_REFERENCE,
} pointer_mode;

/* Failure is sticky, and ends all further reading; so does a full buffer. */
typedef struct writer {
    const usp_pdb_namer *namer;
    bool has_failed, is_out_of_memory;
    usp_arena records; /* copies of those that straddle pages */
    size_t bytes_read;
    size_t size;
    char text[MAX_NAME_SIZE];
} writer;

static void start(writer *w, const usp_pdb_namer *namer) {
    w->namer = namer;
    w->has_failed = w->is_out_of_memory = false;
    w->records = (usp_arena){.allocator = namer->arena->allocator};
    w->bytes_read = w->size = 0;
}

static void put(writer *w, const char *text) {
    size_t size = strlen(text);
    w->has_failed |= size > sizeof w->text - w->size;
    if (!w->has_failed) {
        memcpy(w->text + w->size, text, size);
        w->size += size;
    }
}

/* Ends the writer, and sets `name` only on success. False when memory ran out. */
static bool finish(writer *w, const char **name) {
    usp_arena_deinit(&w->records);
    if (w->has_failed || w->size == 0)
        return !w->is_out_of_memory;
    const char *copy = usp_arena_copy(w->namer->arena, w->text, w->size);
    if (copy)
        *name = copy;
    return copy != NULL;
}

/* Returns the record's kind, or 0, and leaves `c` at its fields. */
static uint16_t open_record(writer *w, const usp_pdb_types *stream, uint32_t number,
                            usp_cursor *c) {
    usp_bytes bytes = {0};
    w->has_failed |= w->bytes_read > MAX_BYTES_READ;
    if (!w->has_failed) {
        usp_msf_stream record = usp_pdb_type_record(stream, number);
        w->bytes_read += record.size;
        w->is_out_of_memory = w->has_failed = !usp_msf_load(&record, &w->records, &bytes);
    }
    *c = usp_cursor_over("type record", bytes);
    return usp_cursor_u16(c);
}

static void put_string(writer *w, usp_cursor *c) {
    put(w, usp_cursor_string(c));
    w->has_failed |= c->failure != NULL;
}

static void skip_number(usp_cursor *c) {
    static const uint8_t sizes[] = {1, 2, 2, 4, 4, 4, 8, 10, 16, 8, 8};
    uint16_t leaf = usp_cursor_u16(c);
    if (leaf >= LF_NUMERIC + USP_COUNT_OF(sizes))
        usp_cursor_fail(c, "a number is of an unknown kind");
    else if (leaf >= LF_NUMERIC)
        usp_cursor_skip(c, sizes[leaf - LF_NUMERIC]);
}

/* A class, struct, union or enum. */
static void put_tag(writer *w, uint32_t type, bool with_keyword) {
    static const struct {
        uint16_t kind;
        uint8_t fixed_size, numbers; /* before the name */
        const char *keyword;
    } tags[] = {
        {LF_CLASS, 16, 1, "class "},       {LF_STRUCTURE, 16, 1, "struct "},
        {LF_INTERFACE, 16, 1, "struct "},  {LF_CLASS2, 16, 2, "class "},
        {LF_STRUCTURE2, 16, 2, "struct "}, {LF_UNION, 8, 1, "union "},
        {LF_ENUM, 12, 0, "enum "},         {LF_UNION2, 8, 2, "union "},
        {LF_INTERFACE2, 16, 2, "struct "},
    };
    usp_cursor c;
    uint16_t kind = open_record(w, w->namer->types, type, &c);
    for (size_t i = 0; i < USP_COUNT_OF(tags); i++) {
        if (tags[i].kind != kind)
            continue;
        usp_cursor_skip(&c, tags[i].fixed_size);
        for (unsigned n = 0; n < tags[i].numbers; n++)
            skip_number(&c);
        put(w, with_keyword ? tags[i].keyword : "");
        put_string(w, &c);
        return;
    }
    w->has_failed = true;
}

static void put_built_in(writer *w, uint32_t type) {
    static const struct {
        uint8_t number;
        const char *name;
    } names[] = {
        {0x03, "void"},
        {0x08, "long"}, /* HRESULT */
        {0x10, "signed char"},
        {0x11, "short"},
        {0x12, "long"},
        {0x13, "__int64"},
        {0x14, "__int128"},
        {0x20, "unsigned char"},
        {0x21, "unsigned short"},
        {0x22, "unsigned long"},
        {0x23, "unsigned __int64"},
        {0x24, "unsigned __int128"},
        {0x30, "bool"},
        {0x40, "float"},
        {0x41, "double"},
        {0x42, "long double"},
        {0x68, "signed char"},
        {0x69, "unsigned char"},
        {0x70, "char"},
        {0x71, "wchar_t"},
        {0x72, "short"},
        {0x73, "unsigned short"},
        {0x74, "int"},
        {0x75, "unsigned int"},
        {0x76, "__int64"},
        {0x77, "unsigned __int64"},
        {0x78, "__int128"},
        {0x79, "unsigned __int128"},
        {0x7a, "char16_t"},
        {0x7b, "char32_t"},
        {0x7c, "char8_t"},
    };
    if (type == 0 || type == NULLPTR_TYPE) {
        put(w, type ? "std::nullptr_t" : "...");
        return;
    }
    for (size_t i = 0; i < USP_COUNT_OF(names); i++) {
        if (names[i].number == (type & 0xff)) {
            put(w, names[i].name);
            put(w, type & BUILT_IN_POINTER ? " *" : "");
            return;
        }
    }
    w->has_failed = true;
}

/* Puts a word, after a blank unless it follows punctuation that takes none. */
static void put_word(writer *w, const char *word) {
    if (w->size && !strchr("*&( ", w->text[w->size - 1]))
        put(w, " ");
    put(w, word);
}

static void put_qualifiers(writer *w, bool is_const, bool is_volatile) {
    if (is_const)
        put_word(w, "const");
    if (is_volatile)
        put_word(w, "volatile");
}

typedef struct function_type {
    uint32_t result, this_pointer, parameters;
    uint8_t convention;
} function_type;

static bool read_function(writer *w, uint32_t type, function_type *function) {
    usp_cursor c;
    uint16_t kind = open_record(w, w->namer->types, type, &c);
    *function = (function_type){.result = usp_cursor_u32(&c)};
    if (kind == LF_MFUNCTION) {
        usp_cursor_skip(&c, 4); /* its class */
        function->this_pointer = usp_cursor_u32(&c);
    }
    function->convention = usp_cursor_u8(&c);
    usp_cursor_skip(&c, 3); /* flags, count */
    function->parameters = usp_cursor_u32(&c);
    return !c.failure && (kind == LF_PROCEDURE || kind == LF_MFUNCTION);
}

static const char *convention_name(uint8_t convention) {
    switch (convention) {
    case 0x02:
        return "__pascal";
    case 0x04:
        return "__fastcall";
    case 0x07:
        return "__stdcall";
    case 0x0b:
        return "__thiscall";
    case 0x16:
        return "__clrcall";
    case 0x18:
        return "__vectorcall";
    default:
        return "__cdecl";
    }
}

/* A method is const if what `this` points to is. The pointer itself has its & or &&. */
static void put_method_qualifiers(writer *w, uint32_t this_pointer) {
    usp_cursor c;
    if (open_record(w, w->namer->types, this_pointer, &c) != LF_POINTER)
        return;
    uint32_t object = usp_cursor_u32(&c);
    uint32_t attributes = usp_cursor_u32(&c);
    if (open_record(w, w->namer->types, object, &c) == LF_MODIFIER) {
        usp_cursor_skip(&c, 4);
        uint16_t modifiers = usp_cursor_u16(&c);
        put_qualifiers(w, modifiers & MODIFIER_CONST, modifiers & MODIFIER_VOLATILE);
    }
    if (attributes & (THIS_IS_LVALUE | THIS_IS_RVALUE))
        put_word(w, attributes & THIS_IS_LVALUE ? "&" : "&&");
}

static bool is_array(writer *w, uint32_t type) {
    usp_cursor c;
    return open_record(w, w->namer->types, type, &c) == LF_ARRAY;
}

/* C wraps a declarator in its type, so each type has a left and a right part: "int (*" ")[]". */
/* NOLINTBEGIN(misc-no-recursion): types nest; MAX_DEPTH bounds it */

static void put_left(writer *w, uint32_t type, unsigned depth);
static void put_right(writer *w, uint32_t type, unsigned depth);

static void put_pointer_left(writer *w, usp_cursor *c, unsigned depth) {
    uint32_t target = usp_cursor_u32(c);
    uint32_t attributes = usp_cursor_u32(c);
    pointer_mode mode = attributes >> 5 & 7;
    function_type function;
    put_left(w, target, depth + 1);
    if (read_function(w, target, &function)) {
        put_word(w, "(");
        put(w, convention_name(function.convention));
    } else if (is_array(w, target)) {
        put_word(w, "(");
    }
    if (mode == MODE_DATA_MEMBER || mode == MODE_METHOD) {
        put_word(w, "");
        put_tag(w, usp_cursor_u32(c), false);
        put(w, "::*");
    } else {
        put_word(w, mode == MODE_POINTER ? "*" : mode == MODE_REFERENCE ? "&" : "&&");
    }
    put_qualifiers(w, attributes & POINTER_CONST, attributes & POINTER_VOLATILE);
    if (attributes & POINTER_RESTRICT)
        put_word(w, "__restrict");
}

static void put_left(writer *w, uint32_t type, unsigned depth) {
    w->has_failed |= depth > MAX_DEPTH;
    if (w->has_failed)
        return;
    usp_cursor c;
    uint16_t kind = open_record(w, w->namer->types, type, &c);
    if (type < FIRST_RECORD) {
        put_built_in(w, type);
    } else if (kind == LF_POINTER) {
        put_pointer_left(w, &c, depth);
    } else if (kind == LF_MODIFIER) {
        put_left(w, usp_cursor_u32(&c), depth + 1);
        uint16_t modifiers = usp_cursor_u16(&c);
        put_qualifiers(w, modifiers & MODIFIER_CONST, modifiers & MODIFIER_VOLATILE);
    } else if (kind == LF_PROCEDURE || kind == LF_MFUNCTION || kind == LF_ARRAY) {
        put_left(w, usp_cursor_u32(&c), depth + 1); /* its result, or its element */
    } else {
        put_tag(w, type, true);
    }
}

static void put_parameters(writer *w, const function_type *function, unsigned depth) {
    usp_cursor c;
    w->has_failed |= open_record(w, w->namer->types, function->parameters, &c) != LF_ARGLIST;
    uint32_t count = usp_cursor_u32(&c);
    put(w, count ? "(" : "(void");
    for (uint32_t i = 0; i < count && !w->has_failed; i++) {
        uint32_t type = usp_cursor_u32(&c);
        w->has_failed |= c.failure != NULL;
        put(w, i ? ", " : "");
        put_left(w, type, depth + 1);
        put_right(w, type, depth + 1);
    }
    put(w, ")");
    put_method_qualifiers(w, function->this_pointer);
}

static void put_right(writer *w, uint32_t type, unsigned depth) {
    w->has_failed |= depth > MAX_DEPTH;
    usp_cursor c;
    uint16_t kind = open_record(w, w->namer->types, type, &c);
    uint32_t inner = usp_cursor_u32(&c);
    function_type function;
    if (kind == LF_POINTER)
        put(w, read_function(w, inner, &function) || is_array(w, inner) ? ")" : "");
    else if (kind == LF_ARRAY)
        put(w, "[]");
    else if (read_function(w, type, &function))
        put_parameters(w, &function, depth);
    else if (kind != LF_MODIFIER)
        return;
    put_right(w, inner, depth + 1);
}

/* NOLINTEND(misc-no-recursion) */

bool usp_pdb_add_parameters(const usp_pdb_namer *namer, uint32_t type, const char **name) {
    writer w;
    start(&w, namer);
    function_type function;
    if (read_function(&w, type, &function)) {
        put(&w, *name);
        put_parameters(&w, &function, 0);
    }
    return finish(&w, name);
}

/* A long string is a list of others, and then a rest of its own. */
static void put_string_id(writer *w, uint32_t id) {
    usp_cursor c;
    usp_cursor list;
    w->has_failed |= open_record(w, w->namer->ids, id, &c) != LF_STRING_ID;
    if (open_record(w, w->namer->ids, usp_cursor_u32(&c), &list) == LF_SUBSTR_LIST) {
        for (uint32_t count = usp_cursor_u32(&list); count > 0 && !w->has_failed; count--) {
            usp_cursor part;
            w->has_failed |=
                open_record(w, w->namer->ids, usp_cursor_u32(&list), &part) != LF_STRING_ID;
            usp_cursor_skip(&part, 4);
            put_string(w, &part);
        }
    }
    put_string(w, &c);
}

bool usp_pdb_name_of_id(const usp_pdb_namer *namer, uint32_t id, const char **name,
                        uint32_t *type) {
    /* The bare name may be the result, so this record outlives the writer. */
    usp_msf_stream record = usp_pdb_type_record(namer->ids, id);
    usp_bytes bytes;
    if (!usp_msf_load(&record, namer->arena, &bytes))
        return false;
    usp_cursor c = usp_cursor_over("id record", bytes);
    uint16_t kind = usp_cursor_u16(&c);
    uint32_t scope = usp_cursor_u32(&c);
    *type = usp_cursor_u32(&c);
    const char *bare_name = usp_cursor_string(&c);
    *name = NULL;
    if (!bare_name[0] || (kind != LF_FUNC_ID && kind != LF_MFUNC_ID))
        return true;
    *name = bare_name;
    if (scope == 0)
        return true;
    writer w;
    start(&w, namer);
    if (kind == LF_MFUNC_ID)
        put_tag(&w, scope, false);
    else
        put_string_id(&w, scope);
    put(&w, "::");
    put(&w, bare_name);
    return finish(&w, name);
}
