/* Prints its own stack, and then a stored one. With an argument, from several threads at once. */
#include <pthread.h>
#include <unspool/self.h>

static void *stored[32];
static int stored_count;

static inline __attribute__((always_inline)) int inner(FILE *out) {
    return usp_print_trace(out, NULL) != USP_OK; /* inner */
}

__attribute__((noinline)) int outer(FILE *out) {
    return 2 * inner(out); /* outer */
}

__attribute__((noinline)) void remember(void) {
    stored_count = usp_backtrace(stored, 32); /* remember */
}

static void *print_aside(void *failure) {
    FILE *out = tmpfile();
    int status = !out || outer(out) || usp_print_backtrace(out, stored, stored_count, NULL);
    return out && fclose(out) == 0 && status == 0 ? NULL : failure;
}

int main(int argc, char **argv) {
    int status = outer(stdout); /* main */
    remember();
    status |= usp_print_backtrace(stdout, stored, stored_count, NULL) != USP_OK;
    FILE *full = fopen("/dev/full", "w");
    status |= !full || usp_print_trace(full, NULL) != USP_E_SYSTEM;
    if (full)
        fclose(full);
    pthread_t threads[3];
    for (int i = 0; argc > 1 && i < 3; i++)
        pthread_create(&threads[i], NULL, print_aside, argv);
    for (int i = 0; argc > 1 && i < 3; i++) {
        void *failure = NULL;
        pthread_join(threads[i], &failure);
        status |= failure != NULL;
    }
    return status;
}
