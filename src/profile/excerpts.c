/* A profile has the paths of the machine that built the program, so a file is sought in the folder
 * under ever shorter ends of its path. Wrong text is worse than none: a library's util.c must not
 * pass for the program's. All files must therefore agree on which start of their paths the folder
 * stands for. */
#include "profile/excerpts.h"

#include "base/text.h"
#include "locate/names.h"
#include "os/read_all.h"
#include "profile/hot_lines.h"

enum {
    LINES_OF_CONTEXT = 2,
    LONGEST_LINE = 300, /* bytes */
    LARGEST_FILE = USP_LARGEST_SOURCE_MIB << 20,
    MOST_COMPONENTS = 32, /* no longer end of a path is tried */
};

typedef struct hot_file {
    const char *path;       /* the profile's, with no ".." in it and no slash at its start */
    const uint64_t *places; /* this file's part of the hot lines */
    size_t place_count;
    const char *found;     /* in the folder, with no links in it; NULL if there is none */
    size_t dropped_length; /* of the start of `path` that the folder stands for */
} hot_file;

typedef struct reader {
    usp_excerpts *excerpts;
    const usp_allocator *allocator;
    char folder[USP_PATH_SIZE]; /* with no links in it, and a slash at its end */
    USP_VECTOR(hot_file) files;
    usp_buffer contents;
} reader;

static bool is_inside(const reader *r, const char *path, char resolved[USP_PATH_SIZE]) {
    return usp_path_resolve(path, resolved, USP_PATH_SIZE) &&
           usp_starts_with(resolved, r->folder) && usp_path_kind(resolved) == USP_FILE_REGULAR;
}

/* Gives the offset at which the path's last MOST_COMPONENTS components start. */
static size_t start_of_longest_end(const char *path) {
    size_t start = strlen(path);
    for (unsigned components = 0; start > 0; start--)
        if (path[start - 1] == '/' && ++components == MOST_COMPONENTS)
            break;
    return start;
}

static bool locate(const reader *r, const char *recorded, hot_file *file,
                   char resolved[USP_PATH_SIZE]) {
    if (usp_path_is_absolute(recorded) && is_inside(r, recorded, resolved))
        return true;
    for (size_t start = start_of_longest_end(file->path); file->path[start]; start++) {
        char joined[USP_PATH_SIZE];
        if ((start == 0 || file->path[start - 1] == '/') &&
            usp_format(joined, sizeof joined, "%s%s", r->folder, file->path + start) &&
            is_inside(r, joined, resolved)) {
            file->dropped_length = start;
            return true;
        }
    }
    return false;
}

/* False when memory runs out. */
static bool add_file(reader *r, const char *recorded, const uint64_t *places, size_t count) {
    char confined[USP_PATH_SIZE];
    char resolved[USP_PATH_SIZE];
    hot_file file = {confined, places, count, NULL, 0};
    if (!usp_confine_path(recorded, confined) || !locate(r, recorded, &file, resolved))
        return true;
    file.path = usp_arena_copy(&r->excerpts->arena, confined, strlen(confined));
    file.found = usp_arena_copy(&r->excerpts->arena, resolved, strlen(resolved));
    return file.path && file.found && usp_vector_push(r->allocator, &r->files, file);
}

static bool list_files(reader *r, const usp_profile *profile, const usp_hot_lines *lines) {
    for (size_t first = 0, end = 0; first < lines->count; first = end) {
        uint32_t number = (uint32_t)(lines->items[first] >> 32);
        while (end < lines->count && lines->items[end] >> 32 == number)
            end++;
        r->excerpts->hot_file_count++;
        if (!add_file(r, usp_profile_text(profile, number), &lines->items[first], end - first))
            return false;
    }
    return true;
}

static bool have_same_start(const hot_file *a, const hot_file *b) {
    return a->dropped_length == b->dropped_length &&
           memcmp(a->path, b->path, a->dropped_length) == 0;
}

/* A file that was found under its whole path settles which start the folder stands for. Else the
 * start that most files share wins, and hot lines break a tie. */
