/* Any code, for the four decoders and the analyser.
 * The input is a byte of options, the offsets of the pc and of a function's start and end in two
 * bytes each, and then the code. */
#include "walks.h"

#include "unwind/code_rule.h"

enum {
    CODE_ADDRESS = 0x10000,
    INSTRUCTIONS_DECODED = 32,
};

enum {
    CPU_BITS = 3,
    IS_THUMB_OR_WINDOWS = 1 << 2,
    IS_EXACT = 1 << 3,
    HAS_SYMBOL = 1 << 4,
    HAS_ENTRY = 1 << 5,
    IS_LOOSE = 1 << 6, /* the symbol may hold others, and the entry leaves out only epilogues */
    HAS_ENTRY_POINT = 1 << 7,
};

typedef struct subject {
    const usp_arch *arch;
    uint8_t options;
    usp_code_range function;
} subject;

static bool is_register(const usp_arch *arch, unsigned number) {
    return number < arch->register_count || number == USP_SCRATCH_REGISTER;
}

static void check_instruction(const usp_arch *arch, const usp_instruction *instruction) {
    FUZZ_REQUIRE(instruction->size >= arch->smallest_instruction && instruction->size <= 15);
    FUZZ_REQUIRE(instruction->effect_count <= USP_MAX_EFFECTS);
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const usp_effect *effect = &instruction->effects[i];
        FUZZ_REQUIRE(is_register(arch, effect->reg) ||
                     (effect->kind == USP_EFFECT_STORE && effect->reg == USP_NO_REGISTER));
        FUZZ_REQUIRE(is_register(arch, effect->base) || effect->base == USP_NO_REGISTER);
        FUZZ_REQUIRE(is_register(arch, effect->index) || effect->index == USP_NO_REGISTER);
    }
}

static void decode_from_pc(const usp_analysis_request *request) {
    const usp_arch *arch = request->arch;
    usp_instruction instruction = {0};
    uint64_t address = request->pc;
    for (size_t i = 0; i < INSTRUCTIONS_DECODED; i++, address += instruction.size) {
        if (usp_decode(arch, request->code, address, instruction.it_state, &instruction))
            check_instruction(arch, &instruction);
        else
            instruction = (usp_instruction){.size = arch->smallest_instruction};
    }
}

static bool find_function(void *context, uint64_t address, usp_function_bounds *function) {
    const subject *s = context;
    *function = (usp_function_bounds){s->function, .may_hold_others = s->options & IS_LOOSE};
    return (s->options & HAS_SYMBOL) && address >= s->function.start && address < s->function.end;
}

static bool describe_call(void *context, uint64_t return_address, usp_rule *rule) {
    const subject *s = context;
    usp_rule_init_frame_pointer(rule, s->arch);
    return (s->options & HAS_ENTRY) && return_address > s->function.start &&
           return_address <= s->function.end;
}

static void analyse(const subject *s, usp_code_view *view) {
    usp_table_entry entry = {.coverage = s->options & IS_LOOSE ? USP_COVERS_ALL_BUT_EPILOGUES
                                                               : USP_COVERS_BODY,
                             .start = s->function.start,
                             .end = s->function.end};
    usp_rule_init_frame_pointer(&entry.rule, s->arch);
    const usp_table_entry *known = s->options & HAS_ENTRY ? &entry : NULL;
    usp_request_set_entry(&view->request, known, 0);

    uint64_t thumb = view->request.pc & s->arch->thumb_bit;
    usp_rule_query query = {NULL,  s->arch, view->request.pc - thumb, view->request.is_exact,
                            thumb, NULL};
    usp_found_rule found = {
        .source = known ? "a table" : NULL, .failure = USP_END_NO_RULE, .rule = entry.rule};
    usp_consult_code(&query, known, view, &found);
    if (found.source)
        fuzz_check_rule(s->arch, &found.rule);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_cursor c = usp_cursor_over("input", (usp_bytes){data, size});
    subject s = {.options = usp_cursor_u8(&c)};
    const usp_arch *arch = s.arch = usp_arch_of(USP_CPU_X86_64 + (s.options & CPU_BITS));
    uint64_t offsets[3];
    for (size_t i = 0; i < USP_COUNT_OF(offsets); i++)
        offsets[i] = usp_cursor_u16(&c) & ~(uint64_t)arch->thumb_bit;
    usp_bytes bytes = usp_cursor_bytes(&c, usp_cursor_remaining(&c));
    if (bytes.size == 0)
        return -1;
    s.function = (usp_code_range){CODE_ADDRESS + offsets[1], CODE_ADDRESS + offsets[2]};

    bool is_variant = s.options & IS_THUMB_OR_WINDOWS;
    uint64_t thumb = is_variant ? arch->thumb_bit : 0;
    usp_memory code = {CODE_ADDRESS, bytes.data, bytes.size, NULL, NULL};
    usp_code_view view = {
        .request = {.arch = arch,
                    .convention =
                        is_variant && !thumb ? &arch->windows_convention : &arch->convention,
                    .code = &code,
                    .pc = (CODE_ADDRESS + offsets[0] % bytes.size) | thumb,
                    .is_exact = s.options & IS_EXACT,
                    .context = &s,
                    .find_function = find_function,
                    .describe_call = describe_call},
        .entry_point = s.options & HAS_ENTRY_POINT ? s.function.start | thumb : 0,
        .is_executable = true,
    };
    decode_from_pc(&view.request);
    analyse(&s, &view);
    return 0;
}
