/* The public calls that write stacks and overviews in a form of the caller's choice. */
#include "output/overview.h"
#include "output/stacks.h"

#include <errno.h>

static usp_status check_stream(FILE *out, usp_error *err) {
    return fflush(out) != 0 || ferror(out)
               ? usp_fail_system(err, errno, "the output cannot be written")
               : USP_OK;
}

usp_status usp_stacks_write(const usp_stacks *stacks, usp_output_form form, FILE *out,
                            usp_error *err) {
    if (form == USP_AS_TEXT || form == USP_AS_COLOURED_TEXT)
        usp_write_stacks_text(out, stacks, form == USP_AS_COLOURED_TEXT);
    else if (form == USP_AS_JSON)
        usp_write_stacks_json(out, stacks);
    else
        return usp_fail(err, USP_E_ARG, "stacks are written as text or as JSON");
    return check_stream(out, err);
}

usp_status usp_overview_write(const usp_overview *overview, usp_output_form form, FILE *out,
                              usp_error *err) {
    if (form == USP_AS_TEXT || form == USP_AS_COLOURED_TEXT)
        usp_write_overview_text(out, overview, form == USP_AS_COLOURED_TEXT);
    else if (form == USP_AS_JSON)
        usp_write_overview_json(out, overview);
    else if (form == USP_AS_HTML)
        usp_write_overview_page(out, overview);
    else
        return usp_fail(err, USP_E_ARG, "an overview is written as text, as JSON or as HTML");
    return check_stream(out, err);
}
