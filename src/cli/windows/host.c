#include "base/alloc.h"
#include "cli/cli.h"
#include "os/windows/wide.h"

#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <wchar.h>

enum {
    BYTES_PER_UNIT = 3 /* the most UTF-8 that one unit of UTF-16 needs */
};

/* An old console, which would show the codes for colour as text, does not count. */
bool cli_is_terminal(FILE *stream) {
    HANDLE console = (HANDLE)_get_osfhandle(_fileno(stream));
    DWORD mode = 0;
    return GetConsoleMode(console, &mode) &&
           (stream == stdin || SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING));
}

/* Windows lets nobody shorten a file that is mapped. */
void cli_guard_files(usp_context *context) {
    (void)context;
}

void cli_outlive_cut_files(void) {
}

int main(int argc, char **argv);
int wmain(int count, wchar_t **wide_arguments);

/* The rest of the program sees UTF-8, and writes the same bytes as on any other host. */
int wmain(int count, wchar_t **wide_arguments) {
    static char **arguments;
    arguments = (char **)usp_alloc(NULL, (size_t)count + 1, sizeof *arguments);
    for (int i = 0; i < count; i++) {
        size_t size = BYTES_PER_UNIT * wcslen(wide_arguments[i]) + 1;
        if (!arguments || !(arguments[i] = usp_alloc(NULL, size, 1)))
            return CLI_EXIT_FAILURE;
        usp_narrow(wide_arguments[i], arguments[i], size);
    }
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    UINT code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    int status = main(count, arguments);
    SetConsoleOutputCP(code_page);
    return status;
}
