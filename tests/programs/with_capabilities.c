/* `with_capabilities MASK COMMAND...` runs a command as the user nobody, with the capabilities in a
 * mask and no others, as systemd's AmbientCapabilities does. */
#include <grp.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static void require(long result, const char *step) {
    if (result != 0) {
        perror(step);
        exit(1);
    }
}

int main(int argc, char **argv) {
    require(argc < 3, "usage");
    unsigned long long mask = strtoull(argv[1], NULL, 0);
    unsigned low = (unsigned)mask;
    unsigned high = (unsigned)(mask >> 32);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[] = {{low, low, low}, {high, high, high}};
    require(prctl(PR_SET_KEEPCAPS, 1), "prctl");
    require(setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY), "setuid");
    require(syscall(SYS_capset, &header, sets), "capset");
    for (int capability = 0; capability < 64; capability++)
        if (mask >> capability & 1)
            require(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0), "prctl");
    require(execvp(argv[2], argv + 2), argv[2]);
}
