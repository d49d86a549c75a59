/* Faults of memory on any system: an overflowed stack, and null and wild pointers. */
#include "base/sorted.h"
#include "machine/instruction.h"
#include "snapshot/crash_site.h"

#include <inttypes.h>

enum {
    FIRST_PAGE_SIZE = 4096,
    NULL_AREA_SIZE = 65536, /* which no system maps by default */
    LARGEST_NULL_OFFSET = 1 << 24,

    /* How far below sp a push, a leaf's red zone or a probe of the next page reaches. */
    USUAL_REACH = 4096 + 512,
    PROBE_REACH = 1 << 20, /* the same for a function that probes a whole frame */
    DEEP_STACK_FRAMES = 200,
    DEEP_LIST_FRAMES = 64,
    SMALL_FRAME_SIZE = 512,
    FRAMES_NEAR_THE_END = 3,
    UNWALKED_FRAME_SIZE = 1 << 20,
    LARGE_FRAME_SIZE = 1 << 28,
    VECTOR_SIZE = 16,
};

static bool is_probing_stack(const usp_crash_site *site) {
    const usp_named_place *place = site->frame_count ? site->frames[0].place : NULL;
    const char *name =
        place && place->symbol_count ? place->symbols[place->symbol_count - 1].function : NULL;
    return name && (strstr(name, "chkstk") || strstr(name, "probestack"));
}

/* Whether the walk shows that an address is within one of the innermost frames. */
static bool is_in_innermost_frames(const usp_crash_site *site, uint64_t address) {
    for (size_t i = 1; i <= FRAMES_NEAR_THE_END && i < site->frame_count; i++) {
        const usp_named_frame *caller = &site->frames[i];
        /* A wild sp is far from the caller's sp, while the sp of a frame that is too large for its
         * stack is nearer. A frame pointer gets the smaller limit, since a function on another
         * stack may have left it. */
        bool may_be_huge =
            site->arch->word_size == 8 && caller->frame.method != USP_METHOD_FRAME_POINTER;
        uint64_t largest_frame = may_be_huge ? usp_bit(36) : LARGE_FRAME_SIZE;
        if (caller->doubt != USP_DOUBT_NONE || (caller->frame.flags & USP_FRAME_EXACT) ||
            caller->frame.sp - site->frames[i - 1].frame.sp > largest_frame)
            return false;
        if (address < caller->frame.sp)
            return true;
    }
    return false;
}

static bool has_code_of_crashed_frame(const usp_crash_site *site) {
    const usp_loaded_module *loaded = usp_snapshot_module_around(site->snapshot, usp_site_pc(site));
    return loaded && usp_module_file(loaded->module, USP_ROLE_CODE);
}

/* Whether the address lies between the sp and saved memory that starts close above the sp. A stack
 * that has been freed looks the same, so this counts only where the crashed frame's code is
 * missing, and the frame could not be walked. */
static bool is_just_below_saved(const usp_crash_site *site, uint64_t address) {
    const usp_snapshot *snapshot = site->snapshot;
    uint64_t sp = usp_site_sp(site);
    size_t count = usp_vector_count_up_to(&snapshot->regions, sp);
    if (count == snapshot->regions.count || usp_snapshot_bytes_at(snapshot, sp).size)
        return false;
    uint64_t start = snapshot->regions.items[count].address;
    return address < start && start - sp <= UNWALKED_FRAME_SIZE && !has_code_of_crashed_frame(site);
}

/* A report in text has neither the stack nor its frames' sizes, and lists few of a deep stack's
 * frames. Far above the sp of a shallow stack is its top, which a buffer's overrun reaches. */
static bool is_overflow_of_listed_stack(const usp_crash_site *site, uint64_t address) {
    uint64_t sp = usp_site_sp(site);
    bool is_deep = site->frame_count >= DEEP_LIST_FRAMES;
    if (address >= sp)
        return address - sp <= (is_deep ? UNWALKED_FRAME_SIZE : SMALL_FRAME_SIZE);
    return sp - address <= (is_deep || is_probing_stack(site) ? PROBE_REACH : USUAL_REACH);
}

static bool is_stack_overflow(const usp_crash_site *site, uint64_t address) {
    if (!site->registers || address < NULL_AREA_SIZE)
        return false;
    if (site->is_listed)
        return is_overflow_of_listed_stack(site, address);
    const usp_snapshot *snapshot = site->snapshot;
    uint64_t sp = usp_site_sp(site);
    if (address >= sp)
        return is_in_innermost_frames(site, address) || is_just_below_saved(site, address);
    bool reaches_far = site->frame_count >= DEEP_STACK_FRAMES || is_probing_stack(site);
    bool is_on_stack = usp_snapshot_bytes_at(snapshot, sp).size ||
                       is_in_innermost_frames(site, sp) || is_just_below_saved(site, sp) ||
                       site->frame_count >= DEEP_STACK_FRAMES;
    return is_on_stack && sp - address <= (reaches_far ? PROBE_REACH : USUAL_REACH);
}

