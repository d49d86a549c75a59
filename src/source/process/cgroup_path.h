/* What the path of a process's cgroup tells about it. Specifications: cgroups(7), and the names
 * that systemd, the kubelet and the container runtimes give their cgroups. */
#ifndef USP_SOURCE_PROCESS_CGROUP_PATH_H
#define USP_SOURCE_PROCESS_CGROUP_PATH_H

#include "base/bytes.h"

/* Each string borrows from the text that was read, and is empty if the text does not give it. */
typedef struct usp_cgroup_facts {
    usp_bytes path;
    usp_bytes unit; /* the innermost service or scope of systemd's, unless that is a container */
    usp_bytes container; /* its id, or the name that LXC or systemd-nspawn has for it */
    usp_bytes pod;       /* its UID, in which systemd's cgroups have '_' for each '-' */
    bool is_unified;     /* the process is in one hierarchy, of version 2 */
} usp_cgroup_facts;

/* `text` is that of /proc/PID/cgroup. */
usp_cgroup_facts usp_read_cgroup_facts(usp_bytes text);

#endif
