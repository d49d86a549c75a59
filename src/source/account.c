#include "source/account.h"

#include "base/text.h"
#include "os/thread.h"

#include <stdarg.h>
#include <stdio.h>

enum { LINE_SIZE = 2048 };

void usp_account_deinit(usp_account *account) {
    const usp_allocator *allocator = account->text.allocator;
    for (size_t i = 0; i < account->troubled_modules.count; i++)
        usp_module_release(account->troubled_modules.items[i]);
    usp_vector_deinit(allocator, &account->troubled_modules);
    usp_vector_deinit(allocator, &account->remarks);
    usp_vector_deinit(allocator, &account->warnings);
    usp_arena_deinit(&account->text);
}

static USP_PRINTF(2, 0) const
    char *keep_line(usp_account *account, const char *format, va_list arguments) {
    char line[LINE_SIZE];
    vsnprintf(line, sizeof line, format, arguments);
    return usp_arena_copy(&account->text, line, strlen(line));
}

void usp_account_remark(usp_account *account, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *line = keep_line(account, format, arguments);
    va_end(arguments);
    account->is_out_of_memory |=
        !line || !usp_vector_push(account->text.allocator, &account->remarks, line);
}

void usp_account_remark_on_count(usp_account *account, uint64_t count, const char *text) {
    char number[USP_GROUPED_NUMBER_SIZE];
    if (count)
        usp_account_remark(account, "%s %s", usp_format_grouped(count, number), text);
}

void usp_account_warn(usp_account *account, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *line = keep_line(account, format, arguments);
    va_end(arguments);
    account->is_out_of_memory |=
        !line || !usp_vector_push(account->text.allocator, &account->warnings, line);
}

void usp_account_start_now(usp_account *account) {
    account->start_time = usp_monotonic_ns();
    account->clock_to_calendar_ns = usp_calendar_ns() - account->start_time;
}
