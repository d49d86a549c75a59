/* Sends pprof to Pyroscope's POST /ingest. Sources: that server's ingest_handler.go, and the parser
 * of its `name` parameter in api/model/labelset. */
#include "agent/linux/receiver.h"
#include "net/urls.h"

#include <ctype.h>
#include <inttypes.h>

enum { SERVICE_NAME_SIZE = 256 };

typedef struct pyroscope {
    usp_receiver receiver;
    char named_url[USP_PATH_SIZE]; /* with the part of the query that never changes */
} pyroscope;

static bool is_wanted(const usp_agent_options *options) {
    return options->pyroscope.url != NULL;
}

static bool append_service(char url[USP_PATH_SIZE], const char *service) {
    char name[SERVICE_NAME_SIZE];
    usp_format(name, sizeof name, "%s", service);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-./", *at))
            *at = '_';
    return usp_append_to_url(url, name);
}

/* Pyroscope's parser has no escapes: it ends a value at a comma or a brace, and trims it. Every
 * sample has the labels too, so a label that the name cannot hold is not lost. */
static bool fits_in_name(usp_label label) {
    size_t size = strlen(label.value);
    return size > 0 && !strpbrk(label.value, ",}") && !isspace((unsigned char)label.value[0]) &&
           !isspace((unsigned char)label.value[size - 1]) && strcmp(label.key, "service_name") != 0;
}

static bool append_label(char url[USP_PATH_SIZE], usp_label label, const char **separator) {
    if (!fits_in_name(label))
        return true;
    bool fits = usp_append_to_url(url, *separator) && usp_append_to_url(url, label.key) &&
                usp_append_to_url(url, "=") && usp_append_to_url(url, label.value);
    *separator = ",";
    return fits;
}

/* As in /ingest?name=shop{hostname=web3,region=north}. */
static bool append_name(char url[USP_PATH_SIZE], const usp_agent_options *options) {
    static const char host_key[] = "hostname";
    const char *separator = "";
    bool has_host = false;
    bool fits = append_service(url, options->service) && usp_append_to_url(url, "{");
    for (size_t i = 0; fits && i < options->label_count; i++) {
        fits = append_label(url, options->labels[i], &separator);
        has_host |= strcmp(options->labels[i].key, host_key) == 0;
    }
    return fits &&
           (has_host || append_label(url, (usp_label){host_key, options->host}, &separator)) &&
           usp_append_to_url(url, "}");
}

static usp_status open_pyroscope(usp_destination *destination, usp_error *err) {
    enum { ROOM_FOR_TIMES = 128 };
    pyroscope *p = (pyroscope *)destination;
    usp_receiver *receiver = &p->receiver;
    usp_poster_options poster = {.user = usp_first_setting("PYROSCOPE_BASIC_AUTH_USER", NULL),
                                 .password =
                                     usp_first_setting("PYROSCOPE_BASIC_AUTH_PASSWORD", NULL)};
    USP_TRY(usp_receiver_open(receiver, &destination->options->pyroscope, "/ingest", poster, err));
    USP_TRY(usp_receiver_add_setting(receiver, "PYROSCOPE_AUTH_TOKEN", "Authorization", "Bearer ",
                                     err));
    receiver->has_secrets |= receiver->fixed_headers.first != NULL;
    USP_TRY(usp_receiver_add_setting(receiver, "PYROSCOPE_TENANT_ID", "X-Scope-OrgID", "", err));
    USP_TRY(usp_headers_add_line(&receiver->fixed_headers,
                                 usp_bytes_of_string("Content-Type: application/octet-stream"),
                                 err));
    if (!usp_format(p->named_url, sizeof p->named_url, "%s?name=", receiver->url) ||
        !append_name(p->named_url, destination->options) ||
        strlen(p->named_url) > USP_PATH_SIZE - ROOM_FOR_TIMES)
        return usp_fail(err, USP_E_ARG, "cannot take so many labels, or such long ones");
    return USP_OK;
}

/* The statuses that are worth a retry. Pyroscope answers 408 if it could not read the body, and
 * passes on the 429 and 5xx of its back end. Its other refusals are about the request itself. */
static bool may_pass(unsigned status) {
    return status == USP_HTTP_REQUEST_TIMEOUT || status == USP_HTTP_TOO_MANY_REQUESTS ||
           status >= USP_HTTP_INTERNAL_ERROR;
}

static usp_delivery deliver(usp_destination *destination, const usp_parcel *parcel) {
    pyroscope *p = (pyroscope *)destination;
    uint64_t from = parcel->start_calendar_ns / USP_NS_PER_SECOND;
    uint64_t until = (parcel->start_calendar_ns + parcel->duration_ns) / USP_NS_PER_SECOND;
    uint64_t period = usp_max(parcel->sample_interval_ns, 1);
    char url[USP_PATH_SIZE];
    usp_format(
        url, sizeof url,
        "%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&sampleRate=%" PRIu64 "&spyName=unspool",
        p->named_url, from, usp_max(until, from + 1), (USP_NS_PER_SECOND + period / 2) / period);
    usp_post_reply reply;
    usp_delivery delivery = {.outcome = USP_DELIVERED};
    if (!usp_receiver_post(&p->receiver, url, parcel, &reply, &delivery) || usp_is_success(&reply))
        return delivery;
    return usp_receiver_describe_refusal(&p->receiver, may_pass(reply.status), &reply, reply.body);
}

const usp_destination_kind usp_destination_pyroscope = {.name = "pyroscope",
                                                        .size = sizeof(pyroscope),
                                                        .is_wanted = is_wanted,
                                                        .open = open_pyroscope,
                                                        .close = usp_receiver_close,
                                                        .deliver = deliver};
