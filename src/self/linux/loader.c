#include "self/linux/loader.h"

#include "self/linux/maps.h"
#include "self/rules.h"

#include <dlfcn.h>
#include <link.h>

/* A library that is built for glibc may be preloaded into a program of musl's. That program would
 * not start if the library required what only glibc has, so those references are weak. */

/* glibc has a look-up without a lock from 2.35 on. */
#ifdef DLFO_STRUCT_HAS_EH_DBASE

#pragma weak _dl_find_object

uintptr_t usp_loader_find_header(uintptr_t address) {
    if (!_dl_find_object)
        return usp_own_maps_find(address, NULL);
    struct dl_find_object object;
    return _dl_find_object((void *)address, &object) == 0 ? (uintptr_t)object.dlfo_map_start : 0;
}

const char *usp_loader_path(uintptr_t address) {
    struct dl_find_object object;
    bool is_found = _dl_find_object && _dl_find_object((void *)address, &object) == 0;
    return is_found ? object.dlfo_link_map->l_name : NULL;
}

#else

uintptr_t usp_loader_find_header(uintptr_t address) {
    return usp_own_maps_find(address, NULL);
}

const char *usp_loader_path(uintptr_t address) {
    (void)address;
    return NULL;
}

#endif

#ifdef __GLIBC__

#pragma weak _r_debug

/* Libraries that are opened later go to the end of the list. All that come before the loader's own
 * entry therefore stay, and that part of the list never changes. */
bool usp_loader_keeps(uintptr_t bias) {
    if (!&_r_debug)
        return true;
    uintptr_t loader = _r_debug.r_ldbase;
    for (const struct link_map *map = _r_debug.r_map; loader && map; map = map->l_next) {
        if (map->l_addr == bias)
            return true;
        if (map->l_addr == loader)
            break;
    }
    return false;
}

static bool read_link(const struct link_map *address, struct link_map *map) {
    return usp_own_memory.read(NULL, (uintptr_t)address, map, sizeof *map);
}

/* Each link is tested before it is read, since another thread may be changing the list. */
void usp_loader_list(void (*visit)(void *visitor, uintptr_t address), void *visitor) {
    enum { MAX_IMAGES = 1 << 16 };
    struct link_map map = {.l_next = &_r_debug ? _r_debug.r_map : NULL};
    for (int i = 0; i < MAX_IMAGES && read_link(map.l_next, &map); i++)
        visit(visitor, (uintptr_t)map.l_ld);
}

#else

void usp_loader_list(void (*visit)(void *visitor, uintptr_t address), void *visitor) {
    (void)visit, (void)visitor;
}

/* musl's dlclose does nothing. */
bool usp_loader_keeps(uintptr_t bias) {
    (void)bias;
    return true;
}

#endif
