#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *usp_version(void) {
    return USP_VERSION;
}

static USP_PRINTF(3, 4) void append(char *buffer, size_t size, const char *format, ...) {
    size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, size - used, format, arguments);
    va_end(arguments);
}

void usp_error_add_subject(usp_error *err, const char *format, ...) {
    if (!err)
        return;
    char subject[sizeof err->subject];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    if (err->subject[0])
        append(subject, sizeof subject, ": %s", err->subject);
    memcpy(err->subject, subject, strlen(subject) + 1);
}

const char *usp_error_format(const usp_error *err, char *buffer, size_t size) {
    if (size == 0)
        return buffer;
    buffer[0] = '\0';
    if (err->subject[0])
        append(buffer, size, "%s: ", err->subject);
    if (err->where && err->offset != USP_NO_OFFSET)
        append(buffer, size, "%s at offset 0x%" PRIx64 ": ", err->where, err->offset);
    else if (err->where)
        append(buffer, size, "%s: ", err->where);
    append(buffer, size, "%s", err->why ? err->why : "no error");
    if (err->system_error)
        append(buffer, size, ": %s", strerror(err->system_error));
    return buffer;
}

bool usp_error_is_shortage(const usp_error *err) {
    return err->status == USP_E_MEMORY || err->system_error == ENOMEM ||
           err->system_error == EMFILE || err->system_error == ENFILE;
}

bool usp_errors_are_equal(const usp_error *a, const usp_error *b) {
    return a->status == b->status && a->system_error == b->system_error && a->where == b->where &&
           a->why == b->why && a->offset == b->offset && strcmp(a->subject, b->subject) == 0;
}
