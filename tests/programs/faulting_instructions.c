/* Faults at the x86_64 instruction that its argument names. */
#include <stdint.h>
#include <string.h>

static char valid[64];

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    uint64_t non_canonical = (uintptr_t)valid | UINT64_C(1) << 55;
    if (strcmp(how, "null") == 0)
        __asm__ volatile("incl 24(%0)" : : "a"(0L));
    else if (strcmp(how, "non-canonical") == 0)
        __asm__ volatile("cmpb $0, (%0)" : : "a"(non_canonical));
    else if (strcmp(how, "call") == 0)
        __asm__ volatile("call *%0" : : "a"(non_canonical));
    else if (strcmp(how, "unaligned") == 0)
        __asm__ volatile("movaps %%xmm0, (%0)" : : "a"((uintptr_t)valid | 1));
    else if (strcmp(how, "division") == 0)
        __asm__ volatile("divl %%ecx" : : "c"(0));
    return 0;
}
