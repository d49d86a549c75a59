#include "source/report/scan.h"

#include "base/date.h"
#include "base/map.h"

#include <ctype.h>

enum {
    FIRST_YEAR = 1970,
    LAST_YEAR = 9999,
    MONTHS = 12,
    MINUTES_IN_HOUR = 60,
    SECONDS_IN_MINUTE = 60,
    HOURS_IN_DAY = 24,
    MOST_DAYS = 31,
    LARGEST_ZONE = 1400, /* hours and minutes, run together */
};

static bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static usp_bytes from(usp_bytes text, size_t start) {
    return usp_bytes_clip(text, start, UINT64_MAX);
}

static size_t skip_blanks(usp_bytes text, size_t at) {
    while (at < text.size && is_blank(text.data[at]))
        at++;
    return at;
}

usp_bytes usp_trim_blanks(usp_bytes text) {
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    return from(text, skip_blanks(text, 0));
}

bool usp_text_has(usp_bytes text, const char *phrase) {
    return usp_scan_through(&text, phrase, NULL);
}

usp_bytes usp_text_before(usp_bytes text, usp_bytes rest) {
    return usp_bytes_clip(text, 0, text.size - rest.size);
}

/* Where the phrase ends if it starts at `at`; else 0. */
static size_t match(usp_bytes text, size_t at, const char *phrase) {
    for (; *phrase; phrase++) {
        if (at >= text.size)
            return 0;
        if (*phrase == ' ' && is_blank(text.data[at]))
            at = skip_blanks(text, at);
        else if (text.data[at++] != (uint8_t)*phrase)
            return 0;
    }
    return at;
}

bool usp_scan_phrase(usp_bytes *text, const char *phrase) {
    size_t end = match(*text, skip_blanks(*text, 0), phrase);
    if (end)
        *text = from(*text, end);
    return end != 0;
}

/* The next place where a phrase that starts with `first` may start, or the text's size. */
static size_t find_start(usp_bytes text, size_t at, char first) {
    if (first == ' ') {
        while (at < text.size && !is_blank(text.data[at]))
            at++;
        return at;
    }
    const uint8_t *found = at < text.size ? memchr(text.data + at, first, text.size - at) : NULL;
    return found ? (size_t)(found - text.data) : text.size;
}

bool usp_scan_through(usp_bytes *text, const char *phrase, usp_bytes *before) {
    for (size_t at = find_start(*text, 0, phrase[0]); at < text->size;) {
        size_t end = match(*text, at, phrase);
        if (end) {
            if (before)
                *before = usp_trim_blanks(usp_bytes_clip(*text, 0, at));
            *text = from(*text, end);
            return true;
        }
        at = find_start(*text, skip_blanks(*text, at + (phrase[0] != ' ')), phrase[0]);
    }
    return false;
}

static usp_bytes take_digits(usp_bytes *text, int (*is_digit)(int)) {
    size_t size = 0;
    while (size < text->size && is_digit(text->data[size]))
        size++;
    usp_bytes digits = usp_bytes_clip(*text, 0, size);
    *text = from(*text, size);
    return digits;
}

typedef bool number_parser(usp_bytes digits, uint64_t *value);

/* Leaves the value as it was if there is no number. */
static bool parse_number(number_parser *parse, usp_bytes digits, uint64_t *value) {
    uint64_t parsed = 0;
    if (!parse(digits, &parsed))
        return false;
    *value = parsed;
    return true;
}

bool usp_scan_hex(usp_bytes *text, uint64_t *value) {
    usp_bytes rest = from(*text, skip_blanks(*text, 0));
    usp_scan_phrase(&rest, "0x");
    if (!parse_number(usp_parse_hex, take_digits(&rest, isxdigit), value))
        return false;
    *text = rest;
    return true;
}

