/* Messages that a C library or a sanitizer has already put into words. Sources: glibc's
 * libc_fatal.c, bionic's android_set_abort_message.cpp, compiler-rt's asan_report.cpp, and the
 * assert.c of musl and of the Windows C runtimes. */
#include "runtime/last_words/finder.h"

enum {
    LARGEST_PAGE = 65536,
    MAX_CANDIDATES = 256,
    ANDROID_MAGIC_SIZE = 16,
    SANITIZER_STACK_SIZE = 8192,
    SANITIZER_RULE_LENGTH = 65, /* of the line of equals signs that starts a report */
    MAX_HEADLINE_LENGTH = 512,
    MUSL_STACK_SIZE = 384,
    MAX_LINE_NUMBER = 1 << 20, /* below every image, so that no pointer passes for one */
    WINDOWS_STACK_SIZE = 8192,
};

/* glibc's __abort_msg points to a mapping that holds its own size, and then one or more lines. */
static bool may_be_glibc_record(const usp_finder *finder, uint64_t record) {
    uint64_t size = record % USP_SMALLEST_PAGE ? 0 : usp_finder_probe(finder, record, 4);
    return size != 0 && size % USP_SMALLEST_PAGE == 0 && size <= LARGEST_PAGE;
}

static bool add_glibc_message(const usp_finder *finder, uint64_t record) {
    uint64_t size = usp_finder_probe(finder, record, sizeof(uint32_t));
    uint64_t message = record + sizeof(uint32_t);
    uint64_t end = message;
    while (end < record + size && usp_finder_probe(finder, end, 1) >= '\t')
        end++;
    return end > message && usp_finder_probe(finder, end - 1, 1) == '\n' &&
           usp_finder_probe(finder, end, 1) == 0 &&
           usp_finder_add_text(finder, message, end - message);
}

/* From Android 10 on, the loader points to the size and the text, which follow a magic number. */
static bool is_android_record(const usp_finder *finder, uint64_t record) {
    uint64_t page = record - ANDROID_MAGIC_SIZE;
    return finder->process->os == USP_OS_ANDROID && page % USP_SMALLEST_PAGE == 0 &&
           usp_finder_probe(finder, page, 8) == 0xb18e40886ac388f0 &&
           usp_finder_probe(finder, page + 8, 8) == 0xc6dfba755a1de0b5;
}

bool usp_find_abort_message(const usp_finder *finder) {
    size_t size_before = finder->text->size;
    size_t candidate_count = 0;
    for (size_t i = 0; i < finder->data_count; i++) {
        usp_data_range data = finder->data[i];
        usp_word_scan scan = usp_scan_words(finder, data.start, data.end - data.start);
        while (candidate_count < MAX_CANDIDATES && usp_scan_next(&scan)) {
            if (is_android_record(finder, scan.value))
                return usp_finder_add_text(finder, scan.value + finder->word, USP_LAST_WORDS_SIZE);
            if (!may_be_glibc_record(finder, scan.value))
                continue;
            if (add_glibc_message(finder, scan.value))
                return true;
            usp_safe_cut(finder->text, size_before);
            candidate_count++;
        }
    }
    return false;
}

/* The report's second line is "==PID==ERROR: AddressSanitizer: WHAT at pc ...". */
static bool add_headline(const usp_finder *finder, uint64_t report) {
    static const char label[] = "==ERROR: ";
    uint64_t line = report + SANITIZER_RULE_LENGTH + 1;
    uint64_t start = 0;
    uint64_t end = line;
    for (; end < line + MAX_HEADLINE_LENGTH; end++) {
        if (usp_finder_has_text(finder, end, "\n") || usp_finder_has_text(finder, end, " at pc ") ||
            usp_finder_has_text(finder, end, " (pc "))
            break;
        if (!start && usp_finder_has_text(finder, end, label))
            start = end + strlen(label);
    }
    end -= usp_finder_has_text(finder, end - 1, ":");
    return start && start < end && usp_finder_add_text(finder, start, end - start);
}

/* AddressSanitizer aborts while a local vector holds a copy of its report. */
bool usp_find_sanitizer_headline(const usp_finder *finder) {
    static const uint64_t equals_signs = 0x3d3d3d3d3d3d3d3d;
    usp_word_scan stack = usp_scan_words(finder, finder->sp, SANITIZER_STACK_SIZE);
    while (usp_scan_next(&stack))
        if (stack.value % USP_SMALLEST_PAGE == 0 &&
            usp_finder_probe(finder, stack.value, 8) == equals_signs)
            return add_headline(finder, stack.value);
    return false;
}