/* Whether the input lacks the stack by which an overflow would be told from a wild pointer. */
static bool may_be_stack_overflow(const usp_crash_site *site, uint64_t address) {
    uint64_t sp = usp_site_sp(site);
    return !usp_snapshot_bytes_at(site->snapshot, sp).size &&
           address - sp + PROBE_REACH < PROBE_REACH + LARGE_FRAME_SIZE;
}

/* The part of the instruction that touches an address, or NULL. */
static const usp_access *access_at(usp_crash_site *site, uint64_t address) {
    const usp_disassembly *instruction = usp_site_instruction(site);
    for (size_t i = 0; instruction && i < instruction->access_count; i++) {
        const usp_access *access = &instruction->accesses[i];
        if (instruction->are_accesses_known && address - access->address < usp_max(access->size, 1))
            return access;
    }
    return NULL;
}

static usp_fault_access kind_of_access(usp_crash_site *site, usp_fault fault) {
    const usp_access *access = access_at(site, fault.address);
    if (fault.access != USP_FAULT_UNKNOWN)
        return fault.access;
    if (!access)
        return site->snapshot->facts.access;
    return access->kind & USP_ACCESS_WRITE ? USP_FAULT_WRITE : USP_FAULT_READ;
}

const char *usp_site_access_name(usp_crash_site *site, usp_fault fault) {
    static const char *const names[] = {"access", "read", "write", "execution"};
    return names[kind_of_access(site, fault)];
}

static bool is_null(usp_crash_site *site, uint64_t address) {
    const usp_access *access = access_at(site, address);
    uint64_t distance = usp_min(address, -address & usp_arch_word_mask(site->arch));
    return address < NULL_AREA_SIZE ||
           (access && access->has_null_base && distance < LARGEST_NULL_OFFSET);
}

static bool has_just_been_called(const usp_crash_site *site) {
    const usp_arch *arch = site->arch;
    uint64_t return_address = 0;
    if (!site->registers)
        return false;
    if (arch->link == USP_NO_REGISTER && site->is_listed)
        return_address = site->frame_count > 1 ? site->frames[1].frame.pc : 0;
    else if (arch->link == USP_NO_REGISTER)
        usp_memory_read_uint(&site->memory, usp_site_sp(site), arch->word_size, &return_address);
    else if (usp_registers_has(site->registers, arch->link))
        return_address = site->registers->values[arch->link];
    return usp_follows_call(arch, &site->memory, return_address);
}

static bool explain_jump(usp_crash_site *site, usp_fault fault) {
    const char *how = has_just_been_called(site) ? "call" : "jump";
    if (fault.is_mapped)
        return usp_site_say(site, "%s to 0x%" PRIx64 ", which is not executable", how,
                            fault.address);
    return usp_site_say(site, "%s through a %s pointer, to 0x%" PRIx64, how,
                        fault.address < NULL_AREA_SIZE ? "null" : "wild", fault.address);
}

bool usp_explain_fault(usp_crash_site *site, usp_fault fault) {
    fault.address &= usp_arch_word_mask(site->arch);
    if (fault.access == USP_FAULT_EXECUTE ||
        (site->registers && fault.address == usp_site_pc(site)))
        return explain_jump(site, fault);
    if (is_stack_overflow(site, fault.address))
        return usp_site_say_overflow(site);

    const char *access = usp_site_access_name(site, fault);
    usp_fault_access kind = kind_of_access(site, fault);
    if (is_null(site, fault.address))
        usp_site_say(site, "null pointer %s", access);
    else if (!site->registers || (kind == USP_FAULT_UNKNOWN && !usp_site_instruction(site)))
        return false; /* it could be an overflowed stack, or nothing is known beyond the signal */
    else if (may_be_stack_overflow(site, fault.address))
        usp_site_say(site, "invalid %s", access);
    else if (!fault.is_mapped)
        usp_site_say(site, "wild pointer %s", access);
    else if (kind == USP_FAULT_WRITE && (site->snapshot->facts.is_address_readable ||
                                         site->snapshot->system.os == USP_OS_WINDOWS))
        usp_site_say(site, "write to read-only memory");
    else
        usp_site_say(site, "%s %s protected memory", access, kind == USP_FAULT_READ ? "of" : "to");
    usp_site_say(site, " at 0x%" PRIx64, fault.address);
    return usp_site_say_instruction(site);
}

