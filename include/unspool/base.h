/* Version, errors and allocation. */
#ifndef UNSPOOL_BASE_H
#define UNSPOOL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define USP_VERSION "0.2.0"

#if defined(__GNUC__) && !defined(_WIN32)
#define USP_API __attribute__((visibility("default")))
#else
#define USP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the library that is running; USP_VERSION is that of the headers. */
USP_API const char *usp_version(void);

typedef enum usp_status {
    USP_OK,
    USP_E_MISSING,     /* no such file, section or entry */
    USP_E_MALFORMED,   /* the input breaks its format's rules */
    USP_E_UNSUPPORTED, /* valid input that this build does not handle */
    USP_E_ARG,         /* the caller's mistake */
    USP_E_MEMORY,
    USP_E_SYSTEM,   /* the operating system refused; see `system_error` */
    USP_E_MISMATCH, /* the file belongs to another build */
    USP_E_LIMIT,    /* the input exceeds a documented limit */
} usp_status;

#define USP_NO_OFFSET UINT64_MAX

/* A plain value that owns nothing. Every function that takes one accepts NULL, and writes it only
 * on failure. */
typedef struct usp_error {
    usp_status status;
    int system_error;  /* errno, or 0 */
    const char *where; /* static, such as ".eh_frame"; may be NULL */
    const char *why;   /* static, such as "data ends early" */
    uint64_t offset;   /* from the start of `where`, or USP_NO_OFFSET */
    char subject[512]; /* the file and any particulars; may be empty */
} usp_error;

/* Writes one terminated line, cut to fit, and returns `buffer`. */
USP_API const char *usp_error_format(const usp_error *err, char *buffer, size_t size);

/* `resize` acts as realloc, and as free when `size` is 0. It is called from every thread that uses
 * the library. Wherever an allocator is asked for, NULL stands for the C library's. */
typedef struct usp_allocator {
    void *(*resize)(void *context, void *block, size_t size);
    void *context;
} usp_allocator;

#ifdef __cplusplus
}
#endif

#endif
