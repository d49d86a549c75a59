/* Making errors. Fill one where the fault is found; callers pass the status up, and the one that
 * knows the file adds it as the subject. */
#ifndef USP_BASE_ERROR_H
#define USP_BASE_ERROR_H

#include <unspool/base.h>

/* To MinGW's GCC, plain "printf" means Microsoft's, which the build does not use. */
#ifdef __clang__
#define USP_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define USP_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#endif

/* The digits of a limit as a string literal, so that a message cannot disagree with the constant.
 * The limit must be a macro for a plain decimal number. */
#define USP_DIGITS_OF(limit) USP_SPELLING_OF(limit)
#define USP_SPELLING_OF(token) #token

/* The usp_fail functions return the failure's status, and are inline so that static analysers can
 * see that. */

static inline usp_status usp_fail_at(usp_error *err, usp_status status, const char *where,
                                     uint64_t offset, const char *why) {
    if (err) {
        err->status = status;
        err->system_error = 0;
        err->where = where;
        err->why = why;
        err->offset = offset;
        err->subject[0] = '\0';
    }
    return status;
}

static inline usp_status usp_fail(usp_error *err, usp_status status, const char *why) {
    return usp_fail_at(err, status, NULL, USP_NO_OFFSET, why);
}

static inline usp_status usp_fail_memory(usp_error *err) {
    return usp_fail(err, USP_E_MEMORY, "out of memory");
}

static inline usp_status usp_fail_system(usp_error *err, int system_error, const char *why) {
    usp_fail(err, USP_E_SYSTEM, why);
    if (err)
        err->system_error = system_error;
    return USP_E_SYSTEM;
}

/* Whether memory or descriptors ran out, so that a later attempt may succeed. */
bool usp_error_is_shortage(const usp_error *err);

bool usp_errors_are_equal(const usp_error *a, const usp_error *b);

/* Puts text in front of the error's subject: the outermost caller's words come first. */
void usp_error_add_subject(usp_error *err, const char *format, ...) USP_PRINTF(2, 3);

/* Returns from the calling function unless `call` gives USP_OK. */
#define USP_TRY(call)                                                                              \
    do {                                                                                           \
        usp_status tried_status = (call);                                                          \
        if (tried_status != USP_OK)                                                                \
            return tried_status;                                                                   \
    } while (0)

#endif
