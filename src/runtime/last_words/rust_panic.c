/* The panic with which a Rust program aborts. Source: std's panicking.rs. The function that called
 * the panic hook is still on the stack, and so is what it gave the hook: a reference to the
 * payload, and one to the location. The order of fields is the compiler's choice. */
#include "runtime/last_words/finder.h"

enum {
    SEARCHED_STACK_SIZE = 1024, /* no deeper, since old panics leave their traces in large frames */
    MAX_PAYLOAD_DISTANCE = 1024,
    MAX_PATH_LENGTH = 1024,
    MAX_LINE = 1 << 24,
    MAX_MESSAGE_LENGTH = 1 << 24,
    FIELD_REACH = 3, /* in words, from the reference to the payload */
};

typedef struct string {
    uint64_t address, length;
} string;

static uint64_t field(const usp_finder *finder, uint64_t object, uint64_t index) {
    return usp_finder_word(finder, object + index * finder->word);
}

/* The payload is a &str or a String, as the size in its table of methods shows. */
static string read_payload(const usp_finder *finder, uint64_t payload, uint64_t methods) {
    uint64_t size = field(finder, methods, 1);
    if (field(finder, methods, 2) != finder->word || !field(finder, methods, 3))
        return (string){0};
    uint64_t words[] = {field(finder, payload, 0), field(finder, payload, 1),
                        field(finder, payload, 2)};
    if (size == 2 * finder->word)
        return (string){words[0], words[1]};
    if (size != 3 * finder->word)
        return (string){0};
    /* The pointer and the capacity come in either order, and then the length. */
    bool is_in_capacity = words[2] <= usp_min(words[0], words[1]);
    return is_in_capacity ? (string){usp_max(words[0], words[1]), words[2]} : (string){0};
}

static bool add_location(const usp_finder *finder, uint64_t location) {
    string file = {field(finder, location, 0), field(finder, location, 1)};
    uint64_t line = usp_finder_uint(finder, location + 2 * finder->word, sizeof(uint32_t));
    uint64_t column = usp_finder_uint(finder, location + 2 * finder->word + 4, sizeof(uint32_t));
    if (file.length <= 3 || file.length > MAX_PATH_LENGTH || line == 0 || line > MAX_LINE ||
        column == 0 || column > MAX_LINE ||
        !usp_finder_has_text(finder, file.address + file.length - 3, ".rs"))
        return false;
    usp_safe_add(finder->text, "panicked at ");
    usp_finder_add_text(finder, file.address, file.length);
    usp_safe_add_decimal(finder->text, ":", line, 0);
    usp_safe_add_decimal(finder->text, ":", column, 0);
    return true;
}

static bool add_location_near(const usp_finder *finder, uint64_t reference) {
    for (uint64_t distance = 1; distance <= FIELD_REACH; distance++)
        if (add_location(finder, field(finder, reference, 1 + distance)) ||
            add_location(finder, usp_finder_word(finder, reference - distance * finder->word)))
            return true;
    return false;
}

bool usp_find_rust_panic(const usp_finder *finder) {
    usp_word_scan stack = usp_scan_words(finder, finder->sp, SEARCHED_STACK_SIZE);
    while (usp_scan_next(&stack)) {
        uint64_t payload = stack.value;
        if (payload <= stack.address || payload - stack.address > MAX_PAYLOAD_DISTANCE)
            continue;
        string message = read_payload(finder, payload, field(finder, stack.address, 1));
        if (message.length == 0 || message.length > MAX_MESSAGE_LENGTH ||
            !add_location_near(finder, stack.address))
            continue;
        usp_finder_add_message(finder, message.address, message.length);
        return true;
    }
    return false;
}
