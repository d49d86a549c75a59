#include "runtime/last_words/finder.h"

#include "format/elf/elf.h"

enum {
    HEADERS_SIZE = 2048,
    INNERMOST_WORDS = 16,
    MAX_IMAGES = 4,
    /* Of a larger segment only the two ends are searched: a static C library's data comes last. */
    SEARCHED_END_SIZE = 1 << 20,
    DELETE_CHARACTER = 0x7f,
    ESCAPE_CHARACTER = 0x1b,
};

static void add_range(usp_finder *finder, uint64_t start, uint64_t size, uint64_t first_zeroed) {
    if (size && finder->data_count < USP_FINDER_MAX_RANGES)
        finder->data[finder->data_count++] = (usp_data_range){start, start + size, first_zeroed};
}

static void add_data_of(usp_finder *finder, uint64_t image) {
    uint8_t headers[HEADERS_SIZE];
    usp_elf elf;
    if (!usp_memory_read(finder->process->memory, image, headers, sizeof headers) ||
        usp_elf_init(&elf, (usp_bytes){headers, sizeof headers}, NULL) != USP_OK)
        return;
    uint64_t bias = 0;
    for (size_t i = 0; i < elf.segments.count; i++) {
        usp_elf_segment segment = usp_elf_segment_at(&elf, i);
        if (segment.type != USP_PT_LOAD)
            continue;
        if (segment.file_offset == 0)
            bias = image - segment.address;
        if (!(segment.flags & USP_PF_W))
            continue;
        uint64_t head = usp_min(segment.size, SEARCHED_END_SIZE);
        uint64_t tail = usp_min(segment.size - head, SEARCHED_END_SIZE);
        uint64_t start = bias + segment.address;
        add_range(finder, start, head, start + segment.file_size);
        add_range(finder, start + segment.size - tail, tail, start + segment.file_size);
    }
}

typedef struct image_list {
    uint64_t starts[MAX_IMAGES];
    size_t count;
} image_list;

static void add_image_around(usp_finder *finder, image_list *seen, uint64_t address) {
    if (address < USP_SMALLEST_PAGE || seen->count == MAX_IMAGES)
        return;
    uint64_t image = finder->process->image_start(finder->process->context, address);
    for (size_t i = 0; i < seen->count; i++)
        if (seen->starts[i] == image)
            return;
    if (image) {
        seen->starts[seen->count++] = image;
        add_data_of(finder, image);
    }
}

void usp_finder_list_data(usp_finder *finder) {
    const usp_dying_process *process = finder->process;
    image_list seen = {0};
    add_image_around(finder, &seen, process->registers->values[finder->arch->pc]);
    if (process->os == USP_OS_ANDROID)
        add_image_around(finder, &seen, process->loader);
    /* A system call on x86 goes through the vDSO, so the C library may be only the caller. */
    usp_word_scan stack = usp_scan_words(finder, finder->sp, INNERMOST_WORDS * finder->word);
    while (finder->arch->cpu == USP_CPU_X86 && usp_scan_next(&stack))
        add_image_around(finder, &seen, stack.value);
}

static uint64_t read_or_zero(const usp_memory *memory, uint64_t address, size_t size) {
    uint64_t value = 0;
    if (address >= USP_SMALLEST_PAGE)
        usp_memory_read_uint(memory, address, size, &value);
    return value;
}

static const usp_memory *memory_for_guesses(const usp_finder *finder) {
    const usp_dying_process *process = finder->process;
    return process->saved_memory ? process->saved_memory : process->memory;
}

uint64_t usp_finder_uint(const usp_finder *finder, uint64_t address, size_t size) {
    return read_or_zero(finder->process->memory, address, size);
}

uint64_t usp_finder_word(const usp_finder *finder, uint64_t address) {
    return usp_finder_uint(finder, address, finder->arch->word_size);
}

uint64_t usp_finder_probe(const usp_finder *finder, uint64_t address, size_t size) {
    return read_or_zero(memory_for_guesses(finder), address, size);
}

bool usp_finder_has_text(const usp_finder *finder, uint64_t address, const char *text) {
    for (size_t i = 0; text[i]; i++)
        if (usp_finder_uint(finder, address + i, 1) != (uint8_t)text[i])
            return false;
    return true;
}

static bool is_blank(uint8_t character) {
    return character == ' ' || character == '\n' || character == '\r' || character == '\t';
}

bool usp_finder_add_text(const usp_finder *finder, uint64_t address, uint64_t size) {
    bool has_text = false;
    bool owes_space = false;
    for (uint64_t i = 0; i < usp_min(size, USP_LAST_WORDS_SIZE); i++) {
        uint8_t character = (uint8_t)usp_finder_uint(finder, address + i, 1);
        if (character == 0)
            break;
        if (is_blank(character)) {
            owes_space = has_text;
            continue;
        }
        if (character == ESCAPE_CHARACTER)
            character = '?';
        if (character < ' ' || character == DELETE_CHARACTER)
            return false;
        usp_safe_add(finder->text, owes_space ? " " : "");
        usp_safe_add_bytes(finder->text, (usp_bytes){&character, 1});
        has_text = true;
        owes_space = false;
    }
    return has_text;
}

void usp_finder_add_message(const usp_finder *finder, uint64_t address, uint64_t size) {
    size_t size_before = finder->text->size;
    usp_safe_add(finder->text, ": ");
    if (!usp_finder_add_text(finder, address, size))
        usp_safe_cut(finder->text, size_before);
}

usp_word_scan usp_scan_words(const usp_finder *finder, uint64_t start, uint64_t size) {
    start &= ~(finder->word - 1);
    uint64_t room = UINT64_MAX - USP_FINDER_CHUNK_SIZE;
    return (usp_word_scan){.finder = finder,
                           .next = start,
                           .end = start < room ? start + usp_min(size, room - start) : 0};
}

/* A chunk is aligned, so only a dump's first or last one can be readable in part. */
static bool read_chunk(usp_word_scan *scan) {
    const usp_memory *memory = memory_for_guesses(scan->finder);
    size_t word = scan->finder->arch->word_size;
    uint64_t start = scan->next & ~(uint64_t)(USP_FINDER_CHUNK_SIZE - 1);
    scan->chunk_end = start + USP_FINDER_CHUNK_SIZE;
    if (usp_memory_read(memory, start, scan->chunk, sizeof scan->chunk))
        return true;
    if (!usp_memory_holds(memory, start) && !usp_memory_holds(memory, scan->chunk_end - 1))
        return false;
    memset(scan->chunk, 0, sizeof scan->chunk);
    for (size_t offset = 0; offset < sizeof scan->chunk; offset += word)
        usp_memory_read(memory, start + offset, scan->chunk + offset, word);
    return true;
}

bool usp_scan_next(usp_word_scan *scan) {
    while (scan->next < scan->end && scan->next >= scan->chunk_end && !read_chunk(scan))
        scan->next = scan->chunk_end;
    if (scan->next >= scan->end)
        return false;
    const uint8_t *bytes = scan->chunk + scan->next % USP_FINDER_CHUNK_SIZE;
    scan->address = scan->next;
    scan->value = scan->finder->word == 8 ? usp_load_le64(bytes) : usp_load_le32(bytes);
    scan->next += scan->finder->word;
    return true;
}
