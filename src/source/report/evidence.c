#include "source/report/evidence.h"

#include "base/sorted.h"
#include "machine/instruction.h"
#include "module/module_symbols.h"
#include "symbol/demangle.h"
#include "unwind/trampoline.h"

#include <ctype.h>

enum {
    MAX_WITNESSES = 4,
    MAX_ALIASES = 16,
    MAX_SEARCHED_SIZE = 1 << 30,
    /* One frame that follows no call may just have been interrupted. */
    LEAST_MISFITS = 2,
};

/* A frame that has an address and a function's name. */
typedef struct witness {
    const usp_reported_place *place;
    const char *function;
} witness;

static bool is_in_name(char character) {
    return isalnum((unsigned char)character) || character == '_' || character == ':';
}

/* The report's name may have a return type and parameters, and the symbol a clone's suffix. */
static bool is_named_after(const char *reported, const char *symbol, usp_arena *scratch) {
    usp_arena_clear(scratch);
    const char *name = usp_demangle(symbol, false, scratch);
    size_t size = strcspn(name, ".@");
    const char *word = reported;
    while (size > 0 && word) {
        if (strncmp(word, name, size) == 0 && !is_in_name(word[size]))
            return true;
        word += strcspn(word, " (");
        word = *word == ' ' ? word + 1 : NULL;
    }
    return false;
}

static bool agrees(usp_draft *draft, const usp_symbol_table *table, witness frame,
                   uint64_t load_address) {
    uint64_t offset = frame.place->address - load_address;
    uint64_t start = offset - frame.place->distance;
    if (!frame.place->has_distance) {
        usp_function_symbol found;
        if (!usp_symbol_table_find(table, offset - (frame.place->kind == USP_ADDRESS_OF_RETURN),
                                   &found))
            return false;
        start = found.start;
    }
    size_t end = usp_vector_count_up_to(&table->symbols, start);
    for (size_t i = end; i > 0 && end - i < MAX_ALIASES; i--) {
        const usp_function_symbol *symbol = &table->symbols.items[i - 1];
        if (symbol->start != start)
            break;
        if (symbol->name && is_named_after(frame.function, symbol->name, &draft->demangled))
            return true;
    }
    return false;
}

static size_t choose_witnesses(const usp_draft *draft, const usp_draft_module *module,
                               witness witnesses[MAX_WITNESSES]) {
    size_t count = 0;
    for (size_t next = module->first_frame; next && count < MAX_WITNESSES;) {
        const usp_draft_frame *frame = &draft->frames.items[next - 1];
        next = frame->next_in_module;
        const char *function =
            frame->call_count
                ? draft->calls.items[frame->first_call + frame->call_count - 1].function
                : NULL;
        bool is_repeated = count > 0 && witnesses[count - 1].place->address == frame->place.address;
        if (function && frame->place.has_address && !is_repeated)
            witnesses[count++] = (witness){&frame->place, function};
    }
    return count;
}

bool usp_infer_load_address(usp_draft *draft, const usp_draft_module *module, uint64_t *address) {
    witness witnesses[MAX_WITNESSES];
    size_t count = choose_witnesses(draft, module, witnesses);
    const usp_symbol_table *table = count ? usp_module_symbol_table(module->loaded.module) : NULL;
    if (!table || table->symbols.count == 0)
        return false;
    const usp_function_symbol *last = &table->symbols.items[table->symbols.count - 1];
    uint64_t pc = witnesses[0].place->address;
    uint64_t end = usp_min(usp_min(last->start + last->size, MAX_SEARCHED_SIZE), pc);
    size_t best = count / 2;
    bool is_unique = false;
    for (uint64_t offset = pc % USP_LOAD_ALIGNMENT; offset <= end; offset += USP_LOAD_ALIGNMENT) {
        size_t score = 0;
        for (size_t i = 0; i < count && score + (count - i) >= best; i++)
            score += agrees(draft, table, witnesses[i], pc - offset);
        if (score == best)
            is_unique = false;
        if (score > best) {
            best = score;
            is_unique = true;
            *address = pc - offset;
        }
    }
    return is_unique;
}

