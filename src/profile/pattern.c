/* PCRE2 does the work, and is loaded on first use. Its matcher that does not backtrack answers even
 * nested repeats at once, and a callout at each of its steps holds it to an allowance. */
#include "profile/pattern.h"

#if USP_HAVE_PCRE2
#include "base/text.h"
#include "base/vector.h"
#include "os/library.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    FIRST_STEPS = 10 * 1000 * 1000,
    STEPS_FOR_A_BYTE = 200,
    LONGEST_USUAL_NAME = 4096, /* bytes beyond it add no steps */
    WORKSPACE_SIZE = 4000,
    MESSAGE_SIZE = 256,
};

struct usp_pattern {
    const usp_allocator *allocator;
    const char *expression;
    struct {
        __typeof__(&pcre2_compile_8) compile;
        __typeof__(&pcre2_code_free_8) free_code;
        __typeof__(&pcre2_pattern_info_8) describe;
        __typeof__(&pcre2_get_error_message_8) explain;
        __typeof__(&pcre2_match_data_create_8) create_result;
        __typeof__(&pcre2_match_data_free_8) free_result;
        __typeof__(&pcre2_match_context_create_8) create_context;
        __typeof__(&pcre2_match_context_free_8) free_context;
        __typeof__(&pcre2_set_callout_8) set_callout;
        __typeof__(&pcre2_dfa_match_8) match;
    } calls;
    pcre2_code *code;
    pcre2_match_data *result;
    pcre2_match_context *context;
    uint64_t steps_left;
    USP_VECTOR(uint8_t) text;
    int workspace[WORKSPACE_SIZE];
};

static bool load_library(usp_pattern *pattern) {
    const usp_import imports[] = {
        {"pcre2_compile_8", (void *)&pattern->calls.compile},
        {"pcre2_code_free_8", (void *)&pattern->calls.free_code},
        {"pcre2_pattern_info_8", (void *)&pattern->calls.describe},
        {"pcre2_get_error_message_8", (void *)&pattern->calls.explain},
        {"pcre2_match_data_create_8", (void *)&pattern->calls.create_result},
        {"pcre2_match_data_free_8", (void *)&pattern->calls.free_result},
        {"pcre2_match_context_create_8", (void *)&pattern->calls.create_context},
        {"pcre2_match_context_free_8", (void *)&pattern->calls.free_context},
        {"pcre2_set_callout_8", (void *)&pattern->calls.set_callout},
        {"pcre2_dfa_match_8", (void *)&pattern->calls.match},
    };
    return usp_library_load("libpcre2-8.so.0", imports, USP_COUNT_OF(imports));
}

static int take_step(pcre2_callout_block *step, void *argument) {
    (void)step;
    usp_pattern *pattern = argument;
    if (pattern->steps_left == 0)
        return PCRE2_ERROR_CALLOUT;
    pattern->steps_left--;
    return 0;
}

static const char *explain(const usp_pattern *pattern, int code, char message[MESSAGE_SIZE]) {
    message[0] = '\0';
    pattern->calls.explain(code, (PCRE2_UCHAR *)message, MESSAGE_SIZE);
    return message;
}

static usp_status compile(usp_pattern *pattern, usp_error *err) {
    int code = 0;
    PCRE2_SIZE offset = 0;
    pattern->code = pattern->calls.compile((PCRE2_SPTR)pattern->expression, PCRE2_ZERO_TERMINATED,
                                           PCRE2_UTF | PCRE2_AUTO_CALLOUT, &code, &offset, NULL);
    if (!pattern->code) {
        char message[MESSAGE_SIZE];
        usp_fail(err, USP_E_ARG, "put \\ before a character to mean that character");
        usp_error_add_subject(err, "%s at offset %zu", explain(pattern, code, message), offset);
        return USP_E_ARG;
    }
    uint32_t back_references = 0;
    pattern->calls.describe(pattern->code, PCRE2_INFO_BACKREFMAX, &back_references);
    if (back_references)
        return usp_fail(err, USP_E_ARG, "back references are not supported");
    pattern->result = pattern->calls.create_result(1, NULL);
    pattern->context = pattern->calls.create_context(NULL);
    if (!pattern->result || !pattern->context)
        return usp_fail_memory(err);
    pattern->calls.set_callout(pattern->context, take_step, pattern);
    return USP_OK;
}

