#include "runtime/hotspot/methods.h"

enum {
    MAX_SYMBOL_SIZE = 1024, /* longer names are cut */
    MAX_LINES = UINT16_MAX,
    HAS_LINE_TABLE = 1, /* among a ConstMethod's flags */
    LONG_LINE_ENTRY = 0xff,
    LINE_STEP_BITS = 3,
};

typedef struct symbol {
    size_t size;
    char text[MAX_SYMBOL_SIZE];
} symbol;

/* What tells a method from another that has taken its place. */
typedef struct identity {
    uint64_t body, pool, holder; /* the ConstMethod, the ConstantPool and the InstanceKlass */
    uint32_t code_size;
    symbol class_name, name;
} identity;

void usp_jvm_methods_init(usp_jvm_methods *methods, const usp_allocator *allocator) {
    *methods = (usp_jvm_methods){.by_address.allocator = allocator, .arena.allocator = allocator};
}

void usp_jvm_methods_deinit(usp_jvm_methods *methods) {
    usp_map_deinit(&methods->by_address);
    usp_arena_deinit(&methods->arena);
}

/* Text with a zero byte in it cannot be a Symbol's, so the result is then empty. */
static void read_symbol(const usp_jvm *jvm, usp_reader *r, uint64_t address, symbol *found) {
    size_t size =
        (size_t)usp_min(usp_jvm_field(jvm, r, address, USP_JVM_SYMBOL_LENGTH), MAX_SYMBOL_SIZE);
    bool is_text =
        size > 0 &&
        usp_read_bytes(r, address + jvm->facts[USP_JVM_SYMBOL_TEXT], found->text, size) &&
        !memchr(found->text, 0, size);
    found->size = is_text ? size : 0;
}

/* A pool's entries follow it, and the first is not used. */
static void read_pool_symbol(const usp_jvm *jvm, usp_reader *r, uint64_t pool, uint64_t index,
                             symbol *found) {
    uint64_t offset = jvm->facts[USP_JVM_SIZE_OF_POOL] + index * USP_JVM_WORD;
    bool is_in_pool = index > 0 && index < usp_jvm_field(jvm, r, pool, USP_JVM_POOL_LENGTH);
    read_symbol(jvm, r, is_in_pool ? usp_read_word(r, pool, offset) : 0, found);
}

static bool read_identity(const usp_jvm *jvm, usp_reader *r, uint64_t address, identity *found) {
    found->body = usp_jvm_field(jvm, r, address, USP_JVM_METHOD_BODY);
    found->pool = usp_jvm_field(jvm, r, found->body, USP_JVM_BODY_POOL);
    found->holder = usp_jvm_field(jvm, r, found->pool, USP_JVM_POOL_CLASS);
    found->code_size = (uint16_t)usp_jvm_field(jvm, r, found->body, USP_JVM_BODY_CODE_SIZE);
    read_symbol(jvm, r, usp_jvm_field(jvm, r, found->holder, USP_JVM_CLASS_NAME),
                &found->class_name);
    read_pool_symbol(jvm, r, found->pool,
                     usp_jvm_field(jvm, r, found->body, USP_JVM_BODY_NAME_INDEX), &found->name);
    return !r->has_failed && found->class_name.size > 0 && found->name.size > 0;
}

static uint64_t fingerprint_of(const identity *method) {
    const uint64_t parts[] = {method->body, method->pool, method->code_size,
                              usp_hash_bytes(method->class_name.text, method->class_name.size),
                              usp_hash_bytes(method->name.text, method->name.size)};
    return usp_hash_bytes(parts, sizeof parts);
}

/* The size of a name without the `mark` and the `digits` that end it, if they do. */
static size_t size_without_number(const char *text, size_t size, const char *mark,
                                  const char *digits) {
    size_t start = size;
    while (start > 0 && strchr(digits, text[start - 1]))
        start--;
    size_t mark_size = strlen(mark);
    bool is_numbered =
        start < size && start > mark_size && memcmp(text + start - mark_size, mark, mark_size) == 0;
    return is_numbered ? start - mark_size : size;
}

/* A hidden class's name ends in its address, and up to JDK 20 a lambda's has a serial number too.
 * Both differ from run to run, so they would keep profiles from being compared. */
static size_t size_of_lasting_name(const symbol *name) {
    static const char numbered_lambda[] = "$$Lambda$";
    size_t size = size_without_number(name->text, name->size, "+0x", "0123456789abcdef");
    size_t outer_size = size_without_number(name->text, size, numbered_lambda, "0123456789");
    return outer_size < size ? outer_size + strlen("$$Lambda") : size;
}

static uint32_t add_function_name(const usp_jvm *jvm, const identity *method) {
    uint8_t text[2 * MAX_SYMBOL_SIZE + 1];
    size_t size = size_of_lasting_name(&method->class_name);
    for (size_t i = 0; i < size; i++)
        text[i] = method->class_name.text[i] == '/' ? '.' : (uint8_t)method->class_name.text[i];
    text[size++] = '.';
    memcpy(text + size, method->name.text, method->name.size);
    return usp_language_stack_add_text(jvm->stack, (usp_bytes){text, size + method->name.size});
}

