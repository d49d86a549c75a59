#include "snapshot/crash_site.h"

#include <stdarg.h>
#include <stdio.h>

uint64_t usp_site_pc(const usp_crash_site *site) {
    return site->registers->values[site->arch->pc] & ~(uint64_t)site->arch->thumb_bit;
}

uint64_t usp_site_sp(const usp_crash_site *site) {
    return site->registers->values[site->arch->sp];
}

const usp_disassembly *usp_site_instruction(usp_crash_site *site) {
    if (!site->has_tried_instruction && site->registers)
        site->has_instruction =
            usp_disassemble(site->registers, &site->memory, &site->instruction, NULL) == USP_OK;
    site->has_tried_instruction = true;
    return site->has_instruction ? &site->instruction : NULL;
}

bool usp_site_say(usp_crash_site *site, const char *format, ...) {
    size_t size = strlen(site->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(site->text + size, sizeof site->text - size, format, arguments);
    va_end(arguments);
    return true;
}

bool usp_site_say_instruction(usp_crash_site *site) {
    const usp_disassembly *instruction = usp_site_instruction(site);
    return !instruction || usp_site_say(site, ", by `%s`", instruction->text);
}

bool usp_site_say_overflow(usp_crash_site *site) {
    site->is_stack_overflow = true;
    return usp_site_say(site, "stack overflow");
}
