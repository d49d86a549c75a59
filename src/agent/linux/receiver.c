#include "agent/linux/receiver.h"

#include "net/http_status.h"
#include "net/urls.h"

#include <stdlib.h>
#include <strings.h>

enum { LONGEST_EXPLANATION = 300 };

/* No message quotes a URL that may hold a secret. */
static usp_status take_url(usp_receiver *receiver, const char *given, const char *path,
                           usp_error *err) {
    char shown[USP_PATH_SIZE];
    if (!usp_is_http_url(given))
        return usp_fail(err, USP_E_ARG, "takes a URL that starts with http:// or https://");
    if (strcmp(usp_show_url(given, shown), given) != 0 || strpbrk(given, "?#"))
        return usp_fail(err, USP_E_ARG,
                        "takes a URL without a user, a password or a query, since all users can "
                        "read a command line; give secrets in a file or in the environment");
    size_t size = strlen(given);
    while (given[size - 1] == '/')
        size--;
    usp_format(shown, sizeof shown, "%.*s", (int)size, given);
    if (!usp_format(receiver->url, sizeof receiver->url, "%s%s", shown,
                    usp_ends_with(shown, path) ? "" : path))
        return usp_fail(err, USP_E_ARG, "takes a shorter URL");
    receiver->destination.place = receiver->url;
    return USP_OK;
}

static void note_first_bad_line(void *first, size_t number) {
    if (*(size_t *)first == 0)
        *(size_t *)first = number;
}

static usp_status parse_secret(const usp_receiver *receiver, const usp_secret_file *file,
                               usp_bytes text, usp_headers *headers, usp_error *err) {
    if (file == &receiver->token_file) {
        usp_status status =
            usp_headers_add(headers, usp_bytes_of_string("Authorization"), "Bearer ", text, err);
        return status == USP_E_MALFORMED ? usp_fail(err, status, "is not a token on one line")
                                         : status;
    }
    size_t bad_line = 0;
    if (!usp_headers_add_lines(headers, text, note_first_bad_line, &bad_line))
        return usp_fail_memory(err);
    if (bad_line == 0)
        return USP_OK;
    usp_fail(err, USP_E_MALFORMED, "is not of the form 'Name: value'");
    usp_error_add_subject(err, "line %zu", bad_line);
    return USP_E_MALFORMED;
}

/* The file keeps its earlier text unless the new one is sound. */
static usp_status read_secret(const usp_receiver *receiver, usp_secret_file *file, usp_error *err) {
    if (!file->path)
        return USP_OK;
    usp_buffer text = {0};
    usp_arena scratch = {0};
    usp_status status = usp_read_secret_file(NULL, file->path, &text, err);
    if (status == USP_OK)
        status = parse_secret(receiver, file, usp_buffer_bytes(&text),
                              &(usp_headers){.memory = &scratch}, err);
    usp_arena_deinit(&scratch);
    usp_vector_deinit(NULL, status == USP_OK ? &file->text : &text);
    if (status == USP_OK)
        file->text = text;
    else
        usp_error_add_subject(err, "%s", file->path);
    return status;
}

static usp_status check_readable(const char *path, usp_error *err) {
    usp_file file;
    usp_status status = path ? usp_file_open_regular(path, &file, err) : USP_OK;
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", path);
    else if (path)
        usp_file_close(file);
    return status;
}

usp_status usp_receiver_open(usp_receiver *receiver, const usp_receiver_options *options,
                             const char *path, usp_poster_options poster, usp_error *err) {
    const char *authorities = receiver->destination.options->authorities;
    receiver->fixed_headers.memory = &receiver->memory;
    receiver->headers_file.path = options->headers_file;
    receiver->token_file.path = options->token_file;
    receiver->has_secrets = options->headers_file || options->token_file || poster.password;
    USP_TRY(take_url(receiver, options->url, path, err));
    USP_TRY(read_secret(receiver, &receiver->headers_file, err));
    USP_TRY(read_secret(receiver, &receiver->token_file, err));
    poster.authorities = authorities ? authorities : poster.authorities;
    if (!poster.authorities)
        poster.authorities = usp_first_setting("SSL_CERT_FILE", "CURL_CA_BUNDLE");
    poster.deadline = &receiver->destination.deadline;
    USP_TRY(check_readable(poster.authorities, err));
    USP_TRY(check_readable(poster.certificate, err));
    USP_TRY(check_readable(poster.key, err));
    return usp_poster_init(&receiver->poster, &poster, err);
}

