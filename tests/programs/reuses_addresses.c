/* reuses_addresses LIBRARY: unloads the library, and runs generated x86-64 code at the very address
 * that the library's function `enter` had. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* mov $0x100000, %ecx; 1: dec %ecx; jnz 1b; ret */
static const unsigned char count_down[] = {0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};

int main(int argc, char **argv) {
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    char *place = library ? dlsym(library, "enter") : NULL;
    if (!place || dlclose(library) != 0)
        return 1;
    size_t page = (size_t)getpagesize();
    if (mmap(place - (uintptr_t)place % page, 2 * page, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
        return 1;
    memcpy(place, count_down, sizeof count_down);
    while (clock() < CLOCKS_PER_SEC / 5)
        ((void (*)(void))(uintptr_t)place)();
    return 0;
}