usp_status usp_pattern_create(const usp_allocator *allocator, const char *expression,
                              usp_pattern **pattern, usp_error *err) {
    usp_pattern *created = usp_alloc(allocator, 1, sizeof *created);
    *pattern = NULL;
    if (!created)
        return usp_fail_memory(err);
    created->allocator = allocator;
    created->expression = expression;
    created->steps_left = FIRST_STEPS;
    usp_status status = load_library(created)
                            ? compile(created, err)
                            : usp_fail(err, USP_E_UNSUPPORTED,
                                       "regular expressions need PCRE2: install libpcre2-8-0");
    if (status == USP_OK)
        *pattern = created;
    else
        usp_pattern_destroy(created);
    return status;
}

void usp_pattern_destroy(usp_pattern *pattern) {
    if (!pattern)
        return;
    if (pattern->code) {
        pattern->calls.free_context(pattern->context);
        pattern->calls.free_result(pattern->result);
        pattern->calls.free_code(pattern->code);
    }
    usp_vector_deinit(pattern->allocator, &pattern->text);
    usp_free(pattern->allocator, pattern);
}

/* The matcher needs valid UTF-8, so each byte of a name that is not becomes a question mark. */
static bool copy_as_valid_text(usp_pattern *pattern, usp_bytes text) {
    if (!usp_vector_reserve(pattern->allocator, &pattern->text, text.size + 1))
        return false;
    memcpy(pattern->text.items, text.data, text.size);
    for (size_t at = 0; at < text.size;) {
        uint32_t code_point = 0;
        size_t length = usp_utf8_decode(usp_bytes_clip(text, at, 4), &code_point);
        if (length == 0)
            pattern->text.items[at] = '?';
        at += length ? length : 1;
    }
    return true;
}

usp_status usp_pattern_search(usp_pattern *pattern, const char *text, bool *matches,
                              usp_error *err) {
    usp_bytes bytes = usp_bytes_of_string(text);
    if (!copy_as_valid_text(pattern, bytes))
        return usp_fail_memory(err);
    pattern->steps_left += usp_min(bytes.size, LONGEST_USUAL_NAME) * STEPS_FOR_A_BYTE;
    int code =
        pattern->calls.match(pattern->code, pattern->text.items, bytes.size, 0, PCRE2_DFA_SHORTEST,
                             pattern->result, pattern->context, pattern->workspace, WORKSPACE_SIZE);
    *matches = code >= 0;
    if (*matches || code == PCRE2_ERROR_NOMATCH)
        return USP_OK;
    if (code == PCRE2_ERROR_DFA_UITEM || code == PCRE2_ERROR_DFA_UCOND)
        usp_fail(err, USP_E_ARG, "\\K, conditions and verbs such as (*SKIP) are not supported");
    else
        usp_fail(err, USP_E_ARG,
                 "the regular expression is too complex to search these names with; write it "
                 "without repeats inside repeats");
    usp_error_add_subject(err, "'%s'", pattern->expression);
    return USP_E_ARG;
}
#else
static usp_status fail_unsupported(usp_error *err) {
    return usp_fail(err, USP_E_UNSUPPORTED, "regular expressions need a build with PCRE2");
}

usp_status usp_pattern_create(const usp_allocator *allocator, const char *expression,
                              usp_pattern **pattern, usp_error *err) {
    (void)allocator, (void)expression;
    *pattern = NULL;
    return fail_unsupported(err);
}

void usp_pattern_destroy(usp_pattern *pattern) {
    (void)pattern;
}

usp_status usp_pattern_search(usp_pattern *pattern, const char *text, bool *matches,
                              usp_error *err) {
    (void)pattern, (void)text;
    *matches = false;
    return fail_unsupported(err);
}
#endif
