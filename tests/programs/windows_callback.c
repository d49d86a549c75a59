/* Waits inside a window procedure, which the system calls while a window is being created. */
#include <windows.h>

static volatile unsigned sink;

static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM first, LPARAM second) {
    if (message == WM_CREATE)
        Sleep(200);
    return DefWindowProcA(window, message, first, second);
}

static __attribute__((noinline)) void create_window(void) {
    RegisterClassA(&(WNDCLASSA){.lpfnWndProc = on_message, .lpszClassName = "busy"});
    DestroyWindow(CreateWindowA("busy", "", 0, 0, 0, 0, 0, HWND_MESSAGE, NULL, NULL, NULL));
    sink++;
}

int main(void) {
    create_window();
    return 0;
}
