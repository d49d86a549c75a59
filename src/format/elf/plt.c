#include "format/elf/plt.h"

#include "base/map.h"
#include "format/elf/relocations.h"

enum {
    DT_PLTGOT = 3,
    DT_RELACOUNT = 0x6ffffff9,
    DT_RELCOUNT = 0x6ffffffa,
};

enum {
    INSTRUCTION_SIZE = 4, /* on ARM */
    X86_STUB_SIZE = 16,
    X86_SHORT_STUB_SIZE = 8,
    MAX_UNDERSCORES = 8,
};

static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got"};

typedef struct finder {
    const usp_elf *elf;
    const usp_elf_symbols *symbols;
    uint64_t got;
    usp_map targets;   /* names, by the address of their slot */
    usp_map resolvers; /* names of indirect functions, by their address */
} finder;

/* `size` is that of the stub, or of what to pass over if `slot` is 0. */
typedef struct decoded {
    uint64_t slot;
    uint32_t size;
} decoded;

/* [endbr] [bnd] jmp *slot */
static decoded decode_x86(const finder *f, usp_cursor c, uint64_t address) {
    enum {
        ENDBR_MASK = 0xffffff,
        ENDBR = 0x1e0ff3,
        BND = 0xf2,
        JUMP = 0x25ff, /* through an absolute address, or one relative to rip */
        JUMP_BY_EBX = 0xa3ff,
        PUSH = 0x68,
    };
    size_t start = c.pos;
    bool has_endbr = (usp_cursor_u32(&c) & ENDBR_MASK) == ENDBR;
    if (!has_endbr)
        usp_cursor_seek(&c, start);
    usp_cursor ahead = c;
    usp_cursor_skip(&c, usp_cursor_u8(&ahead) == BND);
    uint16_t opcode = usp_cursor_u16(&c);
    uint64_t operand = (uint64_t)usp_cursor_int(&c, 4);
    if (opcode != JUMP && opcode != JUMP_BY_EBX)
        return (decoded){0, X86_STUB_SIZE};
    uint64_t slot = f->elf->cpu == USP_CPU_X86_64
                        ? address + (c.pos - start) + operand
                        : (uint32_t)(operand + (opcode == JUMP_BY_EBX ? f->got : 0));
    bool is_long = has_endbr || usp_cursor_u8(&c) == PUSH;
    return (decoded){slot, is_long ? X86_STUB_SIZE : X86_SHORT_STUB_SIZE};
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716] br x17 */
static decoded decode_aarch64(usp_cursor c, uint64_t address) {
    static const uint32_t bti_c = 0xd503245f;
    static const uint32_t autia1716 = 0xd503219f;
    uint32_t size = 4 * INSTRUCTION_SIZE;
    uint32_t adrp = usp_cursor_u32(&c);
    if (adrp == bti_c) {
        adrp = usp_cursor_u32(&c);
        address += INSTRUCTION_SIZE;
        size += INSTRUCTION_SIZE;
    }
    uint32_t load = usp_cursor_u32(&c);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return (decoded){0, INSTRUCTION_SIZE};
    usp_cursor_skip(&c, INSTRUCTION_SIZE);
    size += usp_cursor_u32(&c) == autia1716 ? INSTRUCTION_SIZE : 0;
    int64_t pages = usp_sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    uint64_t page = ((address >> 12) + (uint64_t)pages) << 12;
    return (decoded){page + (load >> 10 & 0xfff) * sizeof(uint64_t), size};
}

/* add ip, pc, #high << 20; add ip, ip, #middle << 12; ldr pc, [ip, #low]! */
static decoded decode_arm(usp_cursor c, uint64_t address) {
    uint32_t high = usp_cursor_u32(&c);
    uint32_t middle = usp_cursor_u32(&c);
    uint32_t low = usp_cursor_u32(&c);
    if (high >> 8 != 0xe28fc6 || middle >> 8 != 0xe28cca || low >> 12 != 0xe5bcf)
        return (decoded){0, INSTRUCTION_SIZE};
    uint64_t pc = address + 2 * INSTRUCTION_SIZE;
    return (decoded){pc + ((high & 0xff) << 20 | (middle & 0xff) << 12 | (low & 0xfff)),
                     3 * INSTRUCTION_SIZE};
}

static decoded decode(const finder *f, usp_cursor c, uint64_t address) {
    switch (f->elf->cpu) {
    case USP_CPU_X86:
    case USP_CPU_X86_64:
        return decode_x86(f, c, address);
    case USP_CPU_AARCH64:
        return decode_aarch64(c, address);
    case USP_CPU_ARM:
        return decode_arm(c, address);
    default:
        return (decoded){0, UINT32_MAX};
    }
}

