#include "source/perf/linux/labeller.h"

#include "base/text.h"
#include "source/process/cgroup_path.h"
#include "source/process/live.h"

#include <inttypes.h>

enum { MAX_LABELS = 4, LONGEST_VALUE = 1024, SHORT_TEXT_SIZE = 48 };

typedef struct label_set {
    usp_label labels[MAX_LABELS];
    size_t count;
} label_set;

static usp_period_labels empty_period(const usp_allocator *allocator) {
    return (usp_period_labels){.memory.allocator = allocator,
                               .by_process.allocator = allocator,
                               .by_cgroup.allocator = allocator};
}

static void forget_period(usp_period_labels *period) {
    usp_arena_deinit(&period->memory);
    usp_map_deinit(&period->by_process);
    usp_map_deinit(&period->by_cgroup);
}

/* The namespace's inode number; 0 if it cannot be seen. */
static uint64_t mount_namespace_of(uint32_t pid) {
    char path[SHORT_TEXT_SIZE];
    usp_file_stamp stamp;
    usp_format(path, sizeof path, "/proc/%u/ns/mnt", pid);
    return usp_path_stamp(path, &stamp) ? stamp.inode : 0;
}

void usp_labeller_init(usp_labeller *labeller, const usp_allocator *allocator) {
    uint64_t first = mount_namespace_of(1);
    *labeller =
        (usp_labeller){empty_period(allocator), empty_period(allocator),
                       .host_namespace = first ? first : mount_namespace_of(usp_process_id())};
}

void usp_labeller_deinit(usp_labeller *labeller) {
    usp_vector_deinit(labeller->current.memory.allocator, &labeller->text);
    forget_period(&labeller->current);
    forget_period(&labeller->previous);
}

void usp_labeller_end_period(usp_labeller *labeller) {
    forget_period(&labeller->previous);
    labeller->previous = labeller->current;
    labeller->current = empty_period(labeller->previous.memory.allocator);
}

/* Adds nothing for an empty value. False when memory runs out. */
static bool add_label(usp_labeller *labeller, label_set *set, const char *key, usp_bytes value) {
    if (value.size == 0)
        return true;
    char *kept = usp_arena_copy(&labeller->current.memory, value.data,
                                (size_t)usp_min(value.size, LONGEST_VALUE));
    for (char *at = kept; at && strcmp(key, USP_POD_LABEL) == 0 && (at = strchr(at, '_'));)
        *at = '-';
    set->labels[set->count++] = (usp_label){key, kept};
    return kept != NULL;
}

/* A container that no runtime has named is known by its mount namespace. systemd gives services
 * such namespaces too, and those are no containers. */
static usp_bytes name_container(const usp_labeller *labeller, uint32_t tid,
                                const usp_cgroup_facts *facts, char name[SHORT_TEXT_SIZE]) {
    static const char service[] = ".service";
    uint64_t stem_size = facts->unit.size - usp_min(facts->unit.size, strlen(service));
    if (facts->container.size ||
        usp_text_is(usp_bytes_clip(facts->unit, stem_size, UINT64_MAX), service))
        return facts->container;
    uint64_t own = mount_namespace_of(tid);
    if (own == 0 || own == labeller->host_namespace)
        return (usp_bytes){0};
    usp_format(name, SHORT_TEXT_SIZE, "mnt-%" PRIu64, own);
    return usp_bytes_of_string(name);
}

static label_set *keep_set(usp_labeller *labeller, const label_set *set) {
    return usp_arena_copy(&labeller->current.memory, set, sizeof *set);
}

/* NULL when memory runs out. */
static label_set *describe_running(usp_labeller *labeller, const usp_sample *sample) {
    usp_cgroup_facts facts = usp_read_cgroup_facts(usp_buffer_bytes(&labeller->text));
    char name[SHORT_TEXT_SIZE];
    label_set set = {0};
    if (!add_label(labeller, &set, USP_CGROUP_LABEL, facts.path) ||
        !add_label(labeller, &set, USP_UNIT_LABEL, facts.unit) ||
        !add_label(labeller, &set, USP_POD_LABEL, facts.pod) ||
        !add_label(labeller, &set, USP_CONTAINER_LABEL, facts.container))
        return NULL;
    if (facts.is_unified && sample->state.cgroup) {
        usp_map_value *shared = usp_map_insert(&labeller->current.by_cgroup, sample->state.cgroup);
        if (!shared || !(shared->pointer = keep_set(labeller, &set)))
            return NULL;
    }
    if (!facts.container.size && !add_label(labeller, &set, USP_CONTAINER_LABEL,
                                            name_container(labeller, sample->tid, &facts, name)))
        return NULL;
    return keep_set(labeller, &set);
}

/* A process that is gone gets the labels that others in its cgroup had. */
static label_set *describe_gone(usp_labeller *labeller, uint64_t cgroup) {
    const usp_map_value *known = usp_map_find(&labeller->current.by_cgroup, cgroup);
    if (!known)
        known = usp_map_find(&labeller->previous.by_cgroup, cgroup);
    return known && known->pointer ? known->pointer : keep_set(labeller, &(label_set){0});
}

/* A process's labels are read again when its name changes. A container's first process is moved
 * into its cgroup and namespace after its start, and gets a new name with its own program. */
bool usp_labeller_label(usp_labeller *labeller, usp_sample *sample) {
    const usp_allocator *allocator = labeller->current.memory.allocator;
    const uint64_t identity[] = {sample->pid, (uintptr_t)sample->process_name,
                                 sample->state.cgroup};
    usp_map_value *known =
        usp_map_insert(&labeller->current.by_process, usp_hash_bytes(identity, sizeof identity));
    if (known && !known->pointer)
        known->pointer =
            usp_live_read_file(allocator, sample->tid, "cgroup", &labeller->text, NULL) == USP_OK
                ? describe_running(labeller, sample)
                : describe_gone(labeller, sample->state.cgroup);
    const label_set *set = known ? known->pointer : NULL;
    sample->labels = set ? set->labels : NULL;
    sample->label_count = set ? set->count : 0;
    return set != NULL;
}
