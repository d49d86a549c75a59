/* disassemble CPU: each line of input has an instruction's bytes and then the value of every
 * register, all in hex. Prints a line of JSON for each. */
#include "disassembly/disassembly.h"
#include "output/json.h"

#include <stdlib.h>

static void print(const usp_disassembly *instruction) {
    static const char *const kinds[] = {"", "read", "write", "readwrite"};
    static const char *const branches[] = {"none", "direct", "conditional", "indirect"};
    usp_json json = {.out = stdout};
    usp_json_open_object(&json, NULL);
    usp_json_string(&json, "text", instruction->text);
    usp_json_number(&json, "size", instruction->size);
    usp_json_string(&json, "branch", branches[instruction->branch]);
    usp_json_number_if(&json, instruction->has_target, "target", instruction->target);
    usp_json_flag(&json, "are_accesses_known", instruction->are_accesses_known);
    usp_json_open_array(&json, "accesses");
    for (size_t i = 0; i < instruction->access_count; i++) {
        usp_json_open_array(&json, NULL);
        usp_json_string(&json, NULL, kinds[instruction->accesses[i].kind]);
        usp_json_number(&json, NULL, instruction->accesses[i].address);
        usp_json_number(&json, NULL, instruction->accesses[i].size);
        usp_json_close_array(&json);
    }
    usp_json_close_array(&json);
    usp_json_close_object(&json);
}

int main(int count, char **arguments) {
    const usp_arch *arch = count == 2 ? usp_arch_of(usp_cpu_from_name(arguments[1])) : NULL;
    char line[1024];
    while (arch && fgets(line, sizeof line, stdin)) {
        uint8_t code[32];
        size_t size = 0;
        char *rest = line;
        for (; size < sizeof code && rest[0] > ' '; rest += 2)
            code[size++] = (uint8_t)strtoul((char[]){rest[0], rest[1], 0}, NULL, 16);
        usp_registers registers = {.cpu = arch->cpu};
        for (unsigned i = 0; i < arch->register_count; i++)
            usp_registers_set(&registers, i, strtoull(rest, &rest, 16));
        usp_memory memory = {.window = code, .window_size = size};
        memory.window_address = registers.values[arch->pc] & ~(uint64_t)arch->thumb_bit;
        usp_disassembly instruction;
        if (usp_disassemble(&registers, &memory, &instruction, NULL) == USP_OK)
            print(&instruction);
        else
            puts("null");
    }
    return arch ? 0 : 1;
}
