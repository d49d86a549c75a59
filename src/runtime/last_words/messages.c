/* Messages that a C library or a sanitizer has already put into words. Sources: glibc's
 * libc_fatal.c, bionic's android_set_abort_message.cpp, compiler-rt's asan_report.cpp, and the
 * assert.c of musl and of the Windows C runtimes. */
#include "runtime/last_words/finder.h"

enum {
    LARGEST_PAGE = 65536,
    ANDROID_MAGIC_SIZE = 16,
    SANITIZER_STACK_SIZE = 8192,
    SANITIZER_RULE_LENGTH = 65, /* of the line of equals signs that starts a report */
    MAX_HEADLINE_LENGTH = 512,
    WINDOWS_STACK_SIZE = 8192,
};

/* glibc's __abort_msg points to pages of their own: their size, and then one or more lines. */
static bool add_glibc_message(const usp_finder *finder, uint64_t record) {
    uint64_t size = usp_finder_probe(finder, record, sizeof(uint32_t));
    if (size == 0 || size % USP_SMALLEST_PAGE != 0 || size > LARGEST_PAGE)
        return false;
    uint64_t message = record + sizeof(uint32_t);
    uint64_t end = message;
    while (end < record + size && usp_finder_probe(finder, end, 1) >= '\t')
        end++;
    return end > message && usp_finder_probe(finder, end - 1, 1) == '\n' &&
           usp_finder_probe(finder, end, 1) == 0 &&
           usp_finder_add_text(finder, message, end - message);
}

/* From Android 10 on, the loader points to the size and the text, which follow a magic number. */
static bool add_android_message(const usp_finder *finder, uint64_t record) {
    uint64_t page = record - ANDROID_MAGIC_SIZE;
    return usp_finder_probe(finder, page, 8) == 0xb18e40886ac388f0 &&
           usp_finder_probe(finder, page + 8, 8) == 0xc6dfba755a1de0b5 &&
           usp_finder_add_text(finder, record + finder->word, USP_LAST_WORDS_SIZE);
}

bool usp_find_abort_message(const usp_finder *finder) {
    enum { MAX_CANDIDATES = 4096 };
    size_t size_before = finder->text->size;
    size_t candidate_count = 0;
    for (size_t i = 0; i < finder->data_count; i++) {
        usp_address_range data = finder->data[i];
        usp_word_scan scan = usp_scan_words(finder, data.start, data.end - data.start);
        while (usp_scan_next(&scan) && candidate_count < MAX_CANDIDATES) {
            uint64_t offset = scan.value % USP_SMALLEST_PAGE;
            bool is_android = offset == ANDROID_MAGIC_SIZE && finder->process->os == USP_OS_ANDROID;
            if (scan.value < USP_SMALLEST_PAGE || (offset != 0 && !is_android))
                continue;
            if ((is_android ? add_android_message : add_glibc_message)(finder, scan.value))
                return true;
            usp_safe_cut(finder->text, size_before);
            candidate_count += usp_finder_probe(finder, scan.value, sizeof(uint32_t)) != 0;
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

bool usp_find_failed_assertion(const usp_finder *finder) {
    return finder->process->os == USP_OS_WINDOWS && find_windows_assertion(finder);
}
