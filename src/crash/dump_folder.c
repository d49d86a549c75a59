#include "crash/dump_folder.h"

enum {
    MAX_PROGRAM_NAME_SIZE = 128,
    /* One reading of the folder finds this many of the oldest dumps. */
    BATCH_SIZE = 16,
    /* A folder that is far over its limits takes several crashes to shrink. */
    MAX_BATCHES = 16,
};

typedef struct dump {
    uint64_t time, pid, size;
    char name[USP_DUMP_NAME_SIZE];
} dump;

typedef struct survey {
    const usp_dump_folder *folder;
    const char *newest;
    uint64_t count, bytes;
    size_t oldest_count;
    dump oldest[BATCH_SIZE + 1]; /* in order; the last place takes what drops out */
} survey;

void usp_dump_add_name(usp_safe_text *text, const char *program, uint64_t time, uint64_t pid) {
    const char *base = usp_base_name(program);
    usp_bytes name = usp_bytes_of_string(base[0] ? base : "program");
    usp_safe_add_name_bytes(text, usp_bytes_clip(name, 0, MAX_PROGRAM_NAME_SIZE));
    usp_safe_add_decimal(text, "-", time, 0);
    usp_safe_add_decimal(text, "-", pid, 0);
    usp_safe_add(text, ".dmp");
}

static bool drop_suffix(usp_bytes *name, const char *suffix) {
    size_t size = strlen(suffix);
    if (name->size < size || memcmp(name->data + name->size - size, suffix, size) != 0)
        return false;
    name->size -= size;
    return true;
}

/* Takes "-NUMBER" off the end. */
static bool drop_number(usp_bytes *name, uint64_t *number) {
    usp_bytes whole = *name;
    while (name->size && name->data[name->size - 1] != '-')
        name->size--;
    return usp_parse_decimal(usp_bytes_clip(whole, name->size, UINT64_MAX), number) &&
           drop_suffix(name, "-");
}

static bool parse_name(const char *name, dump *found) {
    usp_bytes rest = usp_bytes_of_string(name);
    if (rest.size >= sizeof found->name)
        return false;
    memcpy(found->name, name, rest.size + 1);
    drop_suffix(&rest, USP_DUMP_PART_SUFFIX);
    return drop_suffix(&rest, ".dmp") && drop_number(&rest, &found->pid) &&
           drop_number(&rest, &found->time);
}

static bool is_older(const dump *a, const dump *b) {
    return a->time != b->time ? a->time < b->time : a->pid < b->pid;
}

static void visit_entry(void *visitor, const char *name) {
    survey *s = visitor;
    dump found;
    if (!parse_name(name, &found) || !s->folder->measure_own(s->folder->context, name, &found.size))
        return;
    s->count++;
    s->bytes += found.size;
    if (strcmp(name, s->newest) == 0)
        return;
    size_t place = s->oldest_count;
    for (; place > 0 && is_older(&found, &s->oldest[place - 1]); place--)
        s->oldest[place] = s->oldest[place - 1];
    s->oldest[place] = found;
    s->oldest_count += s->oldest_count < BATCH_SIZE;
}

static bool is_over(const survey *s, const usp_crash_settings *settings) {
    return s->count > settings->max_dumps || s->bytes > settings->max_dump_bytes;
}

void usp_dump_folder_trim(const usp_dump_folder *folder, const usp_crash_settings *settings,
                          const char *newest) {
    for (int batch = 0; batch < MAX_BATCHES; batch++) {
        survey s = {.folder = folder, .newest = newest};
        folder->list(folder->context, visit_entry, &s);
        for (size_t i = 0; i < s.oldest_count && is_over(&s, settings); i++) {
            folder->remove(folder->context, s.oldest[i].name);
            s.count--;
            s.bytes -= s.oldest[i].size;
        }
        if (!is_over(&s, settings) || s.oldest_count < BATCH_SIZE)
            return;
    }
}
