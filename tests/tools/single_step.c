/* single_step [--from-entry] PROGRAM [ARGUMENT]...
 *
 * Single-steps an x86_64 program under ptrace and keeps a shadow stack from its calls, returns and
 * signals. At every instruction the fast walk and the full walk must both give that stack and reach
 * the root. As in a sample, they see nothing below sp. Prints a line for each fault, one for each
 * function and the method that found its caller, and the totals. */
#include "base/interner.h"
#include "source/process/live.h"
#include "source/process/mapper.h"
#include "unwind/walker.h"

#include <elf.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/unspool.h>

enum { MAX_DEPTH = 256, MAX_STEPS = 5000000, WINDOW_SIZE = 2048, TEXT_SIZE = 400, TRAP = 0xcc };

typedef enum effect { EFFECT_NONE, EFFECT_CALL, EFFECT_RETURN, EFFECT_SYSTEM_CALL } effect;

static pid_t child;
static usp_context *context;
static usp_mapper mapper;
static usp_address_space *space;
static usp_walker *walker;
static usp_symbolizer *symbolizer;
static usp_interner lines; /* each is printed once */
static uint64_t shadow[MAX_DEPTH];
static size_t depth;

static void check(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "single_step: %s\n", what);
        if (child > 0)
            kill(child, SIGKILL);
        exit(2);
    }
}

static uint64_t peek(uint64_t address) {
    return (uint64_t)ptrace(PTRACE_PEEKDATA, child, address, NULL);
}

static struct user_regs_struct get_registers(void) {
    struct user_regs_struct r;
    check(ptrace(PTRACE_GETREGS, child, NULL, &r) == 0, "cannot read the registers");
    return r;
}

static int resume(int request, int signal_number) {
    int status = 0;
    check(ptrace(request, child, NULL, (long)signal_number) == 0 &&
              waitpid(child, &status, 0) == child,
          "cannot resume");
    return status;
}

static void read_mappings(void) {
    check(usp_mapper_add_live_process(&mapper, space, (uint32_t)child, NULL) == USP_OK,
          "cannot read the mappings");
}

/* Deliberately not the library's decoder. */
static effect effect_at(uint64_t pc) {
    uint64_t code = peek(pc);
    while ((code & 0xf0) == 0x40 || ((code & 0xff) && strchr("\x66\x67\x3e\xf2\xf3", (char)code)))
        code >>= 8;
    uint8_t opcode = (uint8_t)code;
    if (opcode == 0xe8 || (opcode == 0xff && (code >> 11 & 7) == 2))
        return EFFECT_CALL;
    if (opcode == 0xc3 || opcode == 0xc2)
        return EFFECT_RETURN;
    return (uint16_t)code == 0x050f ? EFFECT_SYSTEM_CALL : EFFECT_NONE;
}

static void push(uint64_t address) {
    check(depth < MAX_DEPTH - 1, "the stack is too deep");
    shadow[depth++] = address;
}

static bool read_above_sp(void *sp, uint64_t address, void *buffer, size_t size) {
    enum { BELOW = 1 << 16 };
    bool is_just_below = *(const uint64_t *)sp - address - 1 < BELOW;
    return !is_just_below && usp_live_read_memory((uint32_t)child, address, buffer, size);
}

static void say_once(const char *kind, uint64_t pc, bool with_offset, const char *detail) {
    uint64_t offset = 0;
    size_t count = 0;
    usp_module *module = usp_address_space_find(space, pc, &offset);
    if (module)
        usp_symbolizer_lookup(symbolizer, module, offset, &count, NULL);
    const char *function = count ? usp_symbolizer_result(symbolizer, count - 1)->function : NULL;
    char line[TEXT_SIZE];
    usp_format(line, sizeof line, "%s\t%s\t%s\t%#" PRIx64 "\t%s", kind,
               module ? usp_module_name(module) : "?", function ? function : "?",
               with_offset ? offset : 0, detail);
    size_t known = lines.entries.count;
    uint32_t id = 0;
    check(usp_interner_add_string(&lines, line, &id), "out of memory");
    if (id == known)
        puts(line);
}

static bool equals_shadow(const usp_walk *walk) {
    if (walk->end != USP_END_ROOT || walk->frame_count != depth + 1)
        return false;
    for (size_t i = 0; i < depth; i++)
        if (walk->frames[i + 1].pc != shadow[depth - 1 - i])
            return false;
    return true;
}

