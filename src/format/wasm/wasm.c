#include "format/wasm/wasm.h"

#include "base/sorted.h"
#include "format/wasm/code.h"

enum {
    CORE_VERSION = 1,
    COMPONENT_LAYER = 1,
    LIMITS_HAVE_MAXIMUM = 1 << 0,
    LIMITS_ARE_SHARED = 1 << 1,
    LIMITS_ARE_64_BIT = 1 << 2,
    LIMITS_HAVE_PAGE_SIZE = 1 << 3,
    DATA_IS_PASSIVE = 1,
    DATA_NAMES_MEMORY = 2,
    FUNCTION_NAMES = 1,
    GLOBAL_NAMES = 7,
    FIRST_GC_TYPE = 0x4e,
};

/* Each reads one item of a section's vector. False when memory runs out. */
typedef bool item_reader(usp_wasm *wasm, usp_cursor *c, uint32_t number);

bool usp_wasm_recognise(usp_bytes bytes) {
    return usp_bytes_start_with(bytes, "\0asm", 4);
}

usp_cursor usp_wasm_cursor(const usp_wasm *wasm, usp_bytes part) {
    size_t start = part.data ? (size_t)(part.data - wasm->bytes.data) : 0;
    return usp_cursor_at("WebAssembly", (usp_bytes){wasm->bytes.data, start + part.size}, start);
}

static uint32_t take_value_types(usp_cursor *c, bool *is_all_i32) {
    uint32_t count = usp_wasm_take_count(c);
    for (uint32_t i = 0; i < count; i++)
        *is_all_i32 &= usp_wasm_take_value_type(c) == USP_WASM_I32;
    return count;
}

static bool read_type(usp_wasm *wasm, usp_cursor *c, uint32_t number) {
    (void)number;
    uint8_t form = usp_cursor_u8(c);
    if (form >= FIRST_GC_TYPE && form < USP_WASM_FUNCTION_TYPE) {
        wasm->rare_feature = "GC";
        usp_cursor_skip(c, usp_cursor_remaining(c));
        return true;
    }
    if (form != USP_WASM_FUNCTION_TYPE)
        usp_cursor_fail(c, "a type is of no known form");
    usp_wasm_type type = {.is_all_i32 = true};
    type.parameter_count = take_value_types(c, &type.is_all_i32);
    type.result_count = take_value_types(c, &type.is_all_i32);
    return usp_vector_push(wasm->allocator, &wasm->types, type);
}

static usp_wasm_memory take_limits(usp_wasm *wasm, usp_cursor *c) {
    uint8_t flags = usp_cursor_u8(c);
    usp_wasm_memory limits = {.has_maximum = flags & LIMITS_HAVE_MAXIMUM};
    limits.pages = usp_cursor_uleb128(c);
    if (limits.has_maximum)
        usp_cursor_uleb128(c);
    if (flags & LIMITS_HAVE_PAGE_SIZE) {
        usp_cursor_uleb128(c);
        wasm->rare_feature = "custom page sizes";
    }
    if (flags & LIMITS_ARE_64_BIT)
        wasm->rare_feature = "memory64";
    if (flags & LIMITS_ARE_SHARED)
        wasm->rare_feature = "threads";
    return limits;
}

static bool read_memory(usp_wasm *wasm, usp_cursor *c, uint32_t number) {
    usp_wasm_memory memory = take_limits(wasm, c);
    memory.is_imported = number == USP_WASM_NONE;
    if (wasm->memory_count++ == 0)
        wasm->memory = memory;
    return true;
}

static bool read_function(usp_wasm *wasm, usp_cursor *c, uint32_t number) {
    (void)number;
    return usp_vector_push(wasm->allocator, &wasm->functions,
                           (usp_wasm_function){.type = usp_wasm_take_u32(c)});
}

static usp_wasm_global take_global_type(usp_cursor *c) {
    usp_wasm_global global = {.type = usp_wasm_take_value_type(c)};
    global.is_mutable = usp_cursor_u8(c) & 1;
    return global;
}

