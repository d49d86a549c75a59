/* Spends its time in a function that Wine passes straight to a Unix library. */
#include <winsock2.h>

#include <windows.h>

static volatile unsigned sink;

static __attribute__((noinline)) void ask_for_name(void) {
    char name[256];
    sink += (unsigned)gethostname(name, sizeof name);
}

int main(void) {
    WSADATA version;
    WSAStartup(MAKEWORD(2, 2), &version);
    for (DWORD started = GetTickCount(); GetTickCount() - started < 300;)
        ask_for_name();
    return 0;
}
