#include "net/poster.h"

#include "os/thread.h"

#if USP_HAVE_CURL

#include "net/curl.h"

enum { CONNECT_SECONDS = 10, REQUEST_SECONDS = 30, LARGEST_REPLY = 64 << 10 };

/* A longer reply is cut off, since only its start is of use. */
static size_t on_data(char *data, size_t item_size, size_t count, void *state) {
    usp_buffer *reply = &((usp_poster *)state)->reply;
    size_t size = (size_t)usp_min(item_size * count, LARGEST_REPLY - reply->count);
    return usp_vector_append(NULL, reply, data, size) ? size : 0;
}

/* libcurl calls this at least once a second, and gives up if it returns true. */
static int on_progress(void *state, curl_off_t total, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent) {
    (void)total, (void)received, (void)to_send, (void)sent;
    const _Atomic uint64_t *deadline = ((const usp_poster *)state)->options.deadline;
    return deadline && usp_monotonic_ns() >= *deadline;
}

usp_status usp_poster_init(usp_poster *poster, const usp_poster_options *options, usp_error *err) {
    *poster = (usp_poster){.options = *options};
    USP_TRY(usp_curl_create(NULL, "sending profiles needs libcurl: install libcurl4", &poster->curl,
                            err));
    const usp_curl *curl = poster->curl;
    curl->set(curl->handle, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
    curl->set(curl->handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl->set(curl->handle, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    curl->set(curl->handle, CURLOPT_ACCEPT_ENCODING, "");
    curl->set(curl->handle, CURLOPT_WRITEFUNCTION, on_data);
    curl->set(curl->handle, CURLOPT_WRITEDATA, poster);
    curl->set(curl->handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl->set(curl->handle, CURLOPT_XFERINFODATA, poster);
    curl->set(curl->handle, CURLOPT_NOPROGRESS, 0L);
    const struct {
        CURLoption option;
        const char *text;
    } texts[] = {
        {CURLOPT_CAINFO, options->authorities}, {CURLOPT_SSLCERT, options->certificate},
        {CURLOPT_SSLKEY, options->key},         {CURLOPT_USERNAME, options->user},
        {CURLOPT_PASSWORD, options->password},
    };
    if (options->authorities)
        curl->set(curl->handle, CURLOPT_CAPATH, NULL);
    for (size_t i = 0; i < USP_COUNT_OF(texts); i++) {
        CURLcode code =
            texts[i].text ? curl->set(curl->handle, texts[i].option, texts[i].text) : CURLE_OK;
        if (code != CURLE_OK)
            return usp_fail(err, USP_E_UNSUPPORTED, curl->explain(code));
    }
    return USP_OK;
}

void usp_poster_deinit(usp_poster *poster) {
    usp_curl_destroy(NULL, poster->curl);
    usp_vector_deinit(NULL, &poster->reply);
}

static CURLcode perform(const usp_curl *curl, const char *url, struct curl_slist *headers,
                        usp_bytes body) {
    curl->set(curl->handle, CURLOPT_HTTPHEADER, headers);
    curl->set(curl->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl->set(curl->handle, CURLOPT_POSTFIELDS, body.data);
    CURLcode code = curl->set(curl->handle, CURLOPT_URL, url);
    if (code == CURLE_OK)
        code = curl->perform(curl->handle);
    curl->set(curl->handle, CURLOPT_HTTPHEADER, NULL);
    return code;
}

usp_status usp_poster_post(usp_poster *poster, const char *url, const usp_header_line *headers,
                           usp_bytes body, usp_post_reply *reply, usp_error *err) {
    enum { FIRST_FINAL_STATUS = 200 };
    const usp_curl *curl = poster->curl;
    /* Without an empty Expect header, libcurl waits for a "100 Continue" before it sends a large
     * body, and not every server gives one. */
    const usp_header_line all_headers = {"Expect:", headers};
    struct curl_slist *list = NULL;
    bool has_memory = usp_curl_add_headers(curl, &all_headers, &list);
    poster->reply.count = 0;
    CURLcode code = has_memory ? perform(curl, url, list, body) : CURLE_OUT_OF_MEMORY;
    curl->free_list(list);
    if (code == CURLE_OUT_OF_MEMORY)
        return usp_fail_memory(err);
    /* The status says what became of the request, even if the rest of the reply is lost. */
    if (usp_curl_status(curl) < FIRST_FINAL_STATUS)
        return usp_fail(err, USP_E_SYSTEM,
                        code == CURLE_ABORTED_BY_CALLBACK ? "no answer came in time"
                                                          : curl->explain(code));
    *reply = (usp_post_reply){(unsigned)usp_curl_status(curl), usp_curl_retry_after_seconds(curl),
                              usp_buffer_bytes(&poster->reply)};
    return USP_OK;
}

#else

usp_status usp_poster_init(usp_poster *poster, const usp_poster_options *options, usp_error *err) {
    *poster = (usp_poster){.options = *options};
    return usp_fail(err, USP_E_UNSUPPORTED, "this build has no libcurl, which sending needs");
}

void usp_poster_deinit(usp_poster *poster) {
    (void)poster;
}

usp_status usp_poster_post(usp_poster *poster, const char *url, const usp_header_line *headers,
                           usp_bytes body, usp_post_reply *reply, usp_error *err) {
    (void)url, (void)headers, (void)body, (void)reply;
    return usp_poster_init(poster, &poster->options, err);
}

#endif