static bool read_import(usp_wasm *wasm, usp_cursor *c, uint32_t number) {
    usp_wasm_take_name(c);
    usp_bytes name = usp_wasm_take_name(c);
    switch (usp_cursor_u8(c)) {
    case USP_WASM_FUNCTION:
        if (!read_function(wasm, c, number))
            return false;
        wasm->functions.items[wasm->functions.count - 1].name = name;
        wasm->imported_functions++;
        return true;
    case USP_WASM_TABLE:
        usp_wasm_take_value_type(c);
        take_limits(wasm, c);
        return true;
    case USP_WASM_MEMORY:
        return read_memory(wasm, c, USP_WASM_NONE);
    case USP_WASM_GLOBAL: {
        usp_wasm_global global = take_global_type(c);
        global.name = name;
        return usp_vector_push(wasm->allocator, &wasm->globals, global);
    }
    case USP_WASM_TAG:
        usp_cursor_u8(c);
        usp_wasm_take_u32(c);
        return true;
    default:
        usp_cursor_fail(c, "an import is of no known kind");
        return true;
    }
}

/* Passes over a constant expression, and returns whether it is a lone i32.const. `value` receives
 * its last constant, which in other expressions is what is added to a base. */
static bool take_expression(usp_wasm *wasm, usp_cursor *c, uint32_t *value) {
    size_t count = 0;
    bool has_constant = false;
    *value = 0;
    for (usp_wasm_instruction i; usp_wasm_decode(c, &i) && i.opcode != USP_WASM_END; count++) {
        if (i.opcode == USP_WASM_GC_PREFIX)
            wasm->rare_feature = "GC";
        if (i.opcode == USP_WASM_I32_CONST) {
            *value = (uint32_t)i.operand;
            has_constant = true;
        }
    }
    return has_constant && count == 1;
}

static bool read_global(usp_wasm *wasm, usp_cursor *c, uint32_t number) {
    (void)number;
    usp_wasm_global global = take_global_type(c);
    size_t start = c->pos;
    global.is_constant = take_expression(wasm, c, &global.value);
    global.initialiser = (usp_bytes){c->data + start, c->pos - start};
    return usp_vector_push(wasm->allocator, &wasm->globals, global);
}

/* NULL if there is no such item. An imported function keeps the name that the host knows. */
static usp_bytes *name_of(usp_wasm *wasm, uint8_t kind, uint32_t index) {
    if (kind == USP_WASM_FUNCTION && index >= wasm->imported_functions &&
        index < wasm->functions.count)
        return &wasm->functions.items[index].name;
    if (kind == USP_WASM_GLOBAL && index < wasm->globals.count)
        return &wasm->globals.items[index].name;
    return NULL;
}

static bool read_export(usp_wasm *wasm, usp_cursor *c, uint32_t number) {
    (void)number;
    usp_wasm_export export = {.name = usp_wasm_take_name(c)};
    export.kind = usp_cursor_u8(c);
    export.index = usp_wasm_take_u32(c);
    if (c->failure)
        return true;
    usp_bytes *name = name_of(wasm, export.kind, export.index);
    if (name && name->size == 0)
        *name = export.name;
    return usp_vector_push(wasm->allocator, &wasm->exports, export);
}

static bool read_body(usp_wasm *wasm, usp_cursor *c, uint32_t number) {
    usp_bytes body = usp_wasm_take_name(c);
    size_t index = (size_t)wasm->imported_functions + number;
    if (index >= wasm->functions.count || body.size == 0)
        usp_cursor_fail(c, "a function's body is empty or was not declared");
    if (!c->failure) {
        wasm->functions.items[index].body = body;
        wasm->functions.items[index].address = (uint64_t)(body.data - wasm->code.data);
    }
    return true;
}

static bool read_data(usp_wasm *wasm, usp_cursor *c, uint32_t number) {
    (void)number;
    uint32_t form = usp_wasm_take_u32(c);
    uint32_t memory = form == DATA_NAMES_MEMORY ? usp_wasm_take_u32(c) : 0;
    usp_wasm_data data = {0};
    if (form != DATA_IS_PASSIVE)
        take_expression(wasm, c, &data.address);
    data.bytes = usp_wasm_take_name(c);
    return form == DATA_IS_PASSIVE || memory != 0 || data.bytes.size == 0 ||
           usp_vector_push(wasm->allocator, &wasm->data, data);
}

static void note_damage(usp_wasm *wasm, const usp_cursor *c) {
    if (wasm->damage.status == USP_OK)
        usp_cursor_check(c, &wasm->damage);
}

