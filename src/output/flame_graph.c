/* The page: one HTML file that holds the profile as JSON, and the style and scripts in
 * flame_graph/. */
#include "output/page_data.h"
#include "output/profile_formats.h"

/* The page's files, which the build turns into arrays. */
extern const unsigned char usp_embedded_page_html[], usp_embedded_style_css[],
    usp_embedded_text_js[], usp_embedded_model_js[], usp_embedded_weights_js[],
    usp_embedded_boxes_js[], usp_embedded_search_js[], usp_embedded_drawing_js[],
    usp_embedded_graph_js[], usp_embedded_colours_js[], usp_embedded_strip_js[],
    usp_embedded_address_js[], usp_embedded_filters_js[], usp_embedded_table_js[],
    usp_embedded_function_js[], usp_embedded_details_js[], usp_embedded_keys_js[],
    usp_embedded_page_js[];

/* The scripts in their order in the page. The last starts it. */
static const unsigned char *const scripts[] = {
    usp_embedded_text_js,     usp_embedded_model_js,   usp_embedded_weights_js,
    usp_embedded_boxes_js,    usp_embedded_search_js,  usp_embedded_drawing_js,
    usp_embedded_graph_js,    usp_embedded_colours_js, usp_embedded_strip_js,
    usp_embedded_address_js,  usp_embedded_filters_js, usp_embedded_table_js,
    usp_embedded_function_js, usp_embedded_details_js, usp_embedded_keys_js,
    usp_embedded_page_js,
};

/* Writes the page up to its next placeholder, and returns what follows that. */
static const char *write_up_to(usp_printer *out, const char *page, const char *placeholder) {
    const char *at = strstr(page, placeholder);
    usp_put_bytes(out, page, (size_t)(at - page));
    return at + strlen(placeholder);
}

static bool write_page(usp_block_writer *blocks, const usp_presentation *shown) {
    usp_printer *out = &blocks->printer;
    const char *page = write_up_to(out, (const char *)usp_embedded_page_html, "/* style */");
    usp_put(out, (const char *)usp_embedded_style_css);
    page = write_up_to(out, page, "/* profile */");
    if (!usp_write_page_data(blocks, shown))
        return false;
    page = write_up_to(out, page, "/* scripts */");
    for (size_t i = 0; i < USP_COUNT_OF(scripts); i++)
        usp_put(out, (const char *)scripts[i]);
    usp_put(out, page);
    return true;
}

usp_status usp_write_flame_graph(FILE *out, const usp_presentation *shown, usp_error *err) {
    usp_block_writer blocks;
    usp_block_writer_init(&blocks, out, shown->profile->tree.allocator);
    bool has_memory = write_page(&blocks, shown);
    return usp_block_writer_finish(&blocks) && has_memory ? USP_OK : usp_fail_memory(err);
}