static uint32_t add_file_name(const usp_jvm *jvm, usp_reader *r, const identity *method) {
    uint64_t index = usp_jvm_has(jvm, USP_JVM_POOL_FILE_INDEX)
                         ? usp_jvm_field(jvm, r, method->pool, USP_JVM_POOL_FILE_INDEX)
                         : usp_jvm_field(jvm, r, method->holder, USP_JVM_CLASS_FILE_INDEX);
    symbol file;
    read_pool_symbol(jvm, r, method->pool, index, &file);
    return usp_language_stack_add_text(jvm->stack,
                                       (usp_bytes){(const uint8_t *)file.text, file.size});
}

/* The lowest bit of a signed number is its sign. */
static uint32_t read_signed_number(const usp_jvm *jvm, usp_reader *r, uint64_t *address) {
    uint32_t number = usp_jvm_read_number(jvm, r, address);
    return number & 1 ? ~(number >> 1) : number >> 1;
}

/* The table follows the bytecodes. Each entry adds to the offset and the line of the one before it.
 * Returns how many there are, and stores them if there is room for them in `lines`. */
static uint32_t read_lines(const usp_jvm *jvm, usp_reader *r, const identity *method,
                           usp_jvm_line *lines, uint32_t capacity) {
    if (!(usp_jvm_field(jvm, r, method->body, USP_JVM_BODY_FLAGS) & HAS_LINE_TABLE))
        return 0;
    uint64_t at = method->body + jvm->facts[USP_JVM_SIZE_OF_BODY] + method->code_size;
    uint64_t end =
        method->body + usp_jvm_field(jvm, r, method->body, USP_JVM_BODY_WORDS) * USP_JVM_WORD;
    uint32_t count = 0;
    uint32_t bytecode = 0;
    uint32_t line = 0;
    for (uint8_t entry; at < end && count < MAX_LINES && (entry = usp_read_u8(r, at++, 0));
         count++) {
        bool is_long = entry == LONG_LINE_ENTRY;
        bytecode += is_long ? read_signed_number(jvm, r, &at) : (uint32_t)entry >> LINE_STEP_BITS;
        line += is_long ? read_signed_number(jvm, r, &at) : entry % (1U << LINE_STEP_BITS);
        if (count < capacity)
            lines[count] = (usp_jvm_line){(uint16_t)bytecode, (uint16_t)line};
    }
    return count;
}

static const usp_jvm_method *add_method(usp_jvm_methods *methods, const usp_jvm *jvm,
                                        uint64_t address, const identity *found) {
    usp_reader r = usp_jvm_reader(jvm);
    uint32_t line_count = read_lines(jvm, &r, found, NULL, 0);
    size_t size = sizeof(usp_jvm_method) + line_count * sizeof(usp_jvm_line);
    usp_jvm_method *method = usp_arena_alloc(&methods->arena, 1, size);
    methods->size += size;
    if (method) {
        memset(method, 0, size);
        method->fingerprint = fingerprint_of(found);
        method->epoch = jvm->epoch;
        method->code = found->body + jvm->facts[USP_JVM_SIZE_OF_BODY];
        method->code_size = found->code_size;
        method->function = add_function_name(jvm, found);
        method->file = add_file_name(jvm, &r, found);
        method->line_count = line_count;
        read_lines(jvm, &r, found, method->lines, line_count);
    }
    if (r.has_failed || jvm->stack->is_out_of_memory)
        return NULL;
    usp_map_value *slot = method ? usp_map_insert(&methods->by_address, address) : NULL;
    jvm->stack->is_out_of_memory |= !slot;
    return slot ? slot->pointer = method : NULL;
}

const usp_jvm_method *usp_jvm_find_method(usp_jvm_methods *methods, const usp_jvm *jvm,
                                          uint64_t address) {
    const usp_map_value *slot = usp_map_find(&methods->by_address, address);
    usp_jvm_method *known = slot ? slot->pointer : NULL;
    if (known && known->epoch == jvm->epoch)
        return known;
    usp_reader r = usp_jvm_reader(jvm);
    identity found;
    if (!read_identity(jvm, &r, address, &found))
        return r.has_failed && !usp_memory_holds(jvm->memory, address) ? known : NULL;
    if (!known || known->fingerprint != fingerprint_of(&found))
        return add_method(methods, jvm, address, &found);
    known->epoch = jvm->epoch;
    return known;
}

/* The entries are in no order. Among those that start at one offset, HotSpot takes the first for
 * that very offset and the last for those beyond it. */
usp_language_frame usp_jvm_frame_at(const usp_jvm_method *method, uint32_t bytecode) {
    usp_jvm_line best = {0};
    for (size_t i = 0; i < method->line_count; i++) {
        usp_jvm_line entry = method->lines[i];
        if (entry.first_bytecode <= bytecode && entry.first_bytecode >= best.first_bytecode)
            best = entry;
        if (entry.first_bytecode == bytecode)
            break;
    }
    return (usp_language_frame){.place = USP_AT_SOURCE_LINE,
                                .function = method->function,
                                .file = method->file,
                                .line = best.line};
}
