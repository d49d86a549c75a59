/* A flame graph as a picture, for documents and bug reports. It has no script, since most places
 * that show pictures would not run one; each box has a title, which browsers show on hovering. */
#include "output/profile_formats.h"
#include "output/text.h"
#include "profile/boxes.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    HEADING_HEIGHT = 56,
    ROW_HEIGHT = 16,
    MOST_ROWS = 1000,
    LONGEST_TITLE = 300, /* in characters, like the next */
    LONGEST_HEADING = 60,
    FIRST_WIDE_CHARACTER = 0x1100,
};

#define GRAPH_WIDTH ((double)(WIDTH - 2 * MARGIN))
#define TEXT_INDENT 3.0
#define SHORTEST_LABEL 3.0  /* in characters */
#define CHARACTER_WIDTH 6.7 /* of a monospaced font of 11 pixels */
#define NARROWEST_BOX 0.2   /* in pixels */

typedef struct colour {
    int red, green, blue;
} colour;

static const colour grey = {221, 224, 229}, pink = {245, 185, 180};
static const colour pale_red = {250, 215, 208}, strong_red = {240, 100, 85};
static const colour pale_blue = {208, 224, 250}, strong_blue = {95, 150, 240};

typedef struct writer {
    FILE *out;
    const usp_profile *profile;
    const usp_comparison *comparison; /* or NULL */
    usp_boxes boxes;
    uint64_t whole;
    double largest_change; /* of any box */
} writer;

/* Writes the text, or else its start and two dots, in at most `room` widths of a character. */
static void write_text(FILE *out, const char *text, size_t room) {
    usp_bytes bytes = {(const uint8_t *)text, strnlen(text, 4 * (room + 1))};
    size_t used = 0;
    size_t cut = 0;
    for (size_t at = 0; at < bytes.size && used <= room;) {
        uint32_t code_point = 0;
        at += (size_t)usp_max(usp_utf8_decode(usp_bytes_clip(bytes, at, 4), &code_point), 1);
        used += code_point >= FIRST_WIDE_CHARACTER ? 2 : 1;
        cut = used + 2 <= room ? at : cut;
    }
    char start[4 * (LONGEST_TITLE + 1) + 1];
    usp_format(start, sizeof start, "%.*s%s", (int)(used <= room ? bytes.size : cut), text,
               used <= room ? "" : "..");
    usp_write_xml_text(out, start);
}

static colour blend(colour from, colour to, double part) {
    return (colour){from.red + (int)((to.red - from.red) * part),
                    from.green + (int)((to.green - from.green) * part),
                    from.blue + (int)((to.blue - from.blue) * part)};
}

static double fraction_of(const char *text) {
    return (double)(usp_hash_u64(usp_hash_bytes(text, strnlen(text, LONGEST_TITLE))) % 256) / 255;
}

/* Native code is warm, a language's green and the kernel's blue. Each module has a shade of its
 * own, which its functions vary a little so that neighbours stand apart. */
static colour colour_by_owner(const writer *w, const usp_box *box) {
    const usp_profile *profile = w->profile;
    if (!usp_frame_is_code(box->frame))
        return box->frame->kind == USP_FRAME_IS_MARK ? pink : grey;
    double shade = fraction_of(box->name);
    if (box->frame->owner != USP_NO_OWNER) {
        const usp_profile_module *module = &profile->modules.items[box->frame->owner];
        if (module->is_language)
            return blend((colour){140, 210, 140}, (colour){190, 230, 150}, shade);
        if (module->is_kernel)
            return blend((colour){160, 200, 235}, (colour){190, 220, 245}, shade);
        shade = 0.7 * fraction_of(usp_profile_text(profile, module->name)) + 0.3 * shade;
    }
    return blend((colour){245, 145, 100}, (colour){250, 220, 110}, shade);
}

static double share_on(const writer *w, const usp_box *box, usp_side side) {
    return 100 * (double)box->totals[side] / (double)w->comparison->wholes[side];
}

/* In points; 0 where chance explains the difference. */
static double change_of(const writer *w, const usp_box *box) {
    if (!usp_comparison_is_beyond_chance(w->comparison, box->totals))
        return 0;
    return share_on(w, box, USP_AFTER) - share_on(w, box, USP_BEFORE);
}

static colour colour_by_change(const writer *w, const usp_box *box) {
    double change = change_of(w, box);
    if (change > 0)
        return blend(pale_red, strong_red, change / w->largest_change);
    return change < 0 ? blend(pale_blue, strong_blue, -change / w->largest_change) : grey;
}