static bool read_section(usp_wasm *wasm, const usp_wasm_section *section) {
    static item_reader *const readers[USP_WASM_SECTION_ID_COUNT] = {
        [USP_WASM_TYPES] = read_type,         [USP_WASM_IMPORTS] = read_import,
        [USP_WASM_FUNCTIONS] = read_function, [USP_WASM_MEMORIES] = read_memory,
        [USP_WASM_GLOBALS] = read_global,     [USP_WASM_EXPORTS] = read_export,
        [USP_WASM_CODE] = read_body,          [USP_WASM_DATA] = read_data,
    };
    usp_cursor c = usp_wasm_cursor(wasm, section->contents);
    if (section->id == USP_WASM_CODE) {
        wasm->code = section->contents;
        wasm->code_offset = c.pos;
    }
    if (section->id == USP_WASM_START)
        wasm->start = usp_wasm_take_u32(&c);
    item_reader *read = readers[section->id];
    uint32_t count = read ? usp_wasm_take_u32(&c) : 0;
    for (uint32_t i = 0; i < count && usp_cursor_require(&c, 1); i++)
        if (!read(wasm, &c, i))
            return false;
    if (section->id == USP_WASM_TYPES && wasm->rare_feature)
        return true; /* only the rewriter needs types, and it refuses GC's */
    if (read && usp_cursor_remaining(&c))
        usp_cursor_fail(&c, "a section is longer than its contents");
    note_damage(wasm, &c);
    return true;
}

/* A section that is cut short keeps the bytes that are there. */
static bool take_section(usp_cursor *c, usp_wasm_section *section) {
    size_t start = c->pos;
    *section = (usp_wasm_section){.id = usp_cursor_u8(c)};
    uint32_t size = usp_wasm_take_u32(c);
    if (section->id >= USP_WASM_SECTION_ID_COUNT)
        usp_cursor_fail(c, "a section is of no known kind");
    if (c->failure)
        return false;
    usp_cursor contents = *c;
    usp_cursor_skip(c, size);
    contents.size = c->pos;
    if (section->id == USP_WASM_CUSTOM)
        section->name = usp_wasm_take_name(&contents);
    section->contents = (usp_bytes){c->data + contents.pos, usp_cursor_remaining(&contents)};
    section->whole = (usp_bytes){c->data + start, c->pos - start};
    return true;
}

static bool read_sections(usp_wasm *wasm) {
    usp_cursor c = usp_cursor_at("WebAssembly", wasm->bytes, USP_WASM_HEADER_SIZE);
    uint64_t seen = 0;
    for (usp_wasm_section section; usp_cursor_remaining(&c) && take_section(&c, &section);) {
        bool is_late = section.id == USP_WASM_IMPORTS && seen & usp_bit(USP_WASM_FUNCTIONS);
        if (section.id != USP_WASM_CUSTOM && (is_late || seen & usp_bit(section.id))) {
            usp_cursor_fail(&c, "a section is repeated or out of order");
            break;
        }
        seen |= usp_bit(section.id);
        note_damage(wasm, &c);
        if (!usp_vector_push(wasm->allocator, &wasm->sections, section) ||
            !read_section(wasm, &section))
            return false;
    }
    note_damage(wasm, &c);
    /* Functions without a body are left out, so that the rest are sorted by address. */
    size_t declared = wasm->functions.count;
    while (wasm->functions.count > wasm->imported_functions &&
           wasm->functions.items[wasm->functions.count - 1].body.size == 0)
        wasm->functions.count--;
    if (wasm->functions.count != declared && wasm->damage.status == USP_OK)
        usp_fail(&wasm->damage, USP_E_MALFORMED, "some of its functions have no body");
    return true;
}

/* Engines pass over a damaged name section, so it does not count as damage. */
static void read_names(usp_wasm *wasm, usp_bytes contents) {
    usp_cursor c = usp_wasm_cursor(wasm, contents);
    while (usp_cursor_remaining(&c)) {
        uint8_t id = usp_cursor_u8(&c);
        usp_cursor names = usp_cursor_split(&c, usp_wasm_take_u32(&c));
        if (id != FUNCTION_NAMES && id != GLOBAL_NAMES)
            continue;
        for (uint32_t left = usp_wasm_take_count(&names); left > 0; left--) {
            usp_bytes *name =
                name_of(wasm, id == GLOBAL_NAMES ? USP_WASM_GLOBAL : USP_WASM_FUNCTION,
                        usp_wasm_take_u32(&names));
            usp_bytes text = usp_wasm_take_name(&names);
            if (name && text.size)
                *name = text;
        }
    }
}

