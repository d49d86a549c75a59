#include <unistd.h>

void back(void);
void wait_in_c(void);
void through_c(void);

static volatile ssize_t count;

void wait_in_c(void) {
    char byte;
    count += write(STDOUT_FILENO, "ready\n", 6);
    count += read(STDIN_FILENO, &byte, 1);
}

void through_c(void) {
    back();
    count++;
}
