/* decode_instructions CPU: decodes each line of input, which is an address, with its Thumb bit, and
 * an instruction's bytes, both in hex. Prints a line of JSON for each. */
#include "machine/instruction.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static size_t parse_bytes(const char *text, uint8_t *bytes, size_t capacity) {
    size_t size = 0;
    for (; size < capacity && text[0] > ' ' && text[1] > ' '; text += 2)
        bytes[size++] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    return size;
}

static void print(const usp_instruction *instruction) {
    static const char *const flows[] = {"next",   "jump",        "switch", "call",
                                        "return", "system call", "stop"};
    static const char *const kinds[] = {"set",  "add",        "subtract", "set high",
                                        "load", "load entry", "store"};
    printf("{\"size\": %d, \"flow\": \"%s\", \"target\": %" PRIu64 ", \"condition\": %d, "
           "\"clobbered\": %" PRIu64 ", \"effects\": [",
           instruction->size, flows[instruction->flow],
           instruction->is_direct ? instruction->target : 0, instruction->condition,
           instruction->clobbered);
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const usp_effect *effect = &instruction->effects[i];
        printf("%s[\"%s\", %d, %d, %d, %d]", i ? ", " : "", kinds[effect->kind], effect->reg,
               effect->base, effect->index, effect->amount);
    }
    puts("]}");
}

int main(int count, char **arguments) {
    const usp_arch *arch = count == 2 ? usp_arch_of(usp_cpu_from_name(arguments[1])) : NULL;
    char line[128];
    while (arch && fgets(line, sizeof line, stdin)) {
        char *rest = NULL;
        uint64_t address = strtoull(line, &rest, 16);
        uint8_t bytes[32];
        usp_memory code = {.window_address = address & ~(uint64_t)arch->thumb_bit,
                           .window = bytes,
                           .window_size = parse_bytes(rest + (*rest == ' '), bytes, sizeof bytes)};
        usp_instruction instruction;
        if (usp_decode(arch, &code, address, 0, &instruction))
            print(&instruction);
        else
            puts("null");
    }
    return arch ? 0 : 1;
}
