/* Takes a line of a report apart, from its front ("scan") or from its back ("cut"). A call that
 * returns false leaves the text and any number as they were. Each takes time linear in the text.
 *
 * Pasting changes the space between words. So blanks before an item are passed over, and a space in
 * a phrase matches any run of blanks. */
#ifndef USP_SOURCE_REPORT_SCAN_H
#define USP_SOURCE_REPORT_SCAN_H

#include "base/text.h"
#include "module/identity.h"

usp_bytes usp_trim_blanks(usp_bytes text);
bool usp_text_has(usp_bytes text, const char *phrase);
/* The part of `text` before `rest`, which is what remains of it. */
usp_bytes usp_text_before(usp_bytes text, usp_bytes rest);

bool usp_scan_phrase(usp_bytes *text, const char *phrase);
/* Takes all up to the end of the phrase's first occurrence. `before` may be NULL. */
bool usp_scan_through(usp_bytes *text, const char *phrase, usp_bytes *before);
/* The digits may have "0x" before them. */
bool usp_scan_hex(usp_bytes *text, uint64_t *value);
bool usp_scan_decimal(usp_bytes *text, uint64_t *value);
/* Pairs of digits, which dashes may separate. Returns the number of bytes, or 0 if they are too
 * many or a digit is left over. */
size_t usp_scan_hex_bytes(usp_bytes *text, uint8_t *bytes, size_t capacity);
bool usp_scan_build_id(usp_bytes *text, usp_identity *identity);
/* "2024-05-31 23:59:59.123 +0200", as seconds since 1970. Without a zone, it is taken for UTC. */
bool usp_scan_time(usp_bytes *text, uint64_t *seconds);

bool usp_cut_suffix(usp_bytes *text, const char *suffix);
/* Takes all from the start of the last `separator`, and gives what came after that. */
bool usp_cut_after_last(usp_bytes *text, const char *separator, usp_bytes *after);
/* Takes "(...)" if it stands apart from the word before, and gives what is inside. */
bool usp_cut_group(usp_bytes *text, usp_bytes *inside);
/* Each takes a separator and a number, such as "+0x1f" or ":12". */
bool usp_cut_hex(usp_bytes *text, const char *separator, uint64_t *value);
bool usp_cut_decimal(usp_bytes *text, const char *separator, uint64_t *value);

/* What stays the same in the prefixes that a log gives to one writer's lines. All zero is none. */
typedef struct usp_log_prefix {
    size_t word_count;
    uint64_t letters; /* a hash of the letters; the digits are times and counters */
    /* The punctuation that ends the last word, and how often that word has it. The message may
     * follow without a space, as it does after ">" in a mail and "1>" in Visual Studio. */
    uint8_t last_mark;
    size_t mark_count;
} usp_log_prefix;

usp_log_prefix usp_log_prefix_of(usp_bytes text);
/* Takes as many words as the prefix has, whoever wrote the line. */
usp_bytes usp_take_log_prefix(usp_bytes *line, usp_log_prefix prefix);
/* False if the line is another writer's. */
bool usp_scan_log_prefix(usp_bytes *line, usp_log_prefix prefix);

#endif