static const hot_file *find_typical_file(const reader *r) {
    const hot_file *best = NULL;
    uint64_t best_score = 0;
    for (size_t number = 0; number < r->files.count; number++) {
        const hot_file *file = &r->files.items[number];
        if (file->dropped_length == 0)
            return file;
        uint64_t score = 0;
        for (size_t i = 0; i < r->files.count; i++)
            if (have_same_start(file, &r->files.items[i]))
                score += usp_bit(32) + r->files.items[i].place_count;
        best = score > best_score ? file : best;
        best_score = usp_max(score, best_score);
    }
    return best;
}

static bool add_line(reader *r, uint64_t place, usp_bytes text) {
    size_t length = (size_t)usp_min(text.size, LONGEST_LINE);
    while (length > 0 && length < text.size && (text.data[length] & 0xc0) == 0x80)
        length--; /* to the start of a UTF-8 character */
    usp_excerpt excerpt = {(uint32_t)(place >> 32), (uint32_t)place,
                           usp_arena_copy(&r->excerpts->arena, text.data, length)};
    return excerpt.text && usp_vector_push(r->allocator, &r->excerpts->lines, excerpt);
}

/* A file that ends before its last hot line is not the one that was compiled, and gives nothing. */
static bool add_lines(reader *r, const hot_file *file, usp_bytes text) {
    size_t count_before = r->excerpts->lines.count;
    const uint64_t *hot = file->places;
    const uint64_t *last = &file->places[file->place_count - 1];
    uint64_t place = *hot >> 32 << 32;
    for (usp_bytes line; place < *last + LINES_OF_CONTEXT && usp_take_line(&text, &line);) {
        place++;
        while (*hot + LINES_OF_CONTEXT < place)
            hot++;
        if (*hot <= place + LINES_OF_CONTEXT && !add_line(r, place, line))
            return false;
    }
    if (place < *last)
        r->excerpts->lines.count = count_before;
    return true;
}

static bool read_file(reader *r, const hot_file *file) {
    usp_file_stamp stamp;
    r->excerpts->found_file_count++;
    if (!usp_path_stamp(file->found, &stamp) || stamp.size > LARGEST_FILE)
        return true;
    usp_status status = usp_read_all(r->allocator, file->found, &r->contents, NULL);
    if (status != USP_OK)
        return status != USP_E_MEMORY;
    usp_bytes text = usp_without_byte_order_mark(usp_buffer_bytes(&r->contents));
    bool is_text = text.size > 0 && !memchr(text.data, 0, text.size);
    return !is_text || add_lines(r, file, text);
}

static bool read_files(reader *r) {
    const hot_file *typical = r->files.count ? find_typical_file(r) : NULL;
    for (size_t i = 0; i < r->files.count; i++)
        if (have_same_start(&r->files.items[i], typical) && !read_file(r, &r->files.items[i]))
            return false;
    return true;
}

usp_status usp_excerpts_init(usp_excerpts *excerpts, const usp_profile *profile, const char *folder,
                             usp_error *err) {
    *excerpts = (usp_excerpts){.arena.allocator = profile->tree.allocator};
    reader r = {excerpts, .allocator = profile->tree.allocator};
    if (usp_path_kind(folder) != USP_FILE_FOLDER ||
        !usp_path_resolve(folder, r.folder, sizeof r.folder - 1))
        return usp_fail(err, USP_E_MISSING, "the folder cannot be read");
    if (!usp_ends_with(r.folder, "/"))
        memcpy(r.folder + strlen(r.folder), "/", sizeof "/");
    usp_hot_lines lines = {0};
    bool has_memory = usp_profile_find_hot_lines(profile, &lines) &&
                      list_files(&r, profile, &lines) && read_files(&r);
    usp_vector_deinit(r.allocator, &lines);
    usp_vector_deinit(r.allocator, &r.files);
    usp_vector_deinit(r.allocator, &r.contents);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

void usp_excerpts_deinit(usp_excerpts *excerpts) {
    usp_vector_deinit(excerpts->arena.allocator, &excerpts->lines);
    usp_arena_deinit(&excerpts->arena);
}