/* NULL where the code cannot be judged: reports drop the bit that tells arm's two instruction sets
 * apart, and the file may hold only debug data. */
static const usp_arch *arch_of_code(const usp_binary *binary) {
    const usp_arch *arch = binary && binary->segments.count ? usp_arch_of(binary->cpu) : NULL;
    return arch && !arch->thumb_bit ? arch : NULL;
}

/* The executable segment around a frame, where it was loaded; empty if there is none. */
static usp_memory code_around(const usp_binary *binary, uint64_t load_address, uint64_t pc) {
    uint64_t bias = load_address - binary->link_base;
    const usp_segment *segment = usp_binary_segment_at(binary, pc - 1 - bias);
    if (!segment || !segment->is_executable)
        return (usp_memory){0};
    return (usp_memory){.window_address = segment->address + bias,
                        .window = segment->bytes.data,
                        .window_size = segment->bytes.size};
}

bool usp_frames_fit_code(const usp_draft *draft, const usp_draft_module *module,
                         const usp_binary *binary) {
    const usp_arch *arch = arch_of_code(binary);
    size_t fits = 0;
    size_t misfits = 0;
    uint64_t previous = 0;
    for (size_t next = module->first_frame; arch && next;) {
        const usp_draft_frame *frame = &draft->frames.items[next - 1];
        next = frame->next_in_module;
        uint64_t pc = frame->place.address;
        if (frame->place.kind == USP_ADDRESS_OF_CALL)
            pc += arch->smallest_instruction;
        if (frame->place.kind == USP_ADDRESS_OF_STOP || pc == previous)
            continue;
        previous = pc;
        usp_memory code = code_around(binary, module->loaded.address, pc);
        usp_rule rule;
        if (usp_follows_call(arch, &code, pc) || usp_trampoline_rule(arch, &code, pc, false, &rule))
            fits++;
        else
            misfits++;
    }
    return misfits < LEAST_MISFITS || misfits <= fits;
}

static bool is_named_as_trampoline(const usp_draft *draft, const usp_draft_frame *frame) {
    static const char *const names[] = {"__restore_rt",          "__restore",
                                        "__kernel_rt_sigreturn", "__kernel_sigreturn",
                                        "__default_sa_restorer", "__default_rt_sa_restorer"};
    const char *function =
        frame->call_count ? draft->calls.items[frame->first_call].function : NULL;
    for (size_t i = 0; function && i < USP_COUNT_OF(names); i++)
        if (strcmp(function, names[i]) == 0)
            return true;
    return false;
}

/* Corrects the frame's own kind, and says whether the next frame was interrupted. */
static bool examine_return(const usp_draft *draft, usp_draft_frame *frame) {
    const usp_loaded_module *loaded =
        frame->module ? &draft->modules.items[frame->module - 1].loaded : NULL;
    const usp_binary *binary = loaded && loaded->module && !loaded->is_unmapped
                                   ? usp_module_file(loaded->module, USP_ROLE_CODE)
                                   : NULL;
    const usp_arch *arch = arch_of_code(binary);
    uint64_t pc = frame->place.address;
    bool is_trampoline = is_named_as_trampoline(draft, frame);
    bool follows_call = !is_trampoline;
    if (loaded && arch && !is_trampoline) {
        usp_memory code = code_around(binary, loaded->address, pc);
        usp_rule rule;
        is_trampoline = usp_trampoline_rule(arch, &code, pc, false, &rule);
        follows_call = !is_trampoline && usp_follows_call(arch, &code, pc);
    }
    if (!follows_call)
        frame->place.kind = USP_ADDRESS_OF_STOP;
    return is_trampoline;
}

void usp_find_interruptions(usp_draft *draft) {
    bool is_interrupted = false;
    for (size_t i = 0; i < draft->frames.count; i++) {
        usp_draft_frame *frame = &draft->frames.items[i];
        if (is_interrupted)
            frame->place.kind = USP_ADDRESS_OF_STOP;
        is_interrupted = frame->place.kind == USP_ADDRESS_OF_RETURN && examine_return(draft, frame);
    }
}
