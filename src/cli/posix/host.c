#include "cli/cli.h"
#include "module/context.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static usp_context *guarded_context;
static bool outlives_cut_files;

bool cli_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

static void say_in_handler(const char *text) {
    ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void)written; /* there is nowhere left to report it */
}

static bool replace_with_zeros(usp_bytes mapping) {
    return mmap((void *)mapping.data, mapping.size, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *info, void *machine_state) {
    (void)number, (void)machine_state;
    const usp_mapped_file *file = usp_file_cache_note_fault(&guarded_context->files, info->si_addr);
    if (file && outlives_cut_files && replace_with_zeros(file->bytes))
        return;
    say_in_handler("unspool: ");
    say_in_handler(file ? file->path : "an input file");
    say_in_handler(": the file was cut short, or could not be read, while it was in use\n");
    _exit(CLI_EXIT_FAILURE);
}

void cli_outlive_cut_files(void) {
    outlives_cut_files = true;
}

/* With SIGXFSZ caught, the write fails and is reported. Unlike SIG_IGN, a handler is not inherited
 * by commands. */
static void on_file_too_large(int number) {
    (void)number;
}

void cli_guard_files(usp_context *context) {
    guarded_context = context;
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
    if (sigaction(SIGXFSZ, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = on_file_too_large}, NULL);
}
