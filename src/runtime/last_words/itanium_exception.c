/* The C++ exception with which libstdc++ or libc++ ends a program. Specification: the Itanium C++
 * ABI, for exceptions and for RTTI; the two libraries' unwind-cxx.h and cxa_exception.h.
 *
 * An exception is one block: a header, the unwinder's record, which starts with a mark, and the
 * thrown object. Blocks of earlier exceptions keep their marks, so a mark alone proves nothing. */
#include "machine/instruction.h"
#include "runtime/last_words/getter.h"

enum {
    /* The first words of the header. A rethrown exception_ptr gets a dependent header. */
    TYPE_FIELD = 0,
    UNEXPECTED_HANDLER_FIELD = 2,
    TERMINATE_HANDLER_FIELD,
    NEXT_EXCEPTION_FIELD,
    HANDLER_COUNT_FIELD,

    MAX_COUNT = 64, /* of references or handlers; a freed block has an allocator's pointer there */
    SEARCHED_STACK_SIZE = 32768,
    TERMINATE_STACK_SIZE = 8192,
    SEARCHED_TLS_SIZE = 4096,
    THREAD_RECORD_SIZE = 2048,
    MAX_TLS_VECTOR_WORDS = 256,
    TLS_BLOCK_START_SIZE = 128,
    MAX_BASES = 64,
    WHAT_SLOT = 2, /* after the two destructors */
};

typedef struct layout {
    uint64_t header_size, record_size;
    int64_t count_offset; /* from the header to the count of references */
} layout;

typedef struct exception {
    uint64_t header; /* 0 if this is no exception */
    uint64_t type, object;
    bool is_gnu;
} exception;

static layout layout_of(const usp_finder *finder, bool is_gnu) {
    if (finder->arch->cpu == USP_CPU_ARM)
        return (layout){32, 88, is_gnu ? -8 : -4};
    if (finder->word == 4)
        return (layout){48, 32, is_gnu ? -16 : 44};
    return (layout){80, finder->process->os == USP_OS_WINDOWS ? 64 : 32, is_gnu ? -16 : -8};
}

static uint64_t field(const usp_finder *finder, uint64_t object, uint64_t index) {
    return object ? usp_finder_word(finder, object + index * finder->word) : 0;
}

static bool is_count(const usp_finder *finder, uint64_t address) {
    int32_t count = (int32_t)usp_finder_probe(finder, address, sizeof count);
    return count > 0 && count <= MAX_COUNT;
}

/* The exception whose unwinder's record is at an address, if its object is still alive. */
static exception exception_at(const usp_finder *finder, uint64_t record) {
    static const uint64_t gnu = 0x474e5543432b2b00; /* "GNUCC++", and 1 for a dependent header */
    static const uint64_t llvm = 0x434c4e47432b2b00;
    uint64_t mark = record % finder->word ? 0 : usp_finder_probe(finder, record, sizeof mark);
    if (finder->arch->cpu == USP_CPU_ARM && (__builtin_bswap64(mark) & ~1ULL) == gnu)
        mark = __builtin_bswap64(mark);
    bool is_gnu = (mark & ~1ULL) == gnu;
    if (!is_gnu && (mark & ~1ULL) != llvm)
        return (exception){0};

    layout sizes = layout_of(finder, is_gnu);
    uint64_t header = record - sizes.header_size;
    uint64_t object = record + sizes.record_size;
    if (mark & 1)
        object = usp_finder_word(finder, header + (is_gnu ? 0 : (uint64_t)sizes.count_offset));
    uint64_t primary = object - sizes.record_size - sizes.header_size;
    if (!is_count(finder, primary + (uint64_t)sizes.count_offset))
        return (exception){0};
    return (exception){header, field(finder, primary, TYPE_FIELD), object, is_gnu};
}

static bool is_being_handled(const usp_finder *finder, const exception *e) {
    return e->header && is_count(finder, e->header + HANDLER_COUNT_FIELD * finder->word);
}

/* The header of libc++ starts with up to two more words, depending on its version. */
static exception exception_with_header(const usp_finder *finder, uint64_t header) {
    uint64_t record = header + layout_of(finder, true).header_size;
    exception found = exception_at(finder, record);
    for (uint64_t extra = 1; extra <= 2 && !found.header; extra++) {
        found = exception_at(finder, record + extra * finder->word);
        found.header = found.is_gnu ? 0 : found.header;
    }
    return found;
}

