/* A JIT compiler for x86_64: small_jit map|dump|silent SCENE [delete]
 * Each generated function calls a C function, whose name shows which of them should be its caller.
 * The jitdump file is written to the current folder. */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { PAGE = 4096, SLOT = 256, LOAD = 0, MOVE = 1, LINES = 2, UNWINDING = 4, UNKNOWN_KIND = 77 };

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const uint8_t framed[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
/* push %rbp; xor %ebp, %ebp; sub $32, %rsp; call *%rdi; add $32, %rsp; pop %rbp; ret */
static const uint8_t frameless[] = {0x55, 0x31, 0xed, 0x48, 0x83, 0xec, 0x20, 0xff,
                                    0xd7, 0x48, 0x83, 0xc4, 0x20, 0x5d, 0xc3};
/* clang-format off */
static const uint8_t frameless_eh_frame[] = {
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
    /* The start is 48 bytes back: 16 of padded code, and 32 of this section. */
    28, 0, 0, 0, 28, 0, 0, 0, 0xd0, 0xff, 0xff, 0xff, sizeof frameless, 0, 0, 0, 0,
    0x41, 0x0e, 16, 0x86, 2, 0x46, 0x0e, 48, 0x46, 0x0e, 16, 0x41, 0x0e, 8, 0,
    0, 0, 0, 0,
};
/* clang-format on */

static const char *format;
static FILE *log_file;
static char log_path[PAGE];
static uint8_t *memory;
static uint64_t serial;
static volatile uint64_t sink;

static uint64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static int is_format(const char *name) {
    return strcmp(format, name) == 0;
}

static void open_log(void) {
    if (is_format("silent"))
        return;
    snprintf(log_path, sizeof log_path, is_format("map") ? "/tmp/perf-%d.map" : "jit-%d.dump",
             (int)getpid());
    log_file = fopen(log_path, "w+");
    if (!log_file)
        exit(1);
    if (is_format("dump")) {
        uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, (uint32_t)getpid()};
        fwrite(header, sizeof header, 1, log_file);
        if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(log_file), 0) == MAP_FAILED)
            exit(1);
    }
}

static void put(const void *data, size_t size) {
    fwrite(data, size, 1, log_file);
}

static void start_record(uint32_t kind, size_t size) {
    put((uint32_t[]){kind, (uint32_t)(16 + size)}, 8);
    put((uint64_t[]){now(CLOCK_MONOTONIC)}, 8);
}

/* The call is on line 12. */
static void log_lines(const uint8_t *code) {
    static const char file[] = "script.toy";
    start_record(LINES, 16 + 3 * (16 + sizeof file));
    put((uint64_t[]){(uintptr_t)code, 3}, 16);
    for (uint32_t i = 0; i < 3; i++) {
        put((uint64_t[]){(uintptr_t)code + 3 * (uint64_t)i, 11 + i}, 16);
        put(file, sizeof file);
    }
}

static void log_unwinding(void) {
    static const uint8_t header[20] = {1, 0x1b, 0x03, 0x3b};
    size_t size = sizeof frameless_eh_frame + sizeof header;
    start_record(UNWINDING, 24 + size);
    put((uint64_t[]){size, sizeof header, size}, 24);
    put(frameless_eh_frame, sizeof frameless_eh_frame);
    put(header, sizeof header);
}

/* A function without a name is not logged. The log is flushed only where a scene says so. */
static uint8_t *compile(size_t slot, const char *name, const uint8_t *body, size_t size) {
    uint8_t *code = memcpy(memory + slot * SLOT, body, size);
    if (name && is_format("map"))
        fprintf(log_file, "%lx %zx %s\n", (unsigned long)code, size, name);
    if (name && is_format("dump")) {
        if (body == framed)
            log_lines(code);
        else
            log_unwinding();
        start_record(UNKNOWN_KIND, 0);
        start_record(LOAD, 40 + strlen(name) + 1 + size);
        put((uint64_t[]){0, (uintptr_t)code, (uintptr_t)code, size, ++serial}, 40);
        put(name, strlen(name) + 1);
        put(code, size);
    }
    return code;
}

static uint8_t *move_latest(const uint8_t *old, size_t slot, size_t size) {
    uint8_t *code = memcpy(memory + slot * SLOT, old, size);
    start_record(MOVE, 48);
    put((uint64_t[]){0, (uintptr_t)code, (uintptr_t)old, (uintptr_t)code, size, serial}, 48);
    return code;
}

static SEPARATE void enter(uint8_t *code, void (*callback)(void)) {
    void (*entry)(void (*)(void)) = NULL;
    *(void **)&entry = code;
    entry(callback);
    sink++;
}

static inline __attribute__((always_inline)) void spin(uint64_t milliseconds) {
    uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 100000; i++)
            sink++;
}

static SEPARATE void in_first(void) {
    spin(150);
}

static SEPARATE void in_second(void) {
    spin(151);
}

static SEPARATE void in_third(void) {
    spin(152);
}

static SEPARATE void until_input_ends(void) {
    printf("%d\n", (int)getpid());
    fflush(NULL);
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0)
        spin(1);
}

static SEPARATE void crash(void) {
    printf("%d\n", (int)getpid());
    fflush(NULL);
    __builtin_trap();
}

static void reuse(void) {
    enter(compile(0, "first", framed, sizeof framed), in_first);
    enter(compile(0, "second", framed, sizeof framed), in_second);
}

static void move(void) {
    uint8_t *code = compile(0, "mover", framed, sizeof framed);
    enter(code, in_first);
    enter(move_latest(code, 1, sizeof framed), in_second);
    enter(compile(0, NULL, framed, sizeof framed), in_third);
}

static void unwind(void) {
    uint8_t *code = compile(0, "frameless", frameless, sizeof frameless);
    fflush(NULL);
    enter(code, in_first);
    code = move_latest(code, 1, sizeof frameless);
    fflush(NULL);
    enter(code, in_second);
}

/* With times to tell them apart, the parent puts another function where the child has the old one.
 */
static void fork_child(void (*callback)(void)) {
    uint8_t *code = compile(0, "inherited", framed, sizeof framed);
    fflush(NULL);
    if (fork() == 0) {
        enter(code, callback);
        open_log();
        enter(compile(1, "the child's own", framed, sizeof framed), in_second);
        return;
    }
    usleep(50000);
    if (is_format("dump"))
        compile(0, "the parent's later", framed, sizeof framed);
    fflush(NULL);
    wait(NULL);
}

static void play(const char *scene) {
    if (strcmp(scene, "reuse") == 0)
        reuse();
    else if (strcmp(scene, "move") == 0)
        move();
    else if (strcmp(scene, "unwind") == 0)
        unwind();
    else if (strcmp(scene, "fork") == 0)
        fork_child(in_first);
    else if (strcmp(scene, "fork-and-stay") == 0)
        fork_child(until_input_ends);
    else if (strcmp(scene, "stay") == 0)
        enter(compile(0, "lasting", framed, sizeof framed), until_input_ends);
    else if (strcmp(scene, "stay-frameless") == 0)
        enter(compile(0, "lasting", frameless, sizeof frameless), until_input_ends);
    else if (strcmp(scene, "crash") == 0)
        enter(compile(0, "lasting", framed, sizeof framed), crash);
    else
        enter(compile(0, "only", framed, sizeof framed), in_first);
}

int main(int count, char **arguments) {
    format = arguments[1];
    memory =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    open_log();
    play(arguments[2]);
    fflush(NULL);
    if (count > 3)
        unlink(log_path);
    return 0;
}
