/* The panic or fatal error with which a Go program aborts, as it does under GOTRACEBACK=crash.
 * Source: the runtime's runtime2.go, panic.go and print.go. Only the first fields of its records
 * are the same in all versions, so the others are recognised by where they lead. */
#include "runtime/last_words/finder.h"

enum {
    /* The first words of a goroutine's record. A thread's record starts with a pointer to its
     * system goroutine. */
    STACK_LOW_FIELD,
    STACK_HIGH_FIELD,
    PANIC_FIELD = 4,
    THREAD_FIELD = 6,

    SEARCHED_THREAD_WORDS = 64,
    SEARCHED_STACK_WORDS = 128,
    KIND_OFFSET = 7, /* in a type's record, after two sizes */
    KIND_MASK = 31,
    STRING_KIND = 24,
    BACKLOG_SIZE = 512,
};

static uint64_t field(const usp_finder *finder, uint64_t object, uint64_t index) {
    return usp_finder_probe(finder, object + index * finder->word, finder->arch->word_size);
}

/* The thread that runs a goroutine, or 0 if `goroutine` does not point at a goroutine's record. */
static uint64_t thread_of(const usp_finder *finder, uint64_t goroutine) {
    uint64_t thread = goroutine % finder->word ? 0 : field(finder, goroutine, THREAD_FIELD);
    uint64_t own = field(finder, thread, 0);
    bool has_stack = field(finder, own, STACK_LOW_FIELD) < field(finder, own, STACK_HIGH_FIELD);
    return has_stack && own != thread && field(finder, own, THREAD_FIELD) == thread ? thread : 0;
}

/* The crashed thread is known by its stack, which is that of one of the thread's goroutines. */
static bool is_crashed_goroutine(const usp_finder *finder, uint64_t goroutine) {
    uint64_t thread = thread_of(finder, goroutine);
    usp_word_scan fields = usp_scan_words(finder, thread, SEARCHED_THREAD_WORDS * finder->word);
    while (thread && usp_scan_next(&fields))
        if (field(finder, fields.value, STACK_LOW_FIELD) <= finder->sp &&
            finder->sp < field(finder, fields.value, STACK_HIGH_FIELD) &&
            thread_of(finder, fields.value) == thread)
            return true;
    return false;
}

static uint64_t find_thread(const usp_finder *finder) {
    const usp_registers *registers = finder->process->registers;
    for (unsigned i = 0; i < finder->arch->register_count; i++)
        if (usp_registers_has(registers, i) && is_crashed_goroutine(finder, registers->values[i]))
            return thread_of(finder, registers->values[i]);
    usp_word_scan stack = usp_scan_words(finder, finder->sp, SEARCHED_STACK_WORDS * finder->word);
    while (usp_scan_next(&stack))
        if (is_crashed_goroutine(finder, stack.value))
            return thread_of(finder, stack.value);
    return 0;
}

/* Before it prints a panic, the runtime replaces an error or a Stringer by its text. */
static bool add_panic_value(const usp_finder *finder, uint64_t value) {
    uint64_t type = field(finder, value, 0);
    uint64_t string = field(finder, value, 1);
    if (usp_finder_word(finder, type) != 2 * finder->word ||
        (usp_finder_uint(finder, type + 2 * finder->word + KIND_OFFSET, 1) & KIND_MASK) !=
            STRING_KIND)
        return false;
    usp_finder_add_message(finder, usp_finder_word(finder, string),
                           usp_finder_word(finder, string + finder->word));
    return true;
}

static bool add_panic(const usp_finder *finder, uint64_t thread) {
    usp_word_scan fields = usp_scan_words(finder, thread, SEARCHED_THREAD_WORDS * finder->word);
    while (usp_scan_next(&fields)) {
        uint64_t panic = field(finder, fields.value, PANIC_FIELD);
        if (!panic || thread_of(finder, fields.value) != thread)
            continue;
        usp_safe_add(finder->text, "panic");
        /* Some versions have a pointer before the value. */
        if (!add_panic_value(finder, panic + finder->word) && !add_panic_value(finder, panic))
            usp_safe_add(finder->text, " with a value that is not text");
        return true;
    }
    return false;
}

/* The runtime keeps a ring of what it printed before it began to die. */
static bool add_line_at(const usp_finder *finder, uint64_t start) {
    for (uint64_t length = 0; length < BACKLOG_SIZE; length++) {
        uint64_t character = usp_finder_probe(finder, start + length, 1);
        if (character < ' ')
            return character == '\n' && usp_finder_add_text(finder, start, length);
    }
    return false;
}

static bool add_fatal_error(const usp_finder *finder) {
    for (size_t i = 0; i < finder->data_count; i++) {
        usp_data_range data = finder->data[i];
        /* Only zeroed data is searched, since the runtime's initialised data has such a line
         * too. */
        uint64_t start = usp_min(usp_max(data.start, data.first_zeroed), data.end);
        usp_word_scan scan = usp_scan_words(finder, start, data.end - start);
        while (usp_scan_next(&scan))
            for (unsigned byte = 0; scan.value && byte < finder->word; byte++)
                if ((uint8_t)(scan.value >> 8 * byte) == 'f' &&
                    usp_finder_has_text(finder, scan.address + byte, "fatal error: "))
                    return add_line_at(finder, scan.address + byte);
    }
    return false;
}

bool usp_find_go_panic(const usp_finder *finder) {
    uint64_t thread = find_thread(finder);
    return thread && (add_fatal_error(finder) || add_panic(finder, thread));
}
