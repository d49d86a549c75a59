#include "self/rules.h"

#include "unwind/code_rule.h"

enum {
    ANALYSER_STACK_SIZE = 96 << 10,
    ARM_ENTRY_STUB_SIZE = 44,
};

__attribute__((no_sanitize("address", "thread"))) void usp_own_copy(void *buffer, uintptr_t address,
                                                                    size_t size) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)buffer)[i] = ((const volatile uint8_t *)address)[i];
}

static bool read_anywhere(void *context, uint64_t address, void *buffer, size_t size) {
    (void)context;
    if (address > UINTPTR_MAX - size - USP_PROBE_SIZE)
        return false;
    for (uint64_t page = address - address % USP_PROBE_SIZE; page < address + size;
         page += USP_PROBE_SIZE)
        if (!usp_own_page_is_readable((uintptr_t)page))
            return false;
    usp_own_copy(buffer, (uintptr_t)address, size);
    return true;
}

const usp_memory usp_own_memory = {.read = read_anywhere};

static usp_status find_entry(const usp_image *image, const usp_rule_query *query,
                             usp_table_entry *entry) {
    memset(entry, 0, offsetof(usp_table_entry, rule));
    return usp_image_find_entry(image, query, entry);
}

/* What the analyser's callbacks need. */
typedef struct own_code {
    const usp_image *image;
    const usp_rule_query *query;
} own_code;

static bool read_image(void *context, uint64_t address, void *buffer, size_t size) {
    const own_code *own = context;
    bool is_executable = false;
    usp_bytes segment = usp_image_segment(own->image, (uintptr_t)address, &is_executable);
    if (!usp_bytes_slice(segment, address - (uintptr_t)segment.data, size, &segment))
        return false;
    usp_own_copy(buffer, (uintptr_t)address, size);
    return true;
}

static bool describe_call(void *context, uint64_t return_address, usp_rule *rule) {
    const own_code *own = context;
    usp_rule_query query = {.arch = own->query->arch};
    query.is_thumb = return_address & query.arch->thumb_bit;
    query.pc = return_address - query.is_thumb;
    usp_table_entry entry;
    if (find_entry(own->image, &query, &entry) != USP_OK || entry.coverage == USP_COVERS_NOTHING)
        return false;
    *rule = entry.rule;
    return true;
}

static void consult_code(own_code *own, const usp_table_entry *entry, usp_found_rule *found) {
    const usp_rule_query *query = own->query;
    bool is_windows = usp_own_os == USP_OS_WINDOWS;
    usp_code_view view = {.has_entry_for_every_frame =
                              is_windows && query->arch->cpu == USP_CPU_X86_64};
    usp_memory memory = usp_own_memory;
    if (own->image) {
        usp_bytes code =
            usp_image_segment(own->image, (uintptr_t)usp_query_address(query), &view.is_executable);
        memory = (usp_memory){(uintptr_t)code.data, code.data, code.size, read_image, own};
        view.entry_point = usp_image_entry_point(own->image);
    }
    view.request = (usp_analysis_request){
        .arch = query->arch,
        .convention = usp_arch_convention(query->arch, is_windows),
        .code = &memory,
        .pc = query->pc + query->is_thumb,
        .is_exact = query->is_exact,
        .context = own,
        .describe_call = describe_call,
    };
    usp_request_set_entry(&view.request, entry, 0);
    usp_consult_code(query, entry, &view, found);

    /* On ARM, constants follow the stub's last call. Without symbols they can pass for code. */
    if (entry && entry->cannot_unwind && view.request.pc - view.entry_point < ARM_ENTRY_STUB_SIZE) {
        usp_rule_init_root(&found->rule, query->arch);
        found->source = "entry point";
    }
}

bool usp_own_rule_find(const usp_image *image, const usp_rule_query *query, usp_found_rule *found) {
    usp_table_entry storage;
    usp_status status = find_entry(image, query, &storage);
    const usp_table_entry *entry = status == USP_OK ? &storage : NULL;
    found->source = NULL;
    found->method = USP_METHOD_TABLE;
    found->failure = image ? USP_END_NO_RULE : USP_END_NO_MODULE;
    if (status != USP_OK && status != USP_E_MISSING)
        found->failure = USP_END_BAD_RULE;
    if (entry && entry->cannot_unwind)
        found->failure = USP_END_CANNOT_UNWIND;
    if (entry && entry->coverage != USP_COVERS_NOTHING) {
        found->source = "a table in memory";
        found->rule = entry->rule;
    }
    if (!image && !entry)
        return true;
    if (usp_needs_analysis(query, entry) && !usp_own_stack_has_room(ANALYSER_STACK_SIZE))
        return false;
    consult_code(&(own_code){image, query}, entry, found);
    return true;
}
