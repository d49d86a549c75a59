#include "source/alloc/linux/library_file.h"

#include "base/map.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/output_file.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Whoever can write to the folder could put code into the program. */
static bool is_fit_folder(const char *folder) {
    struct stat facts;
    struct statvfs system;
    return lstat(folder, &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid() &&
           !(facts.st_mode & (S_IWGRP | S_IWOTH)) && statvfs(folder, &system) == 0 &&
           !(system.f_flag & ST_NOEXEC);
}

static bool holds(const char *path, usp_bytes library) {
    usp_file file;
    usp_file_stamp stamp;
    usp_bytes contents = {0};
    if (usp_file_open_regular(path, &file, NULL) != USP_OK)
        return false;
    usp_file_describe(file, &stamp);
    bool is_mapped = stamp.size == library.size && usp_file_map(file, stamp.size, &contents);
    usp_file_close(file);
    if (!is_mapped)
        return false;
    bool is_same = memcmp(contents.data, library.data, library.size) == 0;
    usp_file_unmap(contents);
    return is_same;
}

static bool write_library(const char *path, usp_bytes library) {
    usp_output_file file;
    if (usp_output_file_open(&file, path, NULL) != USP_OK)
        return false;
    fwrite(library.data, 1, library.size, file.stream);
    fchmod(fileno(file.stream), S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    return usp_output_file_commit(&file, NULL) == USP_OK;
}

/* LD_PRELOAD has no way to spell a path with a space, a colon or a dollar sign. */
static bool place_in(const char *folder, usp_bytes library, char path[USP_PATH_SIZE]) {
    if (strpbrk(folder, " :$") ||
        !usp_format(path, USP_PATH_SIZE, "%s/libunspool-alloc-%016" PRIx64 ".so", folder,
                    usp_hash_bytes(library.data, library.size)) ||
        usp_folder_create_above(folder, USP_FOLDER_PRIVATE, NULL) != USP_OK)
        return false;
    mkdir(folder, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
    return is_fit_folder(folder) && (holds(path, library) || write_library(path, library));
}

usp_status usp_place_library(usp_bytes library, char path[USP_PATH_SIZE], usp_error *err) {
    char cache[USP_PATH_SIZE];
    char folder[USP_PATH_SIZE];
    if (usp_user_cache_folder(cache) &&
        usp_format(folder, sizeof folder, "%s/unspool/preload", cache) &&
        place_in(folder, library, path))
        return USP_OK;
    usp_format(folder, sizeof folder, "/tmp/unspool-preload-%u", (unsigned)geteuid());
    if (place_in(folder, library, path))
        return USP_OK;
    return usp_fail(err, USP_E_MISSING,
                    "there is no place for the library that --alloc preloads: set XDG_CACHE_HOME "
                    "to a folder of your own, from which programs may be run");
}
