#include "output/linux/profile_answer.h"

#include "base/text.h"
#include "net/http_status.h"
#include "output/linux/encoding.h"

#include <inttypes.h>

enum { MESSAGE_SIZE = 64 };

bool usp_request_take_seconds(usp_request *request, uint64_t most, uint64_t *seconds) {
    const char *text = usp_request_parameter(request, "seconds");
    if (!text || (usp_parse_decimal(usp_bytes_of_string(text), seconds) && *seconds >= 1 &&
                  *seconds <= most))
        return true;
    char message[MESSAGE_SIZE];
    usp_format(message, sizeof message, "seconds is a whole number from 1 to %" PRIu64 ".\n", most);
    usp_request_answer_text(request, USP_HTTP_BAD_REQUEST, message);
    return false;
}

static void answer(usp_request *request, const char *extension, const char *type,
                   const usp_presentation *shown) {
    usp_buffer body = {0};
    if (shown->profile &&
        usp_encode_profile(usp_profile_format_of(extension), shown, &body, NULL) == USP_OK)
        usp_request_answer(request, USP_HTTP_OK, type, usp_buffer_bytes(&body));
    else
        usp_request_answer_text(request, USP_HTTP_INTERNAL_ERROR, "The profile cannot be made.\n");
    usp_vector_deinit(NULL, &body);
}

void usp_request_answer_pprof(usp_request *request, const usp_profile *profile) {
    answer(request, ".pb.gz", "application/octet-stream", &(usp_presentation){.profile = profile});
}

void usp_request_answer_page(usp_request *request, const usp_profile *profile) {
    const usp_view whole = {0};
    usp_table outline = profile ? usp_table_outline(profile, profile->main_column) : (usp_table){0};
    answer(request, ".html", "text/html; charset=utf-8",
           &(usp_presentation){profile, &whole, .table = &outline});
}
