#include "snapshot/crash_site.h"

#include "machine/memory.h"

#include <stdarg.h>
#include <stdio.h>

uint64_t usp_site_pc(const usp_crash_site *site) {
    return site->registers->values[site->arch->pc] & ~(uint64_t)site->arch->thumb_bit;
}

uint64_t usp_site_sp(const usp_crash_site *site) {
    return site->registers->values[site->arch->sp];
}

static bool read_description(void *context, uint64_t address, void *buffer, size_t size) {
    const usp_crash_site *site = context;
    if (usp_memory_read(&site->memory, address, buffer, size))
        return true;
    const usp_loaded_module *loaded = usp_snapshot_module_around(site->snapshot, address);
    const usp_binary *binary = loaded ? usp_module_file(loaded->module, USP_ROLE_CODE) : NULL;
    if (!binary)
        return false;
    uint64_t bias = loaded->address - binary->link_base;
    usp_bytes bytes = usp_binary_bytes_at(binary, address - bias);
    usp_memory file = {.window = bytes.data, .window_size = bytes.size};
    uint64_t word = 0;
    if (size != site->arch->word_size || !usp_memory_read_uint(&file, 0, size, &word))
        return usp_memory_read(&file, 0, buffer, size);
    /* A word that points into the image is one that the loader has relocated. */
    word += word - binary->link_base < loaded->size ? bias : 0;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)buffer)[i] = (uint8_t)(word >> 8 * i);
    return true;
}

usp_memory usp_site_descriptions(usp_crash_site *site) {
    return site->snapshot->system.os == USP_OS_WINDOWS
               ? (usp_memory){.read = read_description, .context = site}
               : site->memory;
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
