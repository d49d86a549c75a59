#include "output/terminal.h"

#include "output/text.h"

enum { LONGEST_NAME = 100 }; /* bytes */

usp_terminal_style usp_terminal_style_of(bool with_colour) {
    if (!with_colour)
        return (usp_terminal_style){"", "", "", "", ""};
    return (usp_terminal_style){"\033[1m", "\033[2m", "\033[31m", "\033[34m", "\033[0m"};
}

void usp_write_short_name(FILE *out, const char *name) {
    if (strlen(name) <= LONGEST_NAME) {
        usp_write_plain(out, name, "");
        return;
    }
    int length = LONGEST_NAME;
    while (length > 0 && (name[length] & 0xc0) == 0x80) /* within a UTF-8 character */
        length--;
    char start[LONGEST_NAME + 4];
    usp_format(start, sizeof start, "%.*s...", length, name);
    usp_write_plain(out, start, "");
}

void usp_write_function(FILE *out, const usp_profile *profile, uint32_t function,
                        const usp_terminal_style *style) {
    const usp_profile_function *row = &profile->functions.items[function];
    usp_write_short_name(out, usp_profile_text(profile, row->name));
    if (row->module_name) {
        fprintf(out, "  %s(", style->faint);
        usp_write_short_name(out, usp_profile_text(profile, row->module_name));
        fprintf(out, ")%s", style->plain);
    }
}
