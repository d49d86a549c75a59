#include "source/process/cgroup_path.h"

#include "base/text.h"

#include <ctype.h>

enum { CONTAINER_ID_SIZE = 64, POD_UID_SIZE = 36, STATIC_POD_UID_SIZE = 32 };

static bool take_suffix(usp_bytes *text, const char *suffix) {
    size_t size = strlen(suffix);
    bool has_it =
        text->size > size && usp_text_is(usp_bytes_clip(*text, text->size - size, size), suffix);
    if (has_it)
        text->size -= size;
    return has_it;
}

/* The longest suffix of `text` that has only hexadecimal digits and characters of `others`. */
static usp_bytes digits_at_end(usp_bytes text, const char *others) {
    size_t start = text.size;
    while (start > 0 && text.data[start - 1] &&
           (isxdigit(text.data[start - 1]) || strchr(others, text.data[start - 1])))
        start--;
    return usp_bytes_clip(text, start, UINT64_MAX);
}

/* As in "ID", "docker-ID.scope" and "cri-containerd:ID". CRI-O and Podman run a monitor beside each
 * container, whose cgroup has the same id. */
static usp_bytes find_container(usp_bytes name) {
    usp_bytes rest = name;
    if (usp_take_prefix(&rest, "lxc.payload.") ||
        (usp_take_prefix(&rest, "systemd-nspawn@") && take_suffix(&rest, ".service")))
        return rest;
    if (usp_take_prefix(&rest, "crio-conmon-") || usp_take_prefix(&rest, "libpod-conmon-"))
        return (usp_bytes){0};
    take_suffix(&name, ".scope");
    usp_bytes id = digits_at_end(name, "");
    return id.size == CONTAINER_ID_SIZE ? id : (usp_bytes){0};
}

/* As in "podUID" and "kubepods-burstable-podUID.slice". The 'd' of "pod" passes for a digit. */
static usp_bytes find_pod(usp_bytes name) {
    take_suffix(&name, ".slice");
    usp_bytes uid = digits_at_end(name, "-_");
    name.size -= uid.size;
    bool is_pod = (usp_text_is(name, "po") || take_suffix(&name, "-po")) &&
                  usp_take_prefix(&uid, "d") &&
                  (uid.size == POD_UID_SIZE || uid.size == STATIC_POD_UID_SIZE);
    return is_pod ? uid : (usp_bytes){0};
}

static bool is_unit(usp_bytes name) {
    return take_suffix(&name, ".service") || take_suffix(&name, ".scope");
}

static void read_path(usp_cgroup_facts *facts) {
    for (usp_bytes rest = facts->path; rest.size > 0;) {
        usp_bytes name = usp_take_until(&rest, '/');
        usp_bytes container = find_container(name);
        usp_bytes pod = find_pod(name);
        if (container.size)
            facts->container = container;
        else if (pod.size)
            facts->pod = pod;
        else if (is_unit(name))
            facts->unit = name;
    }
}

/* A machine with hierarchies of version 1 may use any of them, so systemd's own is taken, then the
 * unified one, and then the first that has the process anywhere but at its root. */
usp_cgroup_facts usp_read_cgroup_facts(usp_bytes text) {
    enum { NO_RANK, ANY_RANK, UNIFIED_RANK, SYSTEMD_RANK };
    usp_cgroup_facts facts = {.is_unified = text.size > 0};
    int best_rank = NO_RANK;
    for (usp_bytes line; usp_take_line(&text, &line);) {
        usp_take_until(&line, ':');
        usp_bytes controllers = usp_take_until(&line, ':');
        int rank = controllers.size == 0 ? UNIFIED_RANK : ANY_RANK;
        if (usp_text_is(controllers, "name=systemd"))
            rank = SYSTEMD_RANK;
        facts.is_unified &= rank == UNIFIED_RANK;
        /* From another cgroup namespace, a path first climbs to where the two have parted. */
        while (usp_bytes_start_with(line, "/../", strlen("/../")))
            usp_take_prefix(&line, "/..");
        if (line.size > 1 && rank > best_rank) {
            best_rank = rank;
            facts.path = line;
        }
    }
    read_path(&facts);
    return facts;
}
