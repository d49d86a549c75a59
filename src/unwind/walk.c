/* The public calls that run walks. */
#include "base/error.h"
#include "unwind/lanes.h"

static usp_status check_walk(const usp_walk *walk, uint32_t size, usp_error *err) {
    USP_TRY(usp_walk_check_shape(walk, size, err));
    if (!walk->space || !walk->registers || !walk->memory)
        return usp_fail(err, USP_E_ARG, "a walk needs a space, registers and memory");
    if (walk->registers->reserved)
        return usp_fail(err, USP_E_ARG, "a reserved field is not 0");
    const usp_arch *arch = usp_arch_of(walk->registers->cpu);
    if (!arch)
        return usp_fail(err, USP_E_UNSUPPORTED, "the registers are of no known CPU");
    if (!usp_registers_has(walk->registers, arch->pc) ||
        !usp_registers_has(walk->registers, arch->sp))
        return usp_fail(err, USP_E_ARG, "a walk needs the pc and sp");
    return USP_OK;
}

usp_status usp_walker_walk_batch(usp_walker *walker, usp_walk *walks, size_t count,
                                 usp_error *err) {
    uint32_t size = count ? walks->size : 0;
    bool may_take_shortcuts = !walker->observer.see;
    for (size_t i = 0; i < count; i++) {
        const usp_walk *walk = usp_walk_at(walks, i, size);
        USP_TRY(check_walk(walk, size, err));
        may_take_shortcuts &= !usp_walk_frame_registers(walk);
    }
    usp_walker_allow_analysis(walker, (uint64_t)count * USP_ANALYSIS_FOR_A_WALK);
    if (may_take_shortcuts) {
        if (count == 1)
            usp_walker_run_alone(walker, walks);
        else
            usp_walker_run_lanes(walker, walks, count, size);
        return USP_OK;
    }
    for (size_t i = 0; i < count; i++)
        usp_walker_run_fully(walker, usp_walk_at(walks, i, size));
    return USP_OK;
}

usp_status usp_walker_walk(usp_walker *walker, usp_walk *walk, usp_error *err) {
    return usp_walker_walk_batch(walker, walk, 1, err);
}
