/* Walks thread states that a test has recorded.
 *
 *   walk_states OS CPU [ADDRESS SIZE FILE]...
 *
 * Each line of standard input is a state: the stack from sp upwards, then pairs of a register's
 * number and value, all in hexadecimal. Each line of output is a JSON object with its frames, why
 * the walk ended, and the registers that the first frame's rule gives its caller. */
#include "base/text.h"
#include "unwind/apply.h"
#include "unwind/find_rule.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_FRAMES = 256,
    MAX_STACK_SIZE = 1 << 20,
};

static void check(usp_status status, const usp_error *err) {
    char message[1024];
    if (status == USP_OK)
        return;
    fprintf(stderr, "%s\n", usp_error_format(err, message, sizeof message));
    exit(1);
}

static uint64_t number_in(usp_bytes word) {
    uint64_t number = 0;
    if (!usp_parse_hex(word, &number))
        abort();
    return number;
}

static usp_os os_named(const char *name) {
    static const char *const names[] = {[USP_OS_LINUX] = "linux",
                                        [USP_OS_ANDROID] = "android",
                                        [USP_OS_MACOS] = "macos",
                                        [USP_OS_WINDOWS] = "windows"};
    for (usp_os os = USP_OS_LINUX; os <= USP_OS_WINDOWS; os++)
        if (strcmp(name, names[os]) == 0)
            return os;
    return USP_OS_UNKNOWN;
}

static void read_state(usp_bytes line, const usp_arch *arch, usp_registers *registers,
                       usp_memory *memory) {
    static uint8_t stack[MAX_STACK_SIZE];
    usp_bytes digits = usp_take_word(&line);
    size_t size = (size_t)usp_min(digits.size / 2, sizeof stack);
    for (size_t i = 0; i < size; i++)
        stack[i] = (uint8_t)number_in(usp_bytes_clip(digits, 2 * i, 2));
    *registers = (usp_registers){.cpu = arch->cpu};
    while (line.size) {
        unsigned number = (unsigned)(number_in(usp_take_word(&line)) % USP_MAX_REGISTERS);
        usp_registers_set(registers, number, number_in(usp_take_word(&line)));
    }
    *memory = (usp_memory){
        .window_address = registers->values[arch->sp], .window = stack, .window_size = size};
}

static void print_first_step(const usp_walk *walk, const usp_arch *arch) {
    const usp_frame *top = &walk->frames[0];
    usp_rule_query query = {
        .arch = arch, .is_exact = true, .is_thumb = top->flags & USP_FRAME_THUMB};
    query.module = usp_address_space_find(walk->space, top->pc, &query.pc);
    usp_found_rule found;
    if (!query.module || !usp_find_rule(&query, &found) || !found.source)
        return;
    usp_walk_target target = {
        .arch = arch, .space = walk->space, .memory = walk->memory, .pc_mask = UINT64_MAX};
    usp_frame_state callee = {.is_exact = true, .registers = *walk->registers};
    usp_frame_state caller;
    usp_end end = USP_END_ROOT;
    printf(", \"source\": \"%s\"", found.source);
    if (!usp_rule_apply(&target, &found.rule, 0, &callee, &caller, &end))
        return;
    printf(", \"caller\": [");
    for (unsigned i = 0; i < arch->register_count; i++) {
        if (usp_registers_has(&caller.registers, i))
            printf("%s%" PRIu64, i ? ", " : "", caller.registers.values[i]);
        else
            printf("%snull", i ? ", " : "");
    }
    printf("]");
}

static void walk_all(usp_walker *walker, const usp_address_space *space, const usp_arch *arch) {
    char *text = NULL;
    size_t capacity = 0;
    while (getline(&text, &capacity, stdin) > 0) {
        usp_registers registers;
        usp_memory memory;
        usp_frame frames[MAX_FRAMES];
        read_state((usp_bytes){(const uint8_t *)text, strcspn(text, "\r\n")}, arch, &registers,
                   &memory);
        usp_walk walk = {.size = sizeof walk,
                         .frame_stride = sizeof frames[0],
                         .space = space,
                         .registers = &registers,
                         .memory = &memory,
                         .frames = frames,
                         .frame_capacity = MAX_FRAMES};
        usp_error err;
        check(usp_walker_walk(walker, &walk, &err), &err);
        printf("{\"end\": \"%s\", \"frames\": [", usp_end_name(walk.end));
        for (uint32_t i = 0; i < walk.frame_count; i++)
            printf("%s{\"pc\": %" PRIu64 ", \"sp\": %" PRIu64
                   ", \"method\": \"%s\", \"exact\": %d}",
                   i ? ", " : "", frames[i].pc, frames[i].sp, usp_method_name(frames[i].method),
                   (frames[i].flags & USP_FRAME_EXACT) != 0);
        printf("]");
        print_first_step(&walk, arch);
        printf("}\n");
    }
    free(text);
}

int main(int count, char **words) {
    const usp_arch *arch = count > 2 ? usp_arch_of(usp_cpu_from_name(words[2])) : NULL;
    if (!arch)
        return 2;
    usp_error err;
    usp_context *context = NULL;
    usp_address_space *space = NULL;
    usp_walker *walker = NULL;
    check(usp_context_create(NULL, &context, &err), &err);
    check(usp_address_space_create(context, os_named(words[1]), &space, &err), &err);
    check(usp_walker_create(context, NULL, &walker, &err), &err);
    for (int i = 3; i + 2 < count; i += 3) {
        usp_module *module = NULL;
        check(usp_module_open(context, words[i + 2], arch->cpu, &module, &err), &err);
        check(usp_address_space_add_image(space, module, number_in(usp_bytes_of_string(words[i])),
                                          number_in(usp_bytes_of_string(words[i + 1])), &err),
              &err);
        usp_module_release(module);
    }
    walk_all(walker, space, arch);
    usp_walker_destroy(walker);
    usp_address_space_destroy(space);
    usp_context_destroy(context);
    return 0;
}