void usp_receiver_close(usp_destination *destination) {
    usp_receiver *receiver = (usp_receiver *)destination;
    usp_poster_deinit(&receiver->poster);
    usp_arena_deinit(&receiver->memory);
    usp_vector_deinit(NULL, &receiver->headers_file.text);
    usp_vector_deinit(NULL, &receiver->token_file.text);
}

static const char *setting(const char *name) {
    const char *value = name ? getenv(name) : NULL;
    return value && value[0] ? value : NULL;
}

const char *usp_first_setting(const char *name, const char *other) {
    return setting(name) ? setting(name) : setting(other);
}

usp_status usp_receiver_add_setting(usp_receiver *receiver, const char *variable,
                                    const char *header, const char *scheme, usp_error *err) {
    const char *value = setting(variable);
    usp_status status = value
                            ? usp_headers_add(&receiver->fixed_headers, usp_bytes_of_string(header),
                                              scheme, usp_bytes_of_string(value), err)
                            : USP_OK;
    if (status != USP_OK)
        usp_error_add_subject(err, "%s", variable);
    return status;
}

static bool has_header_like(const usp_headers *headers, const char *line) {
    for (const usp_header_line *known = headers->first; known; known = known->next)
        if (strncasecmp(known->text, line, strcspn(line, ":") + 1) == 0)
            return true;
    return false;
}

/* A token may be replaced while the agent runs. A file's header takes the place of a variable's. */
static usp_status gather_headers(usp_receiver *receiver, usp_headers *headers, usp_error *err) {
    usp_secret_file *files[] = {&receiver->token_file, &receiver->headers_file};
    for (size_t i = 0; i < USP_COUNT_OF(files); i++) {
        if (!files[i]->path)
            continue;
        if (usp_path_kind(files[i]->path) == USP_FILE_REGULAR)
            read_secret(receiver, files[i], err);
        USP_TRY(parse_secret(receiver, files[i], usp_buffer_bytes(&files[i]->text), headers, err));
    }
    for (const usp_header_line *line = receiver->fixed_headers.first; line; line = line->next)
        if (!has_header_like(headers, line->text))
            USP_TRY(usp_headers_add_line(headers, usp_bytes_of_string(line->text), err));
    return USP_OK;
}

bool usp_receiver_post(usp_receiver *receiver, const char *url, const usp_parcel *parcel,
                       usp_post_reply *reply, usp_delivery *failure) {
    usp_arena scratch = {0};
    usp_headers headers = {.memory = &scratch};
    usp_error err;
    bool is_answered = gather_headers(receiver, &headers, &err) == USP_OK &&
                       usp_poster_post(&receiver->poster, url, headers.first,
                                       usp_buffer_bytes(&parcel->body), reply, &err) == USP_OK;
    usp_arena_deinit(&scratch);
    if (!is_answered)
        *failure = usp_delivery_of_error(USP_DELIVERY_FAILED, &err);
    return is_answered;
}

usp_delivery usp_receiver_describe(const usp_receiver *receiver, usp_delivery_outcome outcome,
                                   const usp_post_reply *reply, const char *what,
                                   usp_bytes explanation) {
    usp_delivery delivery = {outcome,
                             .may_be_parcels_fault = reply->status == USP_HTTP_INTERNAL_ERROR,
                             .retry_after_seconds = reply->retry_after_seconds};
    usp_bytes line = {0};
    if (!receiver->has_secrets)
        usp_take_line(&explanation, &line);
    usp_format(delivery.note, sizeof delivery.note, "%s (HTTP status %u)%s%.*s", what,
               reply->status, line.size ? ": " : "", (int)usp_min(line.size, LONGEST_EXPLANATION),
               line.size ? (const char *)line.data : "");
    return delivery;
}

usp_delivery usp_receiver_describe_refusal(const usp_receiver *receiver, bool may_pass,
                                           const usp_post_reply *reply, usp_bytes explanation) {
    return usp_receiver_describe(
        receiver, may_pass ? USP_DELIVERY_FAILED : USP_DELIVERY_REFUSED, reply,
        may_pass ? "is busy or out of service" : "has refused a profile", explanation);
}