/* Addresses have at most 57 bits on x86_64, and nearly always 48. */
static bool is_canonical(const usp_crash_site *site, uint64_t address) {
    return site->arch->cpu != USP_CPU_X86_64 || (uint64_t)usp_sign_extend(address, 48) == address;
}

static bool explain_non_canonical(usp_crash_site *site, const usp_disassembly *instruction) {
    for (size_t i = 0; instruction->are_accesses_known && i < instruction->access_count; i++) {
        uint64_t address = instruction->accesses[i].address;
        if (!is_canonical(site, address))
            return usp_site_say(site, "wild pointer %s at the non-canonical address 0x%" PRIx64,
                                usp_site_access_name(site, (usp_fault){.address = address}),
                                address) &&
                   usp_site_say_instruction(site);
    }
    if (!instruction->has_target || is_canonical(site, instruction->target))
        return false;
    const char *how = strcmp(instruction->mnemonic, "call") == 0  ? "call"
                      : strcmp(instruction->mnemonic, "ret") == 0 ? "return"
                                                                  : "jump";
    usp_site_say(site, "%s through a wild pointer, to the non-canonical address 0x%" PRIx64, how,
                 instruction->target);
    return usp_site_say_instruction(site);
}

static bool has_left_deep_stack(const usp_crash_site *site, uint64_t address) {
    return !site->is_listed && site->frame_count >= DEEP_STACK_FRAMES &&
           is_stack_overflow(site, address) && !usp_snapshot_bytes_at(site->snapshot, address).size;
}

bool usp_explain_possible_fault(usp_crash_site *site, uint64_t address) {
    if (!site->registers)
        return false;
    uint64_t pc = usp_site_pc(site);
    if (pc < FIRST_PAGE_SIZE)
        return explain_jump(site, (usp_fault){.address = pc});
    if (is_stack_overflow(site, address))
        return usp_site_say_overflow(site);
    const usp_disassembly *instruction = usp_site_instruction(site);
    if (!instruction)
        return false;
    if (access_at(site, address)) {
        bool is_mapped =
            site->snapshot->facts.is_address_readable || usp_memory_holds(&site->memory, address);
        return usp_explain_fault(site, (usp_fault){.address = address, .is_mapped = is_mapped});
    }
    if (instruction->are_accesses_known && instruction->access_count > 0 &&
        has_left_deep_stack(site, instruction->accesses[0].address))
        return usp_site_say_overflow(site);
    /* These accesses cannot have succeeded, whatever the system has said. */
    for (size_t i = 0; instruction->are_accesses_known && i < instruction->access_count; i++)
        if (instruction->accesses[i].address < FIRST_PAGE_SIZE)
            return usp_explain_fault(site,
                                     (usp_fault){.address = instruction->accesses[i].address});
    return explain_non_canonical(site, instruction);
}

static bool needs_alignment(const char *mnemonic) {
    /* Among AVX instructions only a few moves need alignment. Nearly all SSE instructions do. */
    if (mnemonic[0] == 'v')
        return strstr(mnemonic, "movap") || strstr(mnemonic, "movdqa") || strstr(mnemonic, "movnt");
    return !strstr(mnemonic, "movup") && !strstr(mnemonic, "dqu") && !strstr(mnemonic, "str");
}

bool usp_explain_protection_fault(usp_crash_site *site) {
    const usp_disassembly *instruction = usp_site_instruction(site);
    if (!instruction)
        return false;
    if (explain_non_canonical(site, instruction) || usp_explain_trap(site))
        return true;
    for (size_t i = 0; instruction->are_accesses_known && i < instruction->access_count; i++) {
        const usp_access *access = &instruction->accesses[i];
        uint64_t alignment = instruction->mnemonic[0] == 'v' ? access->size : VECTOR_SIZE;
        if (access->size >= VECTOR_SIZE && access->address % alignment != 0 &&
            needs_alignment(instruction->mnemonic))
            return usp_site_say(site, "misaligned %s at 0x%" PRIx64,
                                usp_site_access_name(site, (usp_fault){.address = access->address}),
                                access->address) &&
                   usp_site_say_instruction(site);
    }
    /* Linux sends the same signal when the stack has no room left for a handler's frame. */
    bool is_linux =
        site->snapshot->system.os != USP_OS_WINDOWS && site->snapshot->system.os != USP_OS_MACOS;
    return is_linux && site->frame_count >= DEEP_STACK_FRAMES && instruction->access_count > 0 &&
           is_stack_overflow(site, instruction->accesses[0].address) && usp_site_say_overflow(site);
}