/* The Universal C Runtime aborts while a local buffer holds the message, in UTF-16. */
static bool find_windows_assertion(const usp_finder *finder) {
    static const char start[] = "Assertion failed: ";
    usp_word_scan stack = usp_scan_words(finder, finder->sp, WINDOWS_STACK_SIZE);
    while (usp_scan_next(&stack)) {
        size_t length = 0;
        while ((uint16_t)stack.value == start[0] && start[length] &&
               usp_finder_probe(finder, stack.address + 2 * length, 2) == (uint8_t)start[length])
            length++;
        if (length < strlen(start))
            continue;
        for (size_t i = 0; i < USP_LAST_WORDS_SIZE; i++) {
            uint64_t unit = usp_finder_probe(finder, stack.address + 2 * i, 2);
            if (unit < ' ')
                break;
            uint8_t character = unit <= '~' ? (uint8_t)unit : '?';
            usp_safe_add_bytes(finder->text, (usp_bytes){&character, 1});
        }
        return true;
    }
    return false;
}

/* Whether the x86_64 code before a return address takes the address of musl's format. */
static bool returns_to_musl_assert(const usp_finder *finder, uint64_t address) {
    enum { FUNCTION_SIZE = 64, LEA = 0x8d48, LEA_SIZE = 7 };
    for (uint64_t at = address - FUNCTION_SIZE; at < address - LEA_SIZE; at++) {
        if (usp_finder_uint(finder, at, 2) != LEA)
            continue;
        uint64_t distance = (uint64_t)usp_sign_extend(usp_finder_uint(finder, at + 3, 4), 32);
        if (usp_finder_has_text(finder, at + LEA_SIZE + distance,
                                "Assertion failed: %s (%s: %s: %d)"))
            return true;
    }
    return false;
}

static uint64_t image_around(const usp_finder *finder, uint64_t address) {
    const usp_dying_process *process = finder->process;
    return address < USP_SMALLEST_PAGE ? 0 : process->image_start(process->context, address);
}

/* `arguments` may hold the expression, the file, the function and the line. */
static bool add_musl_arguments(const usp_finder *finder, uint64_t arguments) {
    static const char *const before[] = {"Assertion failed: ", " (", ": "};
    uint64_t line = usp_finder_probe(finder, arguments + 3 * finder->word, 8);
    if (line == 0 || line > MAX_LINE_NUMBER)
        return false;
    for (size_t i = 0; i < USP_COUNT_OF(before); i++) {
        uint64_t string = usp_finder_probe(finder, arguments + i * finder->word, 8);
        usp_safe_add(finder->text, before[i]);
        if (!image_around(finder, string) ||
            !usp_finder_add_text(finder, string, USP_LAST_WORDS_SIZE))
            return false;
    }
    usp_safe_add_decimal(finder->text, ": ", line, 0);
    usp_safe_add(finder->text, ")");
    return true;
}

/* musl keeps no message. But on x86_64, the place where fprintf saved its arguments becomes a part
 * of the frame of raise() that nothing writes to. */
static bool find_musl_assertion(const usp_finder *finder) {
    uint64_t library = image_around(finder, finder->process->registers->values[finder->arch->pc]);
    bool has_failed = false;
    usp_word_scan stack = usp_scan_words(finder, finder->sp, MUSL_STACK_SIZE);
    while (library && !has_failed && usp_scan_next(&stack))
        has_failed = image_around(finder, stack.value) == library &&
                     returns_to_musl_assert(finder, stack.value);
    size_t size_before = finder->text->size;
    for (uint64_t at = finder->sp; has_failed && at < stack.address; at += finder->word) {
        if (add_musl_arguments(finder, at))
            return true;
        usp_safe_cut(finder->text, size_before);
    }
    return false;
}

bool usp_find_failed_assertion(const usp_finder *finder) {
    if (finder->process->os == USP_OS_WINDOWS)
        return find_windows_assertion(finder);
    return finder->arch->cpu == USP_CPU_X86_64 && find_musl_assertion(finder);
}
