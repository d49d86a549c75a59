/* Sends profiles by OTLP/HTTP. Specifications: OpenTelemetry's protocol, "OTLP/HTTP", and its
 * exporter's configuration. */
#include "output/otlp.h"

#include "agent/linux/receiver.h"
#include "format/otlp.h"
#include "output/linux/encoding.h"

#define SETTING(name)                                                                              \
    usp_first_setting("OTEL_EXPORTER_OTLP_PROFILES_" name, "OTEL_EXPORTER_OTLP_" name)

static bool is_wanted(const usp_agent_options *options) {
    return options->otlp.url != NULL;
}

static usp_status open_otlp(usp_destination *destination, usp_error *err) {
    usp_receiver *receiver = (usp_receiver *)destination;
    usp_poster_options poster = {.authorities = SETTING("CERTIFICATE"),
                                 .certificate = SETTING("CLIENT_CERTIFICATE"),
                                 .key = SETTING("CLIENT_KEY")};
    USP_TRY(usp_receiver_open(receiver, &destination->options->otlp, "/v1development/profiles",
                              poster, err));
    usp_headers *headers = &receiver->fixed_headers;
    USP_TRY(usp_headers_add_pairs(
        headers, "Content-Type=application/x-protobuf,Content-Encoding=gzip", err));
    const char *pairs = SETTING("HEADERS");
    receiver->has_secrets |= pairs != NULL;
    usp_status status = pairs ? usp_headers_add_pairs(headers, pairs, err) : USP_OK;
    if (status != USP_OK)
        usp_error_add_subject(err, "OTEL_EXPORTER_OTLP_HEADERS");
    return status;
}

static usp_status encode(const usp_agent_options *options, const usp_profile *profile,
                         usp_buffer *body, usp_error *err) {
    const usp_label defaults[] = {{"service.name", options->service}, {"host.name", options->host}};
    USP_TRY(usp_encode_otlp(profile, defaults, USP_COUNT_OF(defaults), body, err));
    return body->count ? usp_compress_buffer(body, err) : USP_OK;
}

/* The statuses after which the protocol allows a retry. */
static bool may_pass(unsigned status) {
    return status == USP_HTTP_TOO_MANY_REQUESTS || status == USP_HTTP_BAD_GATEWAY ||
           status == USP_HTTP_UNAVAILABLE || status == USP_HTTP_GATEWAY_TIMEOUT;
}

/* The protocol forbids a retry after a partial success. A message that rejects nothing is a
 * warning. */
static usp_delivery judge_success(const usp_receiver *receiver, const usp_post_reply *reply) {
    usp_otlp_reply read = usp_otlp_read_success(reply->body);
    if (read.rejected_profiles > 0)
        return usp_receiver_describe(receiver, USP_DELIVERY_REFUSED, reply,
                                     "has rejected some of a profile", read.message);
    if (read.message.size > 0)
        return usp_receiver_describe(receiver, USP_DELIVERED, reply,
                                     "has taken a profile with a warning", read.message);
    return (usp_delivery){.outcome = USP_DELIVERED};
}

static usp_delivery deliver(usp_destination *destination, const usp_parcel *parcel) {
    usp_receiver *receiver = (usp_receiver *)destination;
    usp_post_reply reply;
    usp_delivery failure;
    if (!usp_receiver_post(receiver, receiver->url, parcel, &reply, &failure))
        return failure;
    if (usp_is_success(&reply))
        return judge_success(receiver, &reply);
    usp_bytes explanation = usp_otlp_read_failure(reply.body).message;
    return usp_receiver_describe_refusal(receiver, may_pass(reply.status), &reply, explanation);
}

const usp_destination_kind usp_destination_otlp = {.name = "otlp",
                                                   .size = sizeof(usp_receiver),
                                                   .is_wanted = is_wanted,
                                                   .open = open_otlp,
                                                   .close = usp_receiver_close,
                                                   .encode = encode,
                                                   .deliver = deliver};
