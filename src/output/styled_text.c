#include "output/styled_text.h"

#include "output/text.h"

static void set_style(const usp_styled_stream *stream, usp_text_style style) {
    static const char *const codes[] = {
        [USP_TEXT_PLAIN] = "0",       [USP_TEXT_STRONG] = "1",    [USP_TEXT_FAINT] = "2",
        [USP_TEXT_ALARMING] = "1;31", [USP_TEXT_DOUBTFUL] = "33",
    };
    if (stream->is_coloured)
        fprintf(stream->out, "\033[%sm", codes[style]);
}

void usp_write_styled(const usp_styled_stream *stream, const char *before, usp_text_style style,
                      const char *text) {
    if (!text || !text[0])
        return;
    fputs(before, stream->out);
    set_style(stream, style);
    usp_write_plain(stream->out, text, "");
    set_style(stream, USP_TEXT_PLAIN);
}
