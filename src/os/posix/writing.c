#include "os/folder.h"
#include "os/host.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int usp_host_open_for_writing(const char *path, usp_opening opening) {
    return open(path, O_WRONLY | O_CLOEXEC | (opening == USP_OPEN_EXISTING ? 0 : O_CREAT | O_EXCL),
                opening == USP_OPEN_NEW_PRIVATE ? 0600 : 0666);
}

bool usp_host_may_write(const char *path) {
    return access(path, W_OK) == 0;
}

bool usp_host_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

bool usp_host_link(const char *from, const char *to) {
    return link(from, to) == 0;
}

void usp_host_remove(const char *path) {
    unlink(path);
}

bool usp_host_create_folder(const char *path, bool is_shared) {
    return mkdir(path, S_IRWXU | (is_shared ? S_IRWXG | S_IRWXO : 0)) == 0;
}

/* The XDG Base Directory Specification has relative paths ignored. */
bool usp_user_cache_folder(char folder[USP_PATH_SIZE]) {
    const char *chosen = getenv("XDG_CACHE_HOME");
    if (chosen && chosen[0] == '/')
        return usp_format(folder, USP_PATH_SIZE, "%s", chosen);
    const char *home = getenv("HOME");
    return home && home[0] == '/' && usp_format(folder, USP_PATH_SIZE, "%s/.cache", home);
}
