#include "stack/jit.h"

#include "locate/places.h"
#include "module/context.h"

#include <inttypes.h>

enum {
    MAX_FILES = 16,
    MAX_ANCESTORS = 4,
    MAP_PATH_SIZE = 32,
    NS_BETWEEN_TRIES = 10 * 1000 * 1000, /* to open a perf map that does not exist yet */
};

typedef struct used_file {
    usp_jit_file *file;
    /* For an inherited file, the time of the fork: what the parent compiled later is not in this
     * process. */
    uint64_t last_time;
    bool is_inherited;
    /* The file was written after the process was saved, so its last name may come too late. */
    bool may_be_ahead;
} used_file;

struct usp_jit {
    usp_context *context;
    usp_jit_options options;
    atomic_size_t references;

    /* The source's thread alone uses these. */
    usp_reach reach;
    bool has_own_map, has_dump, has_inherited;
    uint64_t next_try_time;

    /* For walks, which several threads may run on one snapshot. */
    _Atomic uint64_t dumps_read_until; /* 0 if they have not been read */
    atomic_bool has_eh_frames;

    /* Allocated with the first file. A file is stored before it is counted, and is never
     * removed. */
    used_file *files;
    atomic_size_t file_count;
};

usp_jit *usp_jit_create(usp_context *context, const usp_jit_options *options) {
    usp_jit *jit = usp_alloc(context->allocator, 1, sizeof *jit);
    if (!jit)
        return NULL;
    jit->context = context;
    jit->options = *options;
    atomic_init(&jit->references, 1);
    atomic_init(&jit->file_count, 0);
    return jit;
}

usp_jit *usp_jit_retain(usp_jit *jit) {
    atomic_fetch_add(&jit->references, 1);
    return jit;
}

static size_t count_files(usp_jit *jit) {
    return atomic_load(&jit->file_count);
}

void usp_jit_release(usp_jit *jit) {
    if (!jit || atomic_fetch_sub(&jit->references, 1) != 1)
        return;
    for (size_t i = 0; i < count_files(jit); i++)
        usp_jit_file_release(jit->files[i].file);
    usp_free(jit->context->allocator, jit->files);
    usp_free(jit->context->allocator, jit);
}

static bool is_dump(const used_file *used) {
    return usp_jit_file_spec_of(used->file)->format == USP_JITDUMP;
}

/* Takes over the reference to the file, which is NULL if memory ran out. */
static bool add_file(usp_jit *jit, used_file used) {
    size_t count = count_files(jit);
    if (!jit->files)
        jit->files = usp_alloc(jit->context->allocator, MAX_FILES, sizeof *jit->files);
    if (!used.file || !jit->files || count == MAX_FILES) {
        usp_jit_file_release(used.file);
        return count == MAX_FILES;
    }
    jit->files[count] = used;
    atomic_store(&jit->file_count, count + 1);
    jit->has_dump |= is_dump(&used);
    jit->dumps_read_until = 0;
    return true;
}

static usp_jit_process describe(const usp_jit *jit, uint32_t pid) {
    return jit->options.is_live ? usp_jit_describe_process(jit->context->allocator, pid)
                                : (usp_jit_process){.own_pid = pid, .user = jit->options.user};
}

static usp_jit_file_spec spec_for(const usp_jit *jit, uint32_t pid, usp_jit_process process) {
    return (usp_jit_file_spec){.sysroot = usp_locator_places(&jit->context->locator)->sysroot,
                               .live_pid = jit->options.is_live ? pid : 0,
                               .process = process,
                               .reach = jit->reach,
                               .has_monotonic_times = jit->options.has_monotonic_times};
}

static uint64_t fork_time_of(usp_jit_process process) {
    return process.latest_start_time ? process.latest_start_time : USP_LATEST_TIME;
}

/* Half of the room is kept for the child's own files. If memory runs out, the child only lacks
 * names. */
void usp_jit_inherit(usp_jit *jit, usp_jit *parent, uint64_t time) {
    size_t count = (size_t)usp_min(count_files(parent), MAX_FILES / 2);
    if (time == 0)
        time = parent->has_dump ? fork_time_of(describe(jit, jit->options.pid)) : USP_LATEST_TIME;
    for (size_t i = 0; i < count; i++) {
        const used_file *theirs = &parent->files[i];
        add_file(jit, (used_file){.file = usp_jit_file_retain(theirs->file),
                                  .last_time = usp_min(theirs->last_time, time),
                                  .is_inherited = true});
    }
    jit->has_inherited = count > 0;
}

void usp_jit_limit_reach(usp_jit *jit, const usp_reach *reach) {
    jit->reach = *reach;
}

static bool add_map(usp_jit *jit, uint32_t pid, usp_jit_process process) {
    char path[MAP_PATH_SIZE];
    usp_format(path, sizeof path, "/tmp/perf-%" PRIu32 ".map", process.own_pid);
    usp_jit_file_spec spec = spec_for(jit, pid, process);
    spec.format = USP_PERF_MAP;
    spec.path = path;
    return add_file(jit, (used_file){.file = usp_jit_file_create(jit->context->allocator, &spec),
                                     .last_time = USP_LATEST_TIME,
                                     .is_inherited = pid != jit->options.pid});
}

