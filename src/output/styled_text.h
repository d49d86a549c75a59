/* Text in a few styles, which show as colours on a terminal. */
#ifndef USP_OUTPUT_STYLED_TEXT_H
#define USP_OUTPUT_STYLED_TEXT_H

#include <stdbool.h>
#include <stdio.h>

typedef enum usp_text_style {
    USP_TEXT_PLAIN,
    USP_TEXT_STRONG,
    USP_TEXT_FAINT,
    USP_TEXT_ALARMING,
    USP_TEXT_DOUBTFUL,
} usp_text_style;

typedef struct usp_styled_stream {
    FILE *out;
    bool is_coloured;
} usp_styled_stream;

/* Writes `before` as it is, and then the untrusted `text`. If that is NULL or empty, it writes
 * neither. */
void usp_write_styled(const usp_styled_stream *stream, const char *before, usp_text_style style,
                      const char *text);

#endif
