#include "format/minidump/microdump.h"

#include "base/text.h"

/* Takes `text` off up to and including the first `word`. False, with `text` left alone, if there is
 * none. */
static bool skip_past(usp_bytes *text, const char *word) {
    size_t size = strlen(word);
    for (usp_bytes rest = *text; rest.size >= size; rest = usp_bytes_clip(rest, 1, UINT64_MAX)) {
        if (rest.data[0] == (uint8_t)word[0] && usp_bytes_start_with(rest, word, size)) {
            *text = usp_bytes_clip(rest, size, UINT64_MAX);
            return true;
        }
    }
    return false;
}

static bool skip_prefix(usp_bytes *line) {
    return skip_past(line, "google-breakpad") && skip_past(line, ": ");
}

bool usp_microdump_find(usp_bytes log, usp_microdump *dump) {
    for (usp_bytes line; usp_take_line(&log, &line);) {
        bool is_tagged = skip_prefix(&line);
        static const char opening[] = "-----BEGIN BREAKPAD MICRODUMP-----";
        if (!usp_bytes_start_with(line, opening, strlen(opening)))
            continue;
        usp_bytes after = log;
        bool is_whole = skip_past(&after, "-----END BREAKPAD MICRODUMP-----");
        usp_bytes lines = usp_bytes_clip(log, 0, log.size - (is_whole ? after.size : 0));
        *dump = (usp_microdump){lines, is_tagged, is_whole};
        return true;
    }
    return false;
}

bool usp_microdump_next(usp_microdump *dump, usp_microdump_kind kind, usp_bytes *fields) {
    while (usp_take_line(&dump->lines, fields)) {
        if (dump->is_tagged && !skip_prefix(fields))
            continue;
        usp_bytes letter = usp_take_word(fields);
        if (letter.size == 1 && letter.data[0] == (uint8_t)kind)
            return true;
    }
    return false;
}