/* libstdc++ keeps the thread's innermost exception in a thread-local variable. */
static exception search_variables(const usp_finder *finder, uint64_t start, uint64_t size) {
    for (usp_word_scan scan = usp_scan_words(finder, start, size); usp_scan_next(&scan);) {
        exception found = exception_with_header(finder, scan.value);
        if (is_being_handled(finder, &found))
            return found;
    }
    return (exception){0};
}

static exception search_thread_locals(const usp_finder *finder) {
    uint64_t pointer = finder->process->thread_pointer;
    bool lies_below = finder->arch->link == USP_NO_REGISTER;
    uint64_t vector = field(finder, pointer, lies_below ? 1 : 0);
    usp_word_scan blocks = usp_scan_words(finder, vector, MAX_TLS_VECTOR_WORDS * finder->word);
    /* glibc keeps the length of its vector of each module's block just before that vector. */
    uint64_t length = usp_finder_probe(finder, vector - 2 * finder->word, finder->arch->word_size);
    exception found =
        search_variables(finder, pointer - (lies_below ? SEARCHED_TLS_SIZE : 0), SEARCHED_TLS_SIZE);
    for (uint64_t i = 0; !found.header && i / 2 <= length && usp_scan_next(&blocks); i++)
        if (i % 2 == 0 && blocks.value >= USP_SMALLEST_PAGE)
            found = search_variables(finder, blocks.value, TLS_BLOCK_START_SIZE);
    return found;
}

/* libc++ keeps the innermost exception in a block that is one of the thread's specific values,
 * which glibc has beside the thread pointer. */
static exception search_specific_values(const usp_finder *finder) {
    bool lies_above = finder->arch->link == USP_NO_REGISTER;
    uint64_t start = finder->process->thread_pointer - (lies_above ? 0 : THREAD_RECORD_SIZE);
    usp_word_scan values = usp_scan_words(finder, start, THREAD_RECORD_SIZE);
    while (usp_scan_next(&values)) {
        uint64_t header = usp_finder_probe(finder, values.value, finder->arch->word_size);
        exception found = exception_with_header(finder, header);
        if (!found.is_gnu && is_being_handled(finder, &found))
            return found;
    }
    return (exception){0};
}

/* A handler can throw, so of two exceptions the one that links to the other is the later. */
static void consider(const usp_finder *finder, uint64_t pointer, exception *latest) {
    if (pointer < USP_SMALLEST_PAGE)
        return;
    exception found = exception_at(finder, pointer);
    if (!found.header)
        found = exception_with_header(finder, pointer);
    if (!is_being_handled(finder, &found))
        return;
    uint64_t earlier = field(finder, found.header, NEXT_EXCEPTION_FIELD);
    if (!latest->header || exception_with_header(finder, earlier).header == latest->header)
        *latest = found;
}

static exception search_stack(const usp_finder *finder) {
    exception latest = {0};
    const usp_registers *registers = finder->process->registers;
    for (unsigned i = 0; i < finder->arch->register_count; i++)
        if (usp_registers_has(registers, i))
            consider(finder, registers->values[i], &latest);
    usp_word_scan stack = usp_scan_words(finder, finder->sp, SEARCHED_STACK_SIZE);
    while (usp_scan_next(&stack))
        consider(finder, stack.value, &latest);
    return latest;
}

static bool is_near(uint64_t address, uint64_t function, uint64_t before, uint64_t after) {
    return function && address != function && address - (function - before) <= before + after;
}

/* Whether std::terminate has been called, which never returns. In libstdc++, std::terminate is the
 * default handler of unexpected exceptions, and the function that calls a handler lies just before
 * it. */
static bool is_terminating(const usp_finder *finder, const exception *e) {
    enum { BEFORE_TERMINATE = 192, TERMINATE_SIZE = 48, HANDLER_SIZE = 320, ADDRESS_BITS = 48 };
    uint64_t terminate = field(finder, e->header, UNEXPECTED_HANDLER_FIELD);
    uint64_t handler = field(finder, e->header, TERMINATE_HANDLER_FIELD);
    usp_word_scan stack = usp_scan_words(finder, finder->sp, TERMINATE_STACK_SIZE);
    while (usp_scan_next(&stack)) {
        uint64_t address = stack.value & (usp_bit(ADDRESS_BITS) - 1);
        bool is_inside = e->is_gnu ? is_near(address, terminate, BEFORE_TERMINATE, TERMINATE_SIZE)
                                   : is_near(address, handler, 0, HANDLER_SIZE);
        if (is_inside && usp_follows_call(finder->arch, finder->process->memory, address))
            return true;
    }
    return false;
}

