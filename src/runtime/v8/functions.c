#include "runtime/v8/functions.h"

#include "base/text.h"
#include "base/utf16.h"

/* Offsets and flags that are the same in all of V8's releases. */
enum {
    CLOSURE_TYPE_COUNT = 20, /* constructors have types of their own, after that of functions */
    SHARED_DATA = 8,
    INTERPRETER_DATA_BYTECODE = 8,
    DEBUG_INFO_SCRIPT = 24,
    SCRIPT_ID = 64,
    SCRIPT_SOURCE_URL = 112, /* a name that the text gives itself in a comment */

    SCOPE_WORDS = 8,
    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_HAS_FUNCTION_VARIABLE = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
    SCOPE_LOCALS_FOR_TABLE = 75, /* from this many on, one table takes the place of their names */
};

enum { MAX_KNOWN_FUNCTIONS = 1 << 16, LONGEST_TEXT = 1024, LONGEST_CHARACTER = 4 };
enum { REPLACEMENT_CHARACTER = 0xfffd };

void usp_v8_functions_init(usp_v8_functions *functions, usp_language_stack *text) {
    *functions = (usp_v8_functions){.text = text,
                                    .by_address.allocator = text->allocator,
                                    .first_walk_by_script.allocator = text->allocator,
                                    .lines.by_key.allocator = text->allocator};
}

void usp_v8_functions_deinit(usp_v8_functions *functions) {
    usp_vector_deinit(functions->by_address.allocator, &functions->known);
    usp_map_deinit(&functions->by_address);
    usp_map_deinit(&functions->first_walk_by_script);
    usp_v8_lines_clear(&functions->lines);
}

usp_v8_object usp_v8_shared_of_closure(const usp_v8_heap *heap, usp_v8_object closure) {
    const usp_v8_layout *layout = heap->layout;
    if (closure.type - layout->types.function >= CLOSURE_TYPE_COUNT)
        return (usp_v8_object){0};
    return usp_v8_as(usp_v8_field(heap, closure, layout->function_shared), layout->types.shared);
}

usp_v8_object usp_v8_script_of(const usp_v8_heap *heap, usp_v8_object shared) {
    usp_v8_object script = usp_v8_field(heap, shared, heap->layout->shared_script);
    if (script.type == heap->layout->types.debug_info)
        script = usp_v8_field(heap, script, DEBUG_INFO_SCRIPT);
    return usp_v8_as(script, heap->layout->types.script);
}

uint32_t usp_v8_id_of_script(const usp_v8_heap *heap, usp_v8_object script) {
    return (uint32_t)usp_v8_integer(usp_v8_word(heap, script, SCRIPT_ID));
}

usp_v8_object usp_v8_bytecode_in(const usp_v8_heap *heap, usp_v8_object holder) {
    const usp_v8_layout *layout = heap->layout;
    if (holder.type == layout->types.code)
        holder = usp_v8_field(heap, holder, layout->release->code_data);
    if (holder.type == layout->types.interpreter_data)
        holder = usp_v8_field(heap, holder, INTERPRETER_DATA_BYTECODE);
    return usp_v8_as(holder, layout->types.bytecode);
}

usp_v8_object usp_v8_bytecode_of(const usp_v8_heap *heap, usp_v8_object shared) {
    return usp_v8_bytecode_in(heap, usp_v8_field(heap, shared, SHARED_DATA));
}

typedef struct text_buffer {
    uint8_t bytes[LONGEST_TEXT * LONGEST_CHARACTER];
    size_t size;
} text_buffer;

/* An object that is no string gives no text. False if a string cannot be read. */
static bool read_text(const usp_v8_heap *heap, usp_v8_object string, text_buffer *text) {
    uint16_t units[LONGEST_TEXT];
    uint32_t count = (uint32_t)usp_min(usp_v8_string_length(heap, string), LONGEST_TEXT);
    text->size = 0;
    if (!usp_v8_read_string(heap, string, 0, count, units))
        return false;
    for (size_t i = 0; i < count; i++) /* a zero would end the text */
        units[i] = units[i] ? units[i] : REPLACEMENT_CHARACTER;
    usp_cursor c =
        usp_cursor_over("string", (usp_bytes){(const uint8_t *)units, count * sizeof *units});
    text->size = usp_utf16_decode(&c, (char *)text->bytes, sizeof text->bytes);
    return true;
}

static uint64_t scope_word(const usp_v8_heap *heap, usp_v8_object scope, uint64_t index) {
    return usp_v8_word(heap, scope, SCOPE_WORDS + index * USP_V8_WORD);
}

/* The function's own name, or else the one that V8 infers from what it is assigned to. Both lie
 * behind the scope's lists of variables. */
static bool read_name_in_scope(const usp_v8_heap *heap, usp_v8_object scope, text_buffer *name) {
    const usp_v8_layout *layout = heap->layout;
    uint64_t flags = usp_v8_read(heap, scope, layout->release->scope_flags, sizeof(uint32_t));
    uint64_t locals = scope_word(heap, scope, layout->scope_local_count_index) >> 32;
    uint64_t index = layout->scope_locals_index + locals +
                     (locals < SCOPE_LOCALS_FOR_TABLE ? locals : 1) +
                     ((flags & SCOPE_HAS_CLASS_VARIABLE) != 0);
    name->size = 0;
    if (flags & SCOPE_HAS_FUNCTION_VARIABLE) {
        uint64_t word = scope_word(heap, scope, index);
        usp_v8_object string = usp_v8_follow(heap, word);
        if ((word && !string.address) || !read_text(heap, string, name))
            return false;
        index += 2;
    }
    return name->size > 0 || !(flags & SCOPE_HAS_INFERRED_NAME) ||
           read_text(heap, usp_v8_follow(heap, scope_word(heap, scope, index)), name);
}

