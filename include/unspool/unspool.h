/* unspool: registers, readable memory and binaries in; named stack frames out.
 *
 * Create a context, describe the target's code in an address space, then walk with a walker and
 * name the frames with a symbolizer. stacks.h does all that for a dump or a process, and self.h for
 * the calling thread. Nothing here prints or exits unless it is asked to.
 *
 * Structs that start with `size` take the caller's sizeof there; zero is every other field's
 * default. Fields and enumerators are only ever appended. */
#ifndef UNSPOOL_UNSPOOL_H
#define UNSPOOL_UNSPOOL_H

#include <unspool/base.h>
#include <unspool/guest.h>
#include <unspool/machine.h>
#include <unspool/module.h>
#include <unspool/self.h>
#include <unspool/snapshot.h>
#include <unspool/stacks.h>
#include <unspool/symbol.h>
#include <unspool/trace.h>
#include <unspool/walk.h>

#endif