static bool check_stack(const struct user_regs_struct *r) {
    usp_registers registers = {.cpu = USP_CPU_X86_64,
                               .valid = (1 << (USP_X86_64_RIP + 1)) - 1,
                               .values = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp,
                                          r->rsp, r->r8, r->r9, r->r10, r->r11, r->r12, r->r13,
                                          r->r14, r->r15, r->rip}};
    uint64_t sp = r->rsp;
    static uint8_t window[WINDOW_SIZE];
    usp_memory memory = {sp, window, WINDOW_SIZE, read_above_sp, &sp};
    while (memory.window_size && !read_above_sp(&sp, sp, window, memory.window_size))
        memory.window_size /= 2;

    static usp_frame fast_frames[MAX_DEPTH];
    static usp_frame full_frames[MAX_DEPTH];
    usp_walk fast = {.size = sizeof fast,
                     .frame_stride = sizeof(usp_frame),
                     .space = space,
                     .registers = &registers,
                     .memory = &memory,
                     .frames = fast_frames,
                     .frame_capacity = MAX_DEPTH};
    usp_walk full = fast;
    full.frames = full_frames;
    check(usp_walker_walk(walker, &fast, NULL) == USP_OK, "the walk was refused");
    usp_walker_run_fully(walker, &full);

    say_once("visited", r->rip, false,
             fast.frame_count > 1 ? usp_method_name(fast_frames[1].method) : "root");
    bool are_equal = fast.end == full.end && fast.frame_count == full.frame_count &&
                     memcmp(fast_frames, full_frames, fast.frame_count * sizeof(usp_frame)) == 0;
    if (are_equal && equals_shadow(&fast))
        return true;
    char detail[TEXT_SIZE];
    usp_format(detail, sizeof detail, "%s: %u frames of %zu, %s",
               are_equal ? "not the true stack" : "fast and full walks differ", fast.frame_count,
               depth + 1, usp_end_name(fast.end));
    say_once("wrong", r->rip, true, detail);
    return false;
}

/* The shadow stack is empty there too. */
static void run_to_entry(void) {
    usp_buffer vector = {0};
    check(usp_live_read_file(NULL, (uint32_t)child, "auxv", &vector, NULL) == USP_OK, "no auxv");
    uint64_t entry = 0;
    for (size_t at = 0; at + 16 <= vector.count; at += 16)
        if (usp_load_le64(vector.items + at) == AT_ENTRY)
            entry = usp_load_le64(vector.items + at + 8);
    usp_vector_deinit(NULL, &vector);
    uint64_t code = peek(entry);
    ptrace(PTRACE_POKETEXT, child, entry, (code & ~(uint64_t)0xff) | TRAP);
    check(WIFSTOPPED(resume(PTRACE_CONT, 0)), "the program did not reach its entry");
    ptrace(PTRACE_POKETEXT, child, entry, code);
    struct user_regs_struct r = get_registers();
    r.rip = entry;
    ptrace(PTRACE_SETREGS, child, NULL, &r);
}

/* Takes one step, and enters a handler if a signal comes instead. False once the program ends. */
static bool step(const struct user_regs_struct *before, int *exit_status) {
    effect kind = effect_at(before->rip);
    int status = resume(PTRACE_SINGLESTEP, 0);
    if (!WIFSTOPPED(status)) {
        *exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        return false;
    }
    if (WSTOPSIG(status) == SIGCHLD) /* nothing ran, and nothing handles it */
        return true;
    if (WSTOPSIG(status) != SIGTRAP) {
        push(get_registers().rip);
        check(WIFSTOPPED(resume(PTRACE_SINGLESTEP, WSTOPSIG(status))), "a signal was fatal");
        push(peek(get_registers().rsp));
    } else if (kind == EFFECT_CALL) {
        push(peek(get_registers().rsp));
    } else if (kind == EFFECT_RETURN ||
               (kind == EFFECT_SYSTEM_CALL && before->rax == SYS_rt_sigreturn)) {
        check(depth > 0, "a return without a call");
        depth--;
    } else if (kind == EFFECT_SYSTEM_CALL) {
        read_mappings();
    }
    return true;
}

int main(int argc, char **argv) {
    bool from_entry = argc > 1 && strcmp(argv[1], "--from-entry") == 0;
    char **command = argv + 1 + from_entry;
    check(argc > 1 + from_entry, "name a program");
    /* The two take turns, which is far quicker on one CPU. */
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(command[0], command);
        _exit(127);
    }
    int status = 0;
    check(waitpid(child, &status, 0) == child && WIFSTOPPED(status), "cannot start the program");
    ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL);
    if (from_entry)
        run_to_entry();

    usp_symbolizer_options names = {sizeof names,
                                    USP_SYMBOLIZER_NO_LINES | USP_SYMBOLIZER_NO_INLINES};
    check(usp_context_create(NULL, &context, NULL) == USP_OK &&
              usp_address_space_create(context, USP_OS_LINUX, &space, NULL) == USP_OK &&
              usp_walker_create(context, NULL, &walker, NULL) == USP_OK &&
              usp_symbolizer_create(context, &names, &symbolizer, NULL) == USP_OK,
          "out of memory");
    usp_mapper_init(&mapper, context);
    usp_interner_init(&lines, NULL);
    read_mappings();

    size_t steps = 0;
    size_t wrong = 0;
    struct user_regs_struct registers;
    do {
        check(++steps < MAX_STEPS, "the program runs for too long");
        registers = get_registers();
        wrong += !check_stack(&registers);
    } while (step(&registers, &status));
    printf("total\t%zu\t%zu\n", steps, wrong);
    return status;
}
