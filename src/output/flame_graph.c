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

/* The last one starts the page. */
static const unsigned char *const scripts[] = {
    usp_embedded_text_js,     usp_embedded_model_js,   usp_embedded_weights_js,
    usp_embedded_boxes_js,    usp_embedded_search_js,  usp_embedded_drawing_js,
    usp_embedded_graph_js,    usp_embedded_colours_js, usp_embedded_strip_js,
    usp_embedded_address_js,  usp_embedded_filters_js, usp_embedded_table_js,
    usp_embedded_function_js, usp_embedded_details_js, usp_embedded_keys_js,
    usp_embedded_page_js,
};

/* Writes the page up to its next placeholder, and returns what follows that. */
static const char *write_up_to(FILE *out, const char *page, const char *placeholder) {
    const char *at = strstr(page, placeholder);
    fwrite(page, 1, (size_t)(at - page), out);
    return at + strlen(placeholder);
}

usp_status usp_write_flame_graph(FILE *out, const usp_presentation *shown, usp_error *err) {
    const char *page = write_up_to(out, (const char *)usp_embedded_page_html, "/* style */");
    fputs((const char *)usp_embedded_style_css, out);
    page = write_up_to(out, page, "/* profile */");
    if (!usp_write_page_data(out, shown))
        return usp_fail_memory(err);
    page = write_up_to(out, page, "/* scripts */");
    for (size_t i = 0; i < USP_COUNT_OF(scripts); i++)
        fputs((const char *)scripts[i], out);
    fputs(page, out);
    return USP_OK;
}
