#include "format/otlp.h"

#include "format/protobuf.h"

enum { RESPONSE_PARTIAL_SUCCESS = 1 };
/* A partial success and google.rpc.Status have their messages in fields of the same number. */
enum { PARTIAL_SUCCESS_REJECTED = 1, MESSAGE };

static usp_otlp_reply read_count_and_message(usp_cursor message) {
    usp_otlp_reply reply = {0};
    for (usp_field field; usp_next_field(&message, &field);) {
        if (field.number == PARTIAL_SUCCESS_REJECTED)
            reply.rejected_profiles = field.value;
        else if (field.number == MESSAGE && field.value == 0)
            reply.message =
                usp_cursor_bytes(&field.contents, usp_cursor_remaining(&field.contents));
    }
    return reply;
}

usp_otlp_reply usp_otlp_read_success(usp_bytes body) {
    usp_cursor response = usp_cursor_over("reply", body);
    for (usp_field field; usp_next_field(&response, &field);)
        if (field.number == RESPONSE_PARTIAL_SUCCESS)
            return read_count_and_message(field.contents);
    return (usp_otlp_reply){0};
}

usp_otlp_reply usp_otlp_read_failure(usp_bytes body) {
    return (usp_otlp_reply){.message =
                                read_count_and_message(usp_cursor_over("reply", body)).message};
}