static bool read_name(usp_v8_functions *functions, const usp_v8_heap *heap, uint64_t name_word,
                      uint32_t *number) {
    usp_v8_object holder = usp_v8_follow(heap, name_word);
    text_buffer name;
    bool is_read = holder.type == heap->layout->types.scope_info
                       ? read_name_in_scope(heap, holder, &name)
                       : holder.address && holder.type < heap->layout->types.first_nonstring &&
                             read_text(heap, holder, &name);
    if (is_read)
        *number = usp_language_stack_add_text(functions->text,
                                              name.size ? (usp_bytes){name.bytes, name.size}
                                                        : usp_bytes_of_string("<anonymous>"));
    return is_read;
}

/* An ES module is named by a URL, which this turns into a path. */
static void decode_file_url(text_buffer *file) {
    static const char scheme[] = "file://";
    if (!usp_bytes_start_with((usp_bytes){file->bytes, file->size}, scheme, strlen(scheme)))
        return;
    size_t size = 0;
    for (size_t at = strlen(scheme); at < file->size; at++) {
        uint64_t byte = 0;
        bool is_escape = file->bytes[at] == '%' && at + 2 < file->size &&
                         usp_parse_hex((usp_bytes){file->bytes + at + 1, 2}, &byte) && byte != 0;
        file->bytes[size++] = is_escape ? (uint8_t)byte : file->bytes[at];
        at += is_escape ? 2 : 0;
    }
    file->size = size;
}

static bool read_script(usp_v8_functions *functions, const usp_v8_heap *heap, usp_v8_object script,
                        usp_v8_known_function *function) {
    text_buffer file;
    usp_v8_object name = usp_v8_field(heap, script, SCRIPT_SOURCE_URL);
    if (usp_v8_string_length(heap, name) == 0)
        name = usp_v8_field(heap, script, heap->layout->script_name);
    if (!name.address || !read_text(heap, name, &file))
        return false;
    decode_file_url(&file);
    function->file =
        usp_language_stack_add_text(functions->text, (usp_bytes){file.bytes, file.size});
    /* A script's key is made of what stays the same when the script moves. Its id is not enough,
     * since each worker numbers its own scripts. */
    usp_v8_object source = usp_v8_field(heap, script, heap->layout->script_source);
    uint64_t traits[] = {function->script_id, function->file, usp_v8_string_length(heap, source)};
    function->script_key = usp_hash_bytes(traits, sizeof traits);
    usp_map_value *first = usp_map_insert(&functions->first_walk_by_script, function->script_key);
    if (first && first->number == 0)
        first->number = functions->walk;
    function->first_walk = first ? (uint32_t)first->number : functions->walk;
    return true;
}

/* A function that there is no memory to remember is read again the next time. */
static void remember(usp_v8_functions *functions, uint64_t address,
                     const usp_v8_known_function *function) {
    if (functions->known.count == MAX_KNOWN_FUNCTIONS) {
        usp_map_deinit(&functions->by_address);
        usp_map_deinit(&functions->first_walk_by_script);
        functions->known.count = 0;
    }
    size_t count = functions->known.count;
    if (!usp_vector_reserve(functions->by_address.allocator, &functions->known, count + 1) ||
        !functions->known.items)
        return;
    functions->known.items[functions->known.count++] = *function;
    usp_map_value *index = usp_map_insert(&functions->by_address, address);
    if (index)
        index->number = count;
}

static bool find_function(usp_v8_functions *functions, const usp_v8_heap *heap,
                          usp_v8_object shared, usp_v8_object script,
                          usp_v8_known_function *function) {
    *function =
        (usp_v8_known_function){.name_word = usp_v8_word(heap, shared, heap->layout->shared_name),
                                .script_id = usp_v8_id_of_script(heap, script)};
    const usp_map_value *index = usp_map_find(&functions->by_address, shared.address);
    if (index) {
        const usp_v8_known_function *known = &functions->known.items[index->number];
        if (known->name_word == function->name_word && known->script_id == function->script_id) {
            *function = *known;
            return true;
        }
    }
    if (!read_name(functions, heap, function->name_word, &function->name) ||
        !read_script(functions, heap, script, function))
        return false;
    remember(functions, shared.address, function);
    return true;
}

bool usp_v8_add_call(usp_v8_functions *functions, const usp_v8_heap *heap, usp_v8_object shared,
                     int32_t position, usp_v8_calls *calls) {
    shared = usp_v8_as(shared, heap->layout->types.shared);
    usp_v8_object script = usp_v8_script_of(heap, shared);
    usp_v8_known_function function;
    if (!script.address || calls->count == USP_V8_MAX_CALLS ||
        !find_function(functions, heap, shared, script, &function))
        return false;
    uint32_t line = position < 0 ? 0
                                 : usp_v8_line_at(&functions->lines, heap, script,
                                                  function.script_key, (uint32_t)position);
    if (calls->count == 0 || function.first_walk > calls->first_walk)
        calls->first_walk = function.first_walk;
    calls->items[calls->count++] = (usp_v8_call){function.name, function.file, line};
    return true;
}
