/* A Windows thread's registers and stack. */
#include "format/minidump/context.h"
#include "self/cpu.h"
#include "self/host.h"
#include "self/windows/region.h"

enum { GUARD_PAGES_SIZE = 32 << 10 };

const usp_os usp_own_os = USP_OS_WINDOWS;

bool usp_own_context_read(const void *context, usp_registers *registers) {
    return usp_minidump_read_context((usp_bytes){context, sizeof(CONTEXT)}, USP_OWN_ARCH.cpu,
                                     registers, &(uint32_t){0});
}

bool usp_own_page_is_readable(uintptr_t page) {
    MEMORY_BASIC_INFORMATION region;
    return usp_region_find(page, &region) && usp_region_is_readable(&region);
}

usp_own_stack usp_own_stack_around(uintptr_t sp) {
    const NT_TIB *thread = usp_own_environment_block();
    usp_own_stack stack = {(uintptr_t)thread->StackLimit, (uintptr_t)thread->StackBase, true};
    if (sp >= stack.low && sp < stack.high)
        return stack;

    /* The stack is another thread's, or has overflowed. Take the highest readable part of its
     * reservation. */
    MEMORY_BASIC_INFORMATION region;
    stack.low = stack.high = 0;
    void *reservation = usp_region_find(sp, &region) ? region.AllocationBase : NULL;
    for (uintptr_t at = sp;
         reservation && usp_region_find(at, &region) && region.AllocationBase == reservation;) {
        at = (uintptr_t)region.BaseAddress + region.RegionSize;
        if (usp_region_is_readable(&region)) {
            stack.low = stack.high == (uintptr_t)region.BaseAddress ? stack.low
                                                                    : (uintptr_t)region.BaseAddress;
            stack.high = at;
        }
    }
    return stack;
}

bool usp_own_stack_has_room(size_t size) {
    MEMORY_BASIC_INFORMATION region = {0};
    return usp_region_find((uintptr_t)&region, &region) &&
           (uintptr_t)&region - (uintptr_t)region.AllocationBase >= size + GUARD_PAGES_SIZE;
}
