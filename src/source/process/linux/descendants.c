#include "source/process/descendants.h"

#include "base/map.h"
#include "base/text.h"

#include <unistd.h>

enum { NAME_SIZE = 32 };

typedef struct search {
    usp_thread_ids *pids;
    usp_map seen;
    usp_thread_ids threads, children;
} search;

bool usp_list_children(const usp_allocator *allocator, uint32_t tid, usp_thread_ids *children) {
    char name[NAME_SIZE];
    usp_format(name, sizeof name, "task/%u/children", tid);
    usp_buffer text = {0};
    usp_status status = usp_live_read_file(allocator, tid, name, &text, NULL);
    bool has_memory = status != USP_E_MEMORY;
    usp_bytes words = status == USP_OK ? usp_buffer_bytes(&text) : (usp_bytes){0};
    for (uint64_t pid = 0; has_memory && usp_parse_decimal(usp_take_word(&words), &pid);)
        has_memory = usp_vector_push(allocator, children, (uint32_t)pid);
    usp_vector_deinit(allocator, &text);
    return has_memory;
}

static bool add_once(search *s, uint32_t pid) {
    return usp_map_find(&s->seen, pid) ||
           (usp_map_insert(&s->seen, pid) && usp_vector_push(s->seen.allocator, s->pids, pid));
}

/* A process that has ended meanwhile has no children. */
static bool add_children_of(search *s, uint32_t pid) {
    s->children.count = 0;
    if (usp_live_list_threads(s->seen.allocator, pid, &s->threads, NULL) == USP_E_MEMORY)
        return false;
    for (size_t i = 0; i < s->threads.count; i++)
        if (!usp_list_children(s->seen.allocator, s->threads.items[i], &s->children))
            return false;
    for (size_t i = 0; i < s->children.count; i++)
        if (s->children.items[i] != (uint32_t)getpid() && !add_once(s, s->children.items[i]))
            return false;
    return true;
}

bool usp_list_descendants(const usp_allocator *allocator, const uint32_t *roots, size_t root_count,
                          usp_thread_ids *pids) {
    search s = {.pids = pids, .seen.allocator = allocator};
    bool has_memory = true;
    pids->count = 0;
    for (size_t i = 0; has_memory && i < root_count; i++)
        has_memory = add_once(&s, roots[i]);
    for (size_t i = 0; has_memory && i < pids->count; i++)
        has_memory = add_children_of(&s, pids->items[i]);
    usp_map_deinit(&s.seen);
    usp_vector_deinit(allocator, &s.threads);
    usp_vector_deinit(allocator, &s.children);
    return has_memory;
}