bool usp_scan_decimal(usp_bytes *text, uint64_t *value) {
    usp_bytes rest = from(*text, skip_blanks(*text, 0));
    if (!parse_number(usp_parse_decimal, take_digits(&rest, isdigit), value))
        return false;
    *text = rest;
    return true;
}

size_t usp_scan_hex_bytes(usp_bytes *text, uint8_t *bytes, size_t capacity) {
    usp_bytes rest = from(*text, skip_blanks(*text, 0));
    size_t count = 0;
    while (rest.size && isxdigit(rest.data[0])) {
        uint64_t byte = 0;
        if (count == capacity || rest.size < 2 || !usp_parse_hex(usp_bytes_clip(rest, 0, 2), &byte))
            return 0;
        bytes[count++] = (uint8_t)byte;
        rest = from(rest, rest.size > 2 && rest.data[2] == '-' ? 3 : 2);
    }
    if (count)
        *text = rest;
    return count;
}

bool usp_scan_build_id(usp_bytes *text, usp_identity *identity) {
    uint8_t id[USP_MAX_BUILD_ID_SIZE];
    size_t size = usp_scan_hex_bytes(text, id, sizeof id);
    if (size)
        usp_identity_set_build_id(identity, (usp_bytes){id, size});
    return size > 0;
}

static bool scan_field(usp_bytes *text, const char *before, uint64_t least, uint64_t most,
                       uint64_t *value) {
    return (!before || usp_scan_phrase(text, before)) && usp_scan_decimal(text, value) &&
           *value >= least && *value <= most;
}

/* Gives the start of the day, in seconds since 1970. */
static bool scan_date(usp_bytes *text, uint64_t *midnight) {
    uint64_t year = 0;
    uint64_t month = 0;
    uint64_t day = 0;
    if (!scan_field(text, NULL, FIRST_YEAR, LAST_YEAR, &year) ||
        !scan_field(text, "-", 1, MONTHS, &month) || !scan_field(text, "-", 1, MOST_DAYS, &day))
        return false;
    *midnight = usp_date_to_seconds(
        (usp_date){.year = (unsigned)year, .month = (unsigned)month, .day = (unsigned)day});
    return true;
}

/* How many minutes the zone is ahead of UTC. */
static int64_t scan_zone(usp_bytes *text) {
    bool is_behind = usp_scan_phrase(text, "-");
    uint64_t zone = 0;
    uint64_t minutes = 0;
    if (!scan_field(text, is_behind ? NULL : "+", 0, LARGEST_ZONE, &zone))
        return 0;
    if (!scan_field(text, ":", 0, MINUTES_IN_HOUR, &minutes)) {
        minutes = zone % 100;
        zone /= 100;
    }
    int64_t lead = (int64_t)(zone * MINUTES_IN_HOUR + minutes);
    return is_behind ? -lead : lead;
}

bool usp_scan_time(usp_bytes *text, uint64_t *seconds) {
    usp_bytes rest = *text;
    uint64_t midnight = 0;
    uint64_t hour = 0;
    uint64_t minute = 0;
    uint64_t second = 0;
    if (!scan_date(&rest, &midnight))
        return false;
    usp_scan_phrase(&rest, "T");
    if (!scan_field(&rest, NULL, 0, HOURS_IN_DAY, &hour) ||
        !scan_field(&rest, ":", 0, MINUTES_IN_HOUR, &minute) ||
        !scan_field(&rest, ":", 0, SECONDS_IN_MINUTE, &second))
        return false;
    if (usp_scan_phrase(&rest, "."))
        take_digits(&rest, isdigit);
    int64_t minutes = (int64_t)(midnight / SECONDS_IN_MINUTE + hour * MINUTES_IN_HOUR + minute) -
                      scan_zone(&rest);
    if (minutes < 0)
        return false;
    *seconds = (uint64_t)minutes * SECONDS_IN_MINUTE + second;
    *text = rest;
    return true;
}