/* Where the source has not seen the fork, the host still knows the parent. */
bool usp_jit_note_code(usp_jit *jit) {
    if (jit->has_own_map)
        return true;
    jit->has_own_map = true;
    uint32_t pid = jit->options.pid;
    for (size_t i = 0; pid && i <= MAX_ANCESTORS; i++) {
        usp_jit_process process = describe(jit, pid);
        if (!add_map(jit, pid, process))
            return false;
        pid = jit->has_inherited ? 0 : process.parent_pid;
    }
    return true;
}

bool usp_jit_is_dump_path(const char *path) {
    return usp_starts_with(usp_base_name(path), "jit-") && usp_ends_with(path, ".dump");
}

/* A jitdump file is named after the process that writes it. */
static bool is_named_after(const char *path, uint32_t pid) {
    char start[MAP_PATH_SIZE];
    usp_format(start, sizeof start, "jit-%" PRIu32, pid);
    const char *name = usp_base_name(path);
    return usp_starts_with(name, start) && strchr(".-", name[strlen(start)]);
}

bool usp_jit_note_dump(usp_jit *jit, const char *path, uint64_t inode, uint64_t start,
                       uint64_t size) {
    for (size_t i = 0; i < count_files(jit); i++)
        if (strcmp(usp_jit_file_spec_of(jit->files[i].file)->path, path) == 0)
            return true;
    if (count_files(jit) == MAX_FILES)
        return true;
    usp_jit_process process = describe(jit, jit->options.pid);
    bool is_inherited = process.is_fork && !is_named_after(path, process.own_pid);
    usp_jit_file_spec spec = spec_for(jit, jit->options.pid, process);
    spec.format = USP_JITDUMP;
    spec.path = path;
    spec.inode = inode;
    spec.mapping_start = start;
    spec.mapping_end = start + size;
    uint64_t last_time = is_inherited ? fork_time_of(process) : USP_LATEST_TIME;
    return add_file(jit, (used_file){.file = usp_jit_file_create(jit->context->allocator, &spec),
                                     .last_time = last_time,
                                     .is_inherited = is_inherited});
}

bool usp_jit_note_sample(usp_jit *jit, uint64_t time) {
    if (jit->options.is_live && time >= jit->next_try_time) {
        jit->next_try_time = time + NS_BETWEEN_TRIES;
        for (size_t i = 0; i < count_files(jit); i++)
            usp_jit_file_hold(jit->files[i].file);
    }
    return usp_jit_note_code(jit);
}

bool usp_jit_is_dated(const usp_jit *jit) {
    return jit->has_dump && jit->options.has_monotonic_times;
}

bool usp_jit_verify(usp_jit *jit, usp_jit_judge *judge, const void *state, int64_t saved_ns) {
    if (!usp_jit_read(jit))
        return false;
    for (size_t i = 0; i < count_files(jit); i++) {
        used_file *used = &jit->files[i];
        usp_jit_file_judge(used->file, judge, state);
        used->may_be_ahead = usp_jit_file_modified_ns(used->file) > saved_ns;
    }
    return true;
}

/* A lack of memory becomes the file's problem, and the walk goes on without the file. */
bool usp_jit_has_eh_frames(usp_jit *jit, uint64_t time) {
    if (!jit->has_dump || (jit->dumps_read_until && time <= jit->dumps_read_until))
        return jit->has_eh_frames;
    uint64_t now = jit->options.is_live ? usp_monotonic_ns() : USP_NEVER;
    for (size_t i = 0; i < count_files(jit); i++) {
        usp_jit_file *file = jit->files[i].file;
        if (is_dump(&jit->files[i]) && usp_jit_file_read(file) && usp_jit_file_has_eh_frames(file))
            jit->has_eh_frames = true;
    }
    jit->dumps_read_until = now;
    return jit->has_eh_frames;
}

bool usp_jit_read(usp_jit *jit) {
    for (size_t i = 0; i < count_files(jit); i++)
        if (!usp_jit_file_read(jit->files[i].file))
            return false;
    return true;
}

/* A process's own file comes before an inherited one, and a jitdump file before a perf map. */
static unsigned rank_of(const used_file *used) {
    return (used->is_inherited ? 0U : 2U) + (is_dump(used) ? 1U : 0U);
}

static usp_jit_match find_in(const used_file *used, uint64_t address, uint64_t time) {
    usp_jit_match match = usp_jit_file_find(used->file, address, usp_min(time, used->last_time));
    if (match.until > used->last_time)
        match.until = USP_NEVER;
    if (match.is_doubtful && used->may_be_ahead)
        match.code = NULL;
    return match;
}

usp_jit_match usp_jit_find(usp_jit *jit, uint64_t address, uint64_t time) {
    usp_jit_match best = {.until = USP_NEVER};
    unsigned best_rank = 0;
    for (size_t i = 0; i < count_files(jit); i++) {
        usp_jit_match match = find_in(&jit->files[i], address, time);
        best.since = usp_max(best.since, match.since);
        best.until = usp_min(best.until, match.until);
        if (match.code && (!best.code || rank_of(&jit->files[i]) > best_rank)) {
            best.code = match.code;
            best.is_doubtful = match.is_doubtful;
            best_rank = rank_of(&jit->files[i]);
        }
    }
    return best;
}

bool usp_jit_next_problem(usp_jit *jit, size_t *position, usp_error *problem) {
    while (*position < count_files(jit))
        if (usp_jit_file_problem(jit->files[(*position)++].file, problem))
            return true;
    return false;
}
