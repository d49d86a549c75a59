#include "base/alloc.h"
#include "os/library.h"

#if USP_HAVE_CURL

#include "net/curl.h"

static bool load(usp_curl *curl) {
    const usp_import imports[] = {
        {"curl_easy_init", (void *)&curl->create},
        {"curl_easy_cleanup", (void *)&curl->destroy},
        {"curl_easy_setopt", (void *)&curl->set},
        {"curl_easy_getinfo", (void *)&curl->get},
        {"curl_easy_perform", (void *)&curl->perform},
        {"curl_easy_strerror", (void *)&curl->explain},
        {"curl_slist_append", (void *)&curl->append},
        {"curl_slist_free_all", (void *)&curl->free_list},
    };
    return usp_library_load("libcurl.so.4", imports, USP_COUNT_OF(imports)) ||
           usp_library_load("libcurl-gnutls.so.4", imports, USP_COUNT_OF(imports));
}

usp_status usp_curl_create(const usp_allocator *allocator, const char *absence, usp_curl **curl,
                           usp_error *err) {
    usp_curl loaded = {0};
    *curl = NULL;
    if (!load(&loaded))
        return usp_fail(err, USP_E_UNSUPPORTED, absence);
    loaded.handle = loaded.create();
    *curl = loaded.handle ? usp_alloc(allocator, 1, sizeof **curl) : NULL;
    if (!*curl) {
        loaded.destroy(loaded.handle);
        return usp_fail_memory(err);
    }
    **curl = loaded;
    loaded.set(loaded.handle, CURLOPT_USERAGENT, "unspool/" USP_VERSION);
    loaded.set(loaded.handle, CURLOPT_NOSIGNAL, 1L);
    return USP_OK;
}

void usp_curl_destroy(const usp_allocator *allocator, usp_curl *curl) {
    if (curl)
        curl->destroy(curl->handle);
    usp_free(allocator, curl);
}

long usp_curl_status(const usp_curl *curl) {
    long status = 0;
    curl->get(curl->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

uint64_t usp_curl_retry_after_seconds(const usp_curl *curl) {
    curl_off_t seconds = 0;
    curl->get(curl->handle, CURLINFO_RETRY_AFTER, &seconds);
    return seconds > 0 ? (uint64_t)seconds : 0;
}

bool usp_curl_add_headers(const usp_curl *curl, const usp_header_line *headers,
                          struct curl_slist **list) {
    for (const usp_header_line *line = headers; line; line = line->next) {
        struct curl_slist *longer = curl->append(*list, line->text);
        if (!longer)
            return false;
        *list = longer;
    }
    return true;
}

#endif