static uint64_t name_of(const usp_finder *finder, uint64_t type) {
    uint64_t name = field(finder, type, 1);
    return name + usp_finder_has_text(finder, name, "*"); /* GCC's mark of a local type */
}

static bool is_named(const usp_finder *finder, uint64_t type, const char *name) {
    uint64_t address = name_of(finder, type);
    return usp_finder_has_text(finder, address, name) &&
           usp_finder_uint(finder, address + strlen(name), 1) == 0;
}

/* A type_info is itself an object, whose own type tells how it lists the bases. */
static bool is_kind(const usp_finder *finder, uint64_t type, const char *kind) {
    return is_named(finder, usp_finder_word(finder, field(finder, type, 0) - finder->word), kind);
}

typedef struct subobject {
    uint64_t type, address;
} subobject;

static subobject read_base(const usp_finder *finder, uint64_t entry, uint64_t object) {
    enum { IS_VIRTUAL = 1, OFFSET_SHIFT = 8 };
    int32_t flags = (int32_t)usp_finder_uint(finder, entry + finder->word, sizeof flags);
    uint64_t offset = (uint64_t)(int64_t)(flags >> OFFSET_SHIFT);
    if (flags & IS_VIRTUAL)
        offset = usp_finder_word(finder, field(finder, object, 0) + offset);
    return (subobject){field(finder, entry, 0),
                       (object + offset) & usp_arch_word_mask(finder->arch)};
}

/* The std::exception within a thrown object, or 0. */
static uint64_t find_standard_base(const usp_finder *finder, const exception *e) {
    subobject parts[MAX_BASES] = {{e->type, e->object}};
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        subobject part = parts[i];
        if (is_named(finder, part.type, "St9exception"))
            return part.address;
        uint64_t bases = part.type + 2 * finder->word;
        if (count < MAX_BASES && is_kind(finder, part.type, "N10__cxxabiv120__si_class_type_infoE"))
            parts[count++] = (subobject){field(finder, bases, 0), part.address};
        if (!is_kind(finder, part.type, "N10__cxxabiv121__vmi_class_type_infoE"))
            continue;
        uint64_t base_count = usp_finder_uint(finder, bases + 4, sizeof(uint32_t));
        for (uint64_t j = 0; j < base_count && count < MAX_BASES; j++)
            parts[count++] = read_base(finder, bases + 8 + 2 * j * finder->word, part.address);
    }
    return 0;
}

static uint64_t find_message(const usp_finder *finder, const exception *e) {
    if (is_named(finder, e->type, "PKc") || is_named(finder, e->type, "Pc") ||
        is_named(finder, e->type, "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"))
        return field(finder, e->object, 0);
    uint64_t base = find_standard_base(finder, e);
    uint64_t what = field(finder, field(finder, base, 0), WHAT_SLOT);
    return what ? usp_result_of_getter(finder, what, base) : 0;
}

static bool describe(const usp_finder *finder, const exception *e, bool is_uncaught) {
    usp_safe_add(finder->text, is_uncaught ? USP_WORDS_UNCAUGHT : USP_WORDS_HANDLING);
    if (!e->header || !usp_finder_add_text(finder, name_of(finder, e->type), USP_LAST_WORDS_SIZE))
        return false;
    usp_finder_add_message(finder, find_message(finder, e), USP_LAST_WORDS_SIZE);
    return true;
}

bool usp_find_itanium_exception(const usp_finder *finder) {
    const usp_dying_process *process = finder->process;
    if (process->os == USP_OS_WINDOWS && process->exception->code == USP_STATUS_GCC_THROW) {
        exception thrown = exception_at(finder, process->exception->parameters[0]);
        return describe(finder, &thrown, true);
    }
    bool has_thread_locals =
        process->os == USP_OS_LINUX &&
        usp_finder_probe(finder, process->thread_pointer, finder->arch->word_size) != 0;
    exception found = has_thread_locals ? search_thread_locals(finder) : (exception){0};
    if (has_thread_locals && !found.header)
        found = search_specific_values(finder);
    if (found.header)
        return describe(finder, &found, is_terminating(finder, &found));
    /* libstdc++ does not count down when the last handler ends, so an exception that an
     * exception_ptr keeps alive looks as if it were still being handled. */
    found = search_stack(finder);
    if (!found.header || (found.is_gnu && has_thread_locals))
        return false;
    bool is_uncaught = is_terminating(finder, &found);
    return (is_uncaught || !found.is_gnu) && describe(finder, &found, is_uncaught);
}
