/* Prints "ready" and the address of some generated code, and then spins in that code. For x86. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int main(void) {
    static const unsigned char jump_to_itself[] = {0xeb, 0xfe};
    void *code = mmap(NULL, sizeof jump_to_itself, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, jump_to_itself, sizeof jump_to_itself);
    printf("ready\n%lx\n", (unsigned long)code);
    fflush(stdout);
    ((void (*)(void))code)();
}
