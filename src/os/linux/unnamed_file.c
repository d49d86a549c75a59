#include "os/unnamed_file.h"

#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

enum { LINK_SIZE = 40 };

/* The file is linked by its path under /proc, since linking a descriptor takes a privilege. */
static const char *link_to(int descriptor, char link[LINK_SIZE]) {
    usp_format(link, LINK_SIZE, "/proc/thread-self/fd/%d", descriptor);
    return link;
}

int usp_unnamed_file_create(const char *folder, bool is_private) {
    char link[LINK_SIZE];
    int descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, is_private ? 0600 : 0666);
    if (descriptor >= 0 && access(link_to(descriptor, link), F_OK) != 0) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

bool usp_unnamed_file_link(int descriptor, const char *path) {
    char link[LINK_SIZE];
    return linkat(AT_FDCWD, link_to(descriptor, link), AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}