/* Many relocations can share one long name, so this looks at the start only. */
static size_t count_underscores(const char *name) {
    size_t count = 0;
    while (count < MAX_UNDERSCORES && name[count] == '_')
        count++;
    return count;
}

static bool remember(usp_map *map, uint64_t key, const char *name) {
    usp_map_value *value = usp_map_insert(map, key);
    if (value && (!value->pointer || count_underscores(name) < count_underscores(value->pointer)))
        value->pointer = (void *)name;
    return value != NULL;
}

static bool read_resolvers(finder *f) {
    for (size_t i = 0; i < f->symbols->count; i++) {
        usp_elf_symbol symbol = usp_elf_symbol_at(f->symbols, i);
        if (symbol.type == USP_STT_GNU_IFUNC && symbol.name && symbol.value &&
            !remember(&f->resolvers, symbol.value, symbol.name))
            return false;
    }
    return usp_map_insert(&f->resolvers, 0) != NULL; /* so that it is read once */
}

/* `count_tag` says how many relocations at the start have no symbol. There can be millions. */
static bool read_targets(finder *f, const char *section_name, uint64_t count_tag) {
    usp_elf_section table;
    if (!usp_elf_find_section(f->elf, section_name, &table))
        return true;
    usp_cursor c = usp_elf_cursor(f->elf, section_name, table.bytes);
    uint64_t count = 0;
    if (count_tag && usp_elf_find_dynamic(f->elf, count_tag, &count))
        usp_cursor_array(&c, count, f->elf->word_size * (table.type == USP_SHT_RELA ? 3U : 2U));
    for (usp_elf_relocation next; usp_elf_next_relocation(f->elf, table.type, &c, &next);) {
        const char *name = usp_elf_symbol_at(f->symbols, next.symbol).name;
        if (next.symbol == 0 && !f->resolvers.has_zero_key && !read_resolvers(f))
            return false;
        const usp_map_value *resolver =
            next.symbol ? NULL : usp_map_find(&f->resolvers, next.addend);
        if (resolver)
            name = resolver->pointer;
        if (name && !remember(&f->targets, next.place, name))
            return false;
    }
    return true;
}

static bool visit_section(finder *f, const char *name,
                          bool (*visit)(void *context, const usp_elf_stub *stub), void *context) {
    usp_elf_section section;
    if (!usp_elf_find_section(f->elf, name, &section))
        return true;
    for (usp_cursor c = usp_cursor_over(name, section.bytes); usp_cursor_remaining(&c);) {
        uint64_t address = section.address + c.pos;
        decoded next = decode(f, c, address);
        const usp_map_value *target = next.slot ? usp_map_find(&f->targets, next.slot) : NULL;
        if (target && !visit(context, &(usp_elf_stub){address, next.size, target->pointer}))
            return false;
        usp_cursor_skip(&c, next.size);
    }
    return true;
}

usp_elf_span usp_elf_span_of_stubs(const usp_elf *elf) {
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    usp_elf_section section;
    for (size_t i = 0; i < USP_COUNT_OF(stub_sections); i++) {
        if (usp_elf_find_section(elf, stub_sections[i], &section)) {
            start = usp_min(start, section.address);
            end = usp_max(end, section.address + section.bytes.size);
        }
    }
    return (usp_elf_span){start, end - usp_min(start, end)};
}

bool usp_elf_visit_stubs(const usp_elf_symbols *dynamic, const usp_allocator *allocator,
                         bool (*visit)(void *context, const usp_elf_stub *stub), void *context) {
    if (dynamic->count == 0)
        return true;
    finder f = {dynamic->elf, dynamic, 0, {.allocator = allocator}, {.allocator = allocator}};
    usp_elf_find_dynamic(f.elf, DT_PLTGOT, &f.got);
    usp_elf_section unused;
    bool is_ok = read_targets(&f, ".rela.plt", 0) && read_targets(&f, ".rel.plt", 0);
    /* A stub in .plt.got shares its slot with code that takes the function's address, so its
     * relocation is among the general ones. */
    if (is_ok && usp_elf_find_section(f.elf, ".plt.got", &unused))
        is_ok = read_targets(&f, ".rela.dyn", DT_RELACOUNT) &&
                read_targets(&f, ".rel.dyn", DT_RELCOUNT);
    for (size_t i = 0; is_ok && i < USP_COUNT_OF(stub_sections); i++)
        is_ok = visit_section(&f, stub_sections[i], visit, context);
    usp_map_deinit(&f.targets);
    usp_map_deinit(&f.resolvers);
    return is_ok;
}
