#include "runtime/wine/loader.h"

#include "base/text.h"
#include "module/binary_pe.h"
#include "module/context.h"

enum {
    PAGE_SIZE_IN_BYTES = 4096,
    IMAGE_ALIGNMENT = 64 << 10,
    LONGEST_THREAD_NAME = 15,

    SIGNATURE_POINTER_OFFSET = 0x3c,
    CHARACTERISTICS_OFFSET = 22, /* from the signature */
    IMAGE_FILE_DLL = 0x2000,
};

static const char pe_magic[] = {'M', 'Z'};

typedef struct pe_search {
    const char *name;
    bool is_found;
} pe_search;

static bool take_if_pe(void *state, const char *path) {
    pe_search *search = state;
    char magic[sizeof pe_magic] = {0};
    size_t count = 0;
    usp_file file;
    if (strcmp(usp_base_name(path), search->name) != 0 ||
        usp_file_open_regular(path, &file, NULL) != USP_OK)
        return false;
    usp_file_read(file, magic, sizeof magic, &count, NULL);
    usp_file_close(file);
    search->is_found = memcmp(magic, pe_magic, sizeof magic) == 0;
    return search->is_found;
}

static bool starts_as_pe(usp_context *context, const usp_file_mapping *mapping) {
    char magic[sizeof pe_magic];
    if (mapping->memory && usp_memory_read(mapping->memory, mapping->start, magic, sizeof magic))
        return memcmp(magic, pe_magic, sizeof magic) == 0;
    pe_search search = {usp_base_name(mapping->path), false};
    usp_file_request request = {.role = USP_ROLE_CODE,
                                .path = mapping->path,
                                .reach = mapping->reach,
                                .is_local_only = true};
    context->locator.propose(context->locator.state, &request, take_if_pe, &search);
    return search.is_found;
}

/* A header is executable while it is being loaded, which is why perf records it even without -d. */
static bool may_start_image(usp_context *context, const usp_file_mapping *mapping) {
    return mapping->file_offset == 0 && mapping->start % IMAGE_ALIGNMENT == 0 &&
           ((mapping->is_executable && mapping->size == PAGE_SIZE_IN_BYTES) ||
            starts_as_pe(context, mapping));
}

static void identify_image(usp_bytes header, usp_identity *identity) {
    usp_pe pe;
    if (usp_pe_recognise(header) && usp_pe_init(&pe, header, NULL) == USP_OK) {
        identity->timestamp = pe.timestamp;
        identity->image_size = pe.image_size;
    }
}

/* SizeOfImage is sometimes too small for the sections. */
static uint64_t image_size(const usp_binary *binary, const usp_file_mapping *mapping) {
    if (!usp_binary_pe(binary) || (!mapping->is_executable && mapping->size >= binary->bytes.size))
        return 0;
    uint64_t size = binary->identity.image_size;
    for (size_t i = 0; i < binary->segments.count; i++) {
        const usp_segment *segment = &binary->segments.items[i];
        uint64_t offset = segment->address - binary->link_base;
        if (offset < mapping->size && segment->bytes.size && segment->file_offset != offset)
            return 0;
        size = usp_max(size, offset + segment->size);
    }
    return (size + PAGE_SIZE_IN_BYTES - 1) / PAGE_SIZE_IN_BYTES * PAGE_SIZE_IN_BYTES;
}

static bool is_program(const usp_binary *binary) {
    if (!usp_binary_pe(binary))
        return false;
    usp_cursor c = usp_cursor_at("PE", binary->bytes, SIGNATURE_POINTER_OFFSET);
    c = usp_cursor_at("PE", binary->bytes, (uint64_t)usp_cursor_u32(&c) + CHARACTERISTICS_OFFSET);
    return !(usp_cursor_u16(&c) & IMAGE_FILE_DLL);
}

static int to_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* The thread has the name that was typed, and Windows ignores case. */
static bool is_named_after(const char *thread_name, const char *program) {
    size_t i = 0;
    while (thread_name[i] && to_lower(thread_name[i]) == to_lower(program[i]))
        i++;
    return !thread_name[i] && (!program[i] || i == LONGEST_THREAD_NAME);
}

static bool is_service(const char *program) {
    static const char *const services[] = {
        "conhost.exe", "explorer.exe", "plugplay.exe",   "rpcss.exe",           "services.exe",
        "svchost.exe", "tabtip.exe",   "winedevice.exe", "winemenubuilder.exe", "wineboot.exe",
    };
    for (size_t i = 0; i < USP_COUNT_OF(services); i++)
        if (strcmp(program, services[i]) == 0)
            return true;
    return false;
}

const usp_loader usp_wine_loader = {
    .may_start_image = may_start_image,
    .identify_image = identify_image,
    .image_size = image_size,
    .is_program = is_program,
    .is_named_after = is_named_after,
    .is_service = is_service,
};
