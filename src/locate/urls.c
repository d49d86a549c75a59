#include "locate/urls.h"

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

bool usp_join_url(const char *server, const char *path, char url[USP_PATH_SIZE]) {
    bool fits = usp_format(url, USP_PATH_SIZE, "%s/", server);
    for (size_t used = strlen(url); fits && *path; used += strlen(url + used), path++)
        fits = is_unreserved(*path)
                   ? usp_format(url + used, USP_PATH_SIZE - used, "%c", *path)
                   : usp_format(url + used, USP_PATH_SIZE - used, "%%%02X", (uint8_t)*path);
    return fits;
}

/* A percent sign that starts no escape stands for itself. */
static bool unescape(const char *text, char path[USP_PATH_SIZE]) {
    size_t used = 0;
    while (*text && used + 1 < USP_PATH_SIZE) {
        uint64_t byte = 0;
        bool is_escape = text[0] == '%' && text[1] && text[2] &&
                         usp_parse_hex((usp_bytes){(const uint8_t *)text + 1, 2}, &byte) && byte;
        path[used++] = (char)(is_escape ? (uint8_t)byte : (uint8_t)*text);
        text += is_escape ? strlen("%20") : 1;
    }
    path[used] = '\0';
    return *text == '\0';
}

bool usp_path_of_file_url(const char *url, char path[USP_PATH_SIZE]) {
    const char *rest = after(url, "file://localhost");
    if (!rest)
        rest = after(url, "file://");
    if (!rest || rest[0] != '/')
        return false;
    bool has_drive = rest[1] && rest[2] == ':' && usp_path_is_absolute(rest + 1);
    return unescape(has_drive ? rest + 1 : rest, path);
}