static void write_title(const writer *w, const usp_box *box) {
    char weight[USP_WEIGHT_TEXT_SIZE];
    fputs("<title>", w->out);
    write_text(w->out, box->name, LONGEST_TITLE);
    if (w->comparison) {
        double before = share_on(w, box, USP_BEFORE);
        double after = share_on(w, box, USP_AFTER);
        fprintf(w->out, " (%.2f%% before, %.2f%% after, %+.2f points)", before, after,
                after - before);
    } else {
        fputs(" (", w->out);
        usp_write_xml_text(
            w->out, usp_format_weight(w->profile, box->totals[w->profile->main_column], weight));
        fprintf(w->out, ", %.2f%%)", 100 * box->width);
    }
    fputs("</title>", w->out);
}

static void write_box(const writer *w, const usp_box *box) {
    double left = (double)MARGIN + box->left * GRAPH_WIDTH;
    double width = box->width * GRAPH_WIDTH;
    unsigned top = HEADING_HEIGHT + box->depth * ROW_HEIGHT;
    colour fill = w->comparison ? colour_by_change(w, box) : colour_by_owner(w, box);
    fputs("<g>", w->out);
    write_title(w, box);
    /* A gap shows where two boxes of one colour meet. */
    fprintf(w->out,
            "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"rgb(%d,%d,%d)\"/>", left,
            top, width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1, fill.red, fill.green, fill.blue);
    double room = (width - 2 * TEXT_INDENT) / CHARACTER_WIDTH;
    if (room >= SHORTEST_LABEL) {
        fprintf(w->out, "<text x=\"%.2f\" y=\"%u\">", left + TEXT_INDENT, top + ROW_HEIGHT - 5);
        write_text(w->out, box->name, (size_t)room);
        fputs("</text>", w->out);
    }
    fputs("</g>\n", w->out);
}

static void write_heading(const writer *w) {
    fprintf(w->out, "<text x=\"%d\" y=\"24\" font-size=\"16\" font-weight=\"bold\">", MARGIN);
    if (w->comparison) {
        write_text(w->out, usp_base_name(w->comparison->names[USP_BEFORE]), LONGEST_HEADING);
        fputs(" to ", w->out);
        write_text(w->out, usp_base_name(w->comparison->names[USP_AFTER]), LONGEST_HEADING);
    } else {
        write_text(w->out, usp_profile_title(w->profile), LONGEST_HEADING);
    }
    fprintf(w->out, "</text>\n<text x=\"%d\" y=\"43\" fill=\"#5f6773\">", MARGIN);
    if (w->comparison) {
        fputs("Red has a larger share, blue a smaller one, and grey no more change than chance "
              "explains. A width is the mean of both shares.",
              w->out);
    } else {
        char weight[USP_WEIGHT_TEXT_SIZE];
        const usp_profile_column *column = &w->profile->columns.items[w->profile->main_column];
        fputs(w->profile->quality.estimated_samples ? "About " : "", w->out);
        usp_write_xml_text(w->out, usp_format_weight(w->profile, w->whole, weight));
        fputs(" (", w->out);
        write_text(w->out, strcmp(column->unit, "bytes") == 0 ? column->type : w->profile->event,
                   LONGEST_HEADING);
        fputs(w->profile->quality.lacks_stacks ? "), after filters." : ").", w->out);
    }
    if (w->boxes.is_cut)
        fprintf(w->out, " Stacks are cut after %d frames.", MOST_ROWS);
    fputs("</text>\n", w->out);
}

static void write_picture(writer *w) {
    for (size_t i = 0; w->comparison && i < w->boxes.list.count; i++) {
        double change = change_of(w, &w->boxes.list.items[i]);
        double size = change < 0 ? -change : change;
        w->largest_change = size > w->largest_change ? size : w->largest_change;
    }
    unsigned height = HEADING_HEIGHT + w->boxes.row_count * ROW_HEIGHT + MARGIN;
    fprintf(w->out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" fill=\"#1b1e23\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    write_heading(w);
    for (size_t i = 0; i < w->boxes.list.count; i++)
        write_box(w, &w->boxes.list.items[i]);
    fputs("</svg>\n", w->out);
}

usp_status usp_write_svg(FILE *out, const usp_presentation *shown, usp_error *err) {
    const usp_profile *profile = shown->profile;
    writer w = {out, profile, shown->comparison,
                .whole = usp_profile_whole(profile, profile->main_column)};
    usp_box_options options = {.first_column = w.comparison ? USP_BEFORE : profile->main_column,
                               .column_count = w.comparison ? USP_SIDE_COUNT : 1,
                               .least_width = NARROWEST_BOX / GRAPH_WIDTH,
                               .most_rows = MOST_ROWS};
    bool has_memory = usp_boxes_init(&w.boxes, profile, &options);
    if (has_memory)
        write_picture(&w);
    usp_boxes_deinit(&w.boxes);
    return has_memory ? USP_OK : usp_fail_memory(err);
}