bool usp_cut_suffix(usp_bytes *text, const char *suffix) {
    size_t size = strlen(suffix);
    if (text->size < size || !usp_text_is(from(*text, text->size - size), suffix))
        return false;
    *text = usp_trim_blanks(usp_bytes_clip(*text, 0, text->size - size));
    return true;
}

bool usp_cut_after_last(usp_bytes *text, const char *separator, usp_bytes *after) {
    size_t size = strlen(separator);
    for (size_t at = text->size; at-- > 0;) {
        if (text->size - at >= size && memcmp(text->data + at, separator, size) == 0) {
            *after = usp_trim_blanks(from(*text, at + size));
            *text = usp_trim_blanks(usp_bytes_clip(*text, 0, at));
            return true;
        }
    }
    return false;
}

bool usp_cut_group(usp_bytes *text, usp_bytes *inside) {
    if (text->size == 0 || text->data[text->size - 1] != ')')
        return false;
    size_t depth = 0;
    size_t at = text->size;
    do {
        at--;
        depth += text->data[at] == ')';
        depth -= text->data[at] == '(';
    } while (depth > 0 && at > 0);
    if (depth > 0 || (at > 0 && !is_blank(text->data[at - 1])))
        return false;
    *inside = usp_bytes_clip(*text, at + 1, text->size - at - 2);
    *text = usp_trim_blanks(usp_bytes_clip(*text, 0, at));
    return true;
}

static bool cut_number(usp_bytes *text, const char *separator, number_parser *parse,
                       uint64_t *value) {
    usp_bytes rest = *text;
    usp_bytes digits;
    if (!usp_cut_after_last(&rest, separator, &digits) || !parse_number(parse, digits, value))
        return false;
    *text = rest;
    return true;
}

bool usp_cut_hex(usp_bytes *text, const char *separator, uint64_t *value) {
    return cut_number(text, separator, usp_parse_hex, value);
}

bool usp_cut_decimal(usp_bytes *text, const char *separator, uint64_t *value) {
    return cut_number(text, separator, usp_parse_decimal, value);
}

usp_log_prefix usp_log_prefix_of(usp_bytes text) {
    usp_log_prefix prefix = {0};
    for (size_t i = 0; i < text.size; i++)
        if (isalpha(text.data[i]))
            prefix.letters = usp_hash_u64(prefix.letters + text.data[i]);
    usp_bytes last_word = {0};
    for (usp_bytes word; (word = usp_take_word(&text)).size; last_word = word)
        prefix.word_count++;
    if (last_word.size && ispunct(last_word.data[last_word.size - 1]))
        prefix.last_mark = last_word.data[last_word.size - 1];
    for (size_t i = 0; prefix.last_mark && i < last_word.size; i++)
        prefix.mark_count += last_word.data[i] == prefix.last_mark;
    return prefix;
}

/* How much of a line's word belongs to the prefix that ends in it. */
static size_t size_in_prefix(usp_bytes word, usp_log_prefix prefix) {
    size_t seen = 0;
    for (size_t i = 0; prefix.mark_count && i < word.size; i++)
        if (word.data[i] == prefix.last_mark && ++seen == prefix.mark_count)
            return i + 1;
    return word.size;
}

usp_bytes usp_take_log_prefix(usp_bytes *line, usp_log_prefix prefix) {
    usp_bytes whole = *line;
    usp_bytes word = {0};
    for (size_t i = 0; i < prefix.word_count && line->size; i++)
        word = usp_take_word(line);
    size_t size = size_in_prefix(word, prefix);
    if (size < word.size)
        *line = from(whole, (size_t)(word.data - whole.data) + size);
    return usp_text_before(whole, *line);
}

bool usp_scan_log_prefix(usp_bytes *line, usp_log_prefix prefix) {
    usp_bytes rest = *line;
    if (usp_log_prefix_of(usp_take_log_prefix(&rest, prefix)).letters != prefix.letters)
        return false;
    *line = rest;
    return true;
}
