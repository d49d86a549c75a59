/* The C++ exception of a program for Microsoft's ABI. Specification: the MSVC runtime's ehdata.h.
 * A throw is a Windows exception, whose parameters give the object and the types that catch it. */
#include "runtime/last_words/getter.h"

enum {
    FIRST_MAGIC = 0x19930520,
    MAGIC_COUNT = 3,
    THROW_INFO_TYPES = 12,
    CATCHABLE_DESCRIPTOR = 4,
    CATCHABLE_MEMBER_OFFSET = 8,
    CATCHABLE_VIRTUAL_TABLE = 12,
    MAX_TYPES = 64,
    SEARCHED_STACK_SIZE = 32768,
    WHAT_SLOT = 1, /* after the destructor */
};

typedef struct thrown {
    uint64_t magic, object, info;
    uint64_t image; /* what the references of 64-bit programs count from; else 0 */
} thrown;

static uint64_t follow(const usp_finder *finder, const thrown *t, uint64_t reference) {
    uint64_t offset = usp_finder_uint(finder, reference, sizeof(uint32_t));
    return offset ? t->image + offset : 0;
}

static uint64_t name_of(const usp_finder *finder, const thrown *t, uint64_t catchable) {
    return follow(finder, t, catchable + CATCHABLE_DESCRIPTOR) + 2 * finder->word;
}

/* The address of the base class that a catchable type stands for. */
static uint64_t locate_base(const usp_finder *finder, const thrown *t, uint64_t catchable) {
    uint64_t base = t->object + usp_finder_uint(finder, catchable + CATCHABLE_MEMBER_OFFSET, 4);
    int32_t table = (int32_t)usp_finder_uint(finder, catchable + CATCHABLE_VIRTUAL_TABLE, 4);
    if (table < 0)
        return base;
    uint64_t entry = usp_finder_word(finder, t->object + (uint64_t)table) +
                     usp_finder_uint(finder, catchable + CATCHABLE_VIRTUAL_TABLE + 4, 4);
    return base + (uint64_t)table +
           (uint64_t)usp_sign_extend(usp_finder_uint(finder, entry, 4), 32);
}

static uint64_t message_of(const usp_finder *finder, uint64_t base) {
    uint64_t methods = usp_finder_word(finder, base);
    uint64_t what = usp_finder_word(finder, methods + WHAT_SLOT * finder->word);
    uint64_t result = usp_result_of_getter(finder, what, base);
    /* The standard what() branches, and returns the first member unless that is null. */
    return result ? result : usp_finder_word(finder, base + finder->word);
}

static uint64_t find_message(const usp_finder *finder, const thrown *t, uint64_t types) {
    uint64_t count = usp_min(usp_finder_uint(finder, types, sizeof(uint32_t)), MAX_TYPES);
    for (uint64_t i = 1; i <= count; i++) {
        uint64_t catchable = follow(finder, t, types + i * sizeof(uint32_t));
        uint64_t name = name_of(finder, t, catchable);
        if (usp_finder_has_text(finder, name, ".PEAD") || usp_finder_has_text(finder, name, ".PAD"))
            return usp_finder_word(finder, t->object);
        if (usp_finder_has_text(finder, name, ".?AVexception@std@@"))
            return message_of(finder, locate_base(finder, t, catchable));
    }
    return 0;
}

static bool describe(const usp_finder *finder, const thrown *t, const char *prefix) {
    if (t->magic - FIRST_MAGIC >= MAGIC_COUNT || !t->info)
        return false;
    uint64_t types = follow(finder, t, t->info + THROW_INFO_TYPES);
    uint64_t name = name_of(finder, t, follow(finder, t, types + sizeof(uint32_t)));
    usp_safe_add(finder->text, prefix);
    if (!usp_finder_has_text(finder, name, ".") ||
        !usp_finder_add_text(finder, name, USP_LAST_WORDS_SIZE))
        return false;
    usp_finder_add_message(finder, find_message(finder, t, types), USP_LAST_WORDS_SIZE);
    return true;
}

static thrown read_parameters(const usp_finder *finder, const uint64_t parameters[4]) {
    uint64_t mask = usp_arch_word_mask(finder->arch);
    return (thrown){parameters[0] & mask, parameters[1] & mask, parameters[2] & mask,
                    finder->word == 8 ? parameters[3] : 0};
}

/* std::terminate is called during the exception's dispatch, with its record still on the stack. A
 * catch block runs in the same way, and the two cases cannot be told apart. */
static bool search_stack(const usp_finder *finder) {
    usp_word_scan stack = usp_scan_words(finder, finder->sp, SEARCHED_STACK_SIZE);
    while (usp_scan_next(&stack)) {
        if ((uint32_t)stack.value != USP_STATUS_MSVC_THROW)
            continue;
        /* The code and the flags come first, then two pointers and the count of parameters. */
        uint64_t first = stack.address + 8 + 3 * finder->word;
        uint64_t parameters[4];
        for (size_t i = 0; i < USP_COUNT_OF(parameters); i++)
            parameters[i] =
                usp_finder_probe(finder, first + i * finder->word, finder->arch->word_size);
        thrown t = read_parameters(finder, parameters);
        /* A live object lies in the thrower's frame, above the record. */
        if (t.magic - FIRST_MAGIC < MAGIC_COUNT && t.object > stack.address)
            return describe(finder, &t, USP_WORDS_HANDLING);
    }
    return false;
}

bool usp_find_msvc_exception(const usp_finder *finder) {
    const usp_minidump_exception *exception = finder->process->exception;
    if (exception->code != USP_STATUS_MSVC_THROW)
        return search_stack(finder);
    thrown t = read_parameters(finder, exception->parameters);
    return exception->parameter_count >= 3 && describe(finder, &t, USP_WORDS_UNCAUGHT);
}
