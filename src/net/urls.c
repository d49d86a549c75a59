#include "net/urls.h"

#include "os/file.h"

#include <strings.h>

/* What follows `prefix` in any case, or NULL if the text does not start with it. */
static const char *after(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool usp_is_http_url(const char *text) {
    return after(text, "http://") || after(text, "https://");
}

const char *usp_show_url(const char *url, char shown[USP_PATH_SIZE]) {
    const char *slashes = strstr(url, "//");
    const char *start = slashes ? slashes + 2 : url;
    const char *host = start + strcspn(start, "/");
    while (host > start && host[-1] != '@')
        host--;
    usp_format(shown, USP_PATH_SIZE, "%.*s%s", (int)(start - url), url, host);
    return shown;
}

static bool is_unreserved(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           strchr("-._~/", c);
}

bool usp_append_to_url(char url[USP_PATH_SIZE], const char *text) {
    bool fits = true;
    for (size_t used = strlen(url); fits && *text; used += strlen(url + used), text++)
        fits = is_unreserved(*text)
                   ? usp_format(url + used, USP_PATH_SIZE - used, "%c", *text)
                   : usp_format(url + used, USP_PATH_SIZE - used, "%%%02X", (uint8_t)*text);
    return fits;
}

bool usp_join_url(const char *server, const char *path, char url[USP_PATH_SIZE]) {
    return usp_format(url, USP_PATH_SIZE, "%s/", server) && usp_append_to_url(url, path);
}

bool usp_unescape_url_text(const char *text, char *plain, size_t size) {
    size_t used = 0;
    while (*text && used + 1 < size) {
        uint64_t byte = 0;
        bool is_escape = text[0] == '%' && text[1] && text[2] &&
                         usp_parse_hex((usp_bytes){(const uint8_t *)text + 1, 2}, &byte) && byte;
        plain[used++] = (char)(is_escape ? (uint8_t)byte : (uint8_t)*text);
        text += is_escape ? strlen("%20") : 1;
    }
    bool fits = *text == '\0';
    plain[used] = '\0';
    return fits;
}

bool usp_path_of_file_url(const char *url, char path[USP_PATH_SIZE]) {
    const char *rest = after(url, "file://localhost");
    if (!rest)
        rest = after(url, "file://");
    if (!rest || rest[0] != '/')
        return false;
    bool has_drive = rest[1] && rest[2] == ':' && usp_path_is_absolute(rest + 1);
    return usp_unescape_url_text(has_drive ? rest + 1 : rest, path, USP_PATH_SIZE);
}