usp_status usp_wasm_init(usp_wasm *wasm, const usp_allocator *allocator, usp_bytes bytes,
                         usp_error *err) {
    *wasm = (usp_wasm){.allocator = allocator, .bytes = bytes, .start = USP_WASM_NONE};
    if (!usp_wasm_recognise(bytes))
        return usp_fail(err, USP_E_UNSUPPORTED, "is not a WebAssembly module");
    usp_cursor c = usp_cursor_at("WebAssembly", bytes, 4);
    uint16_t version = usp_cursor_u16(&c);
    uint16_t layer = usp_cursor_u16(&c);
    USP_TRY(usp_cursor_check(&c, err));
    if (layer == COMPONENT_LAYER)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "WebAssembly components are not supported; use the core module in it");
    if (version != CORE_VERSION || layer != 0)
        return usp_fail(err, USP_E_UNSUPPORTED, "is of an unknown version of WebAssembly");
    if (bytes.size > INT32_MAX)
        return usp_fail(err, USP_E_LIMIT, "is a WebAssembly file of 2 GiB or more");
    if (!read_sections(wasm))
        return usp_fail_memory(err);
    const usp_wasm_section *names = usp_wasm_find_custom(wasm, "name");
    if (names)
        read_names(wasm, names->contents);
    return USP_OK;
}

void usp_wasm_deinit(usp_wasm *wasm) {
    usp_vector_deinit(wasm->allocator, &wasm->sections);
    usp_vector_deinit(wasm->allocator, &wasm->types);
    usp_vector_deinit(wasm->allocator, &wasm->functions);
    usp_vector_deinit(wasm->allocator, &wasm->globals);
    usp_vector_deinit(wasm->allocator, &wasm->exports);
    usp_vector_deinit(wasm->allocator, &wasm->data);
}

const usp_wasm_section *usp_wasm_find_section(const usp_wasm *wasm, usp_wasm_section_id id) {
    for (size_t i = 0; i < wasm->sections.count; i++)
        if (wasm->sections.items[i].id == id)
            return &wasm->sections.items[i];
    return NULL;
}

const usp_wasm_section *usp_wasm_find_custom(const usp_wasm *wasm, const char *name) {
    for (size_t i = 0; i < wasm->sections.count; i++)
        if (usp_wasm_name_is(wasm->sections.items[i].name, name))
            return &wasm->sections.items[i];
    return NULL;
}

uint32_t usp_wasm_find_export(const usp_wasm *wasm, usp_wasm_kind kind, const char *name) {
    for (size_t i = 0; i < wasm->exports.count; i++)
        if (wasm->exports.items[i].kind == kind &&
            usp_wasm_name_is(wasm->exports.items[i].name, name))
            return wasm->exports.items[i].index;
    return USP_WASM_NONE;
}

uint32_t usp_wasm_find_global(const usp_wasm *wasm, const char *name) {
    for (uint32_t i = 0; i < wasm->globals.count; i++)
        if (usp_wasm_name_is(wasm->globals.items[i].name, name))
            return i;
    uint32_t exported = usp_wasm_find_export(wasm, USP_WASM_GLOBAL, name);
    return exported < wasm->globals.count ? exported : USP_WASM_NONE;
}

uint32_t usp_wasm_function_at(const usp_wasm *wasm, uint64_t address) {
    size_t count = usp_vector_count_up_to(&wasm->functions, address);
    const usp_wasm_function *function = count ? &wasm->functions.items[count - 1] : NULL;
    return function && address - function->address < function->body.size ? (uint32_t)(count - 1)
                                                                         : USP_WASM_NONE;
}

const usp_wasm_type *usp_wasm_type_of(const usp_wasm *wasm, uint32_t function) {
    if (function >= wasm->functions.count)
        return NULL;
    uint32_t type = wasm->functions.items[function].type;
    return type < wasm->types.count ? &wasm->types.items[type] : NULL;
}

usp_bytes usp_wasm_producer_version(const usp_wasm *wasm, const char *producer) {
    const usp_wasm_section *section = usp_wasm_find_custom(wasm, "producers");
    usp_cursor c = usp_wasm_cursor(wasm, section ? section->contents : (usp_bytes){0});
    for (uint32_t fields = usp_wasm_take_count(&c); fields > 0; fields--) {
        usp_wasm_take_name(&c);
        for (uint32_t values = usp_wasm_take_count(&c); values > 0; values--) {
            usp_bytes name = usp_wasm_take_name(&c);
            usp_bytes version = usp_wasm_take_name(&c);
            if (usp_wasm_name_is(name, producer))
                return version;
        }
    }
    return (usp_bytes){0};
}
