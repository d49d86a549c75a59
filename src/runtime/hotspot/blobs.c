#include "runtime/hotspot/blobs.h"

#include "base/sorted.h"
#include "base/text.h"

enum {
    FREE_SEGMENT = 0xff,
    MAX_SEGMENT_BITS = 16,
    MAX_HOPS = 4096,
    MAX_POINTS = 1 << 17,
    MAX_FRAME_WORDS = 1 << 17,
    NAME_SIZE = 96,
};

void usp_jvm_blobs_init(usp_jvm_blobs *blobs, const usp_allocator *allocator) {
    *blobs = (usp_jvm_blobs){.by_start.allocator = allocator, .arena.allocator = allocator};
}

void usp_jvm_forget_blobs(usp_jvm_blobs *blobs) {
    usp_vector_deinit(blobs->arena.allocator, &blobs->by_age);
    usp_map_deinit(&blobs->by_start);
    usp_arena_deinit(&blobs->arena);
    blobs->size = 0;
}

bool usp_jvm_read_code_heaps(usp_jvm_blobs *blobs, const usp_jvm *jvm) {
    usp_reader r = usp_jvm_reader(jvm);
    uint64_t array = usp_jvm_static(jvm, &r, USP_JVM_CODE_HEAPS);
    uint64_t items = usp_jvm_field(jvm, &r, array, USP_JVM_ARRAY_ITEMS);
    size_t count = (size_t)usp_min(usp_jvm_field(jvm, &r, array, USP_JVM_ARRAY_LENGTH),
                                   USP_JVM_MAX_CODE_HEAPS);
    for (size_t i = 0; i < count; i++) {
        uint64_t heap = usp_read_word(&r, items, i * USP_JVM_WORD);
        uint64_t memory = heap + jvm->facts[USP_JVM_HEAP_MEMORY];
        uint64_t map = heap + jvm->facts[USP_JVM_HEAP_SEGMENT_MAP];
        uint64_t bits = usp_jvm_field(jvm, &r, heap, USP_JVM_HEAP_SEGMENT_BITS);
        r.has_failed |= bits > MAX_SEGMENT_BITS;
        blobs->heaps[i] = (usp_jvm_code_heap){
            .start = usp_jvm_field(jvm, &r, memory, USP_JVM_SPACE_START),
            .end = usp_jvm_field(jvm, &r, memory, USP_JVM_SPACE_END),
            .segment_map = usp_jvm_field(jvm, &r, map, USP_JVM_SPACE_START),
            .segment_bits = (unsigned)bits,
        };
    }
    blobs->heap_count = r.has_failed ? 0 : count;
    return blobs->heap_count > 0;
}

const usp_jvm_code_heap *usp_jvm_code_heap_at(const usp_jvm_blobs *blobs, uint64_t address) {
    for (size_t i = 0; i < blobs->heap_count; i++)
        if (address >= blobs->heaps[i].start && address < blobs->heaps[i].end)
            return &blobs->heaps[i];
    return NULL;
}

/* The map has a byte for each segment, which says how many segments to go back towards the start of
 * its block. Returns 0 for a segment that is in no block. */
static uint64_t find_start(const usp_jvm *jvm, usp_reader *r, const usp_jvm_code_heap *heap,
                           uint64_t address) {
    uint64_t segment = (address - heap->start) >> heap->segment_bits;
    for (size_t hops = 0; hops < MAX_HOPS; hops++) {
        uint8_t distance = usp_read_u8(r, heap->segment_map, segment);
        if (distance == FREE_SEGMENT || distance > segment)
            return 0;
        if (distance == 0)
            return heap->start + (segment << heap->segment_bits) +
                   jvm->facts[USP_JVM_SIZE_OF_BLOCK];
        segment -= distance;
    }
    return 0;
}

static usp_jvm_blob_kind kind_named(const char *name) {
    static const struct {
        const char *name;
        usp_jvm_blob_kind kind;
    } kinds[] = {
        {"nmethod", USP_JVM_BLOB_OF_METHOD},
        {"native nmethod", USP_JVM_BLOB_OF_NATIVE_METHOD},
        {"Interpreter", USP_JVM_BLOB_OF_INTERPRETER},
        {"I2C/C2I adapters", USP_JVM_BLOB_OF_ADAPTERS},
    };
    for (size_t i = 0; i < USP_COUNT_OF(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    return strstr(name, "continuation") ? USP_JVM_BLOB_OF_CONTINUATIONS : USP_JVM_BLOB_OF_STUBS;
}

/* Tells a blob from a later blob at the same address. Each compiled method has an id of its own. */
static uint64_t read_fingerprint(const usp_jvm *jvm, usp_reader *r, const usp_jvm_blob *blob) {
    uint64_t size = usp_jvm_field(jvm, r, blob->start, USP_JVM_BLOB_SIZE);
    uint64_t name = usp_jvm_field(jvm, r, blob->start, USP_JVM_BLOB_NAME);
    uint64_t id =
        usp_jvm_blob_is_method(blob) ? usp_jvm_field(jvm, r, blob->start, USP_JVM_NMETHOD_ID) : 0;
    return usp_hash_u64(name) ^ (id << 32 | size);
}

/* Reads a place in a blob's code, which is stored as an address up to JDK 22, and as an offset from
 * the blob's start after that. */
static uint64_t read_place(const usp_jvm *jvm, usp_reader *r, uint64_t blob, usp_jvm_fact address,
                           usp_jvm_fact offset) {
    return usp_jvm_has(jvm, address) ? usp_jvm_field(jvm, r, blob, address)
                                     : blob + usp_jvm_field(jvm, r, blob, offset);
}

/* The table of the methods that scopes refer to has moved twice: to the blob's data in JDK 23, and
 * out of the blob in JDK 25. */
static uint64_t find_metadata(const usp_jvm *jvm, usp_reader *r, const usp_jvm_blob *blob) {
    if (usp_jvm_has(jvm, USP_JVM_BLOB_MUTABLE_DATA))
        return usp_jvm_field(jvm, r, blob->start, USP_JVM_BLOB_MUTABLE_DATA) +
               usp_jvm_field(jvm, r, blob->start, USP_JVM_BLOB_RELOCATIONS_SIZE);
    uint64_t base = usp_jvm_has(jvm, USP_JVM_NMETHOD_IMMUTABLE_DATA) ? blob->code_end : blob->start;
    return base + usp_jvm_field(jvm, r, blob->start, USP_JVM_NMETHOD_METADATA_OFFSET);
}

/* Sets `scopes` and `point_count`, and returns where the points are. From JDK 23 on, both tables
 * are outside the blob. */
static uint64_t find_debug_data(const usp_jvm *jvm, usp_reader *r, usp_jvm_blob *blob) {
    uint64_t base = blob->start;
    uint64_t first = usp_jvm_field(jvm, r, blob->start, USP_JVM_NMETHOD_POINTS_OFFSET);
    uint64_t end = usp_jvm_field(jvm, r, blob->start, USP_JVM_NMETHOD_POINTS_END);
    blob->scopes = usp_jvm_field(jvm, r, blob->start, USP_JVM_NMETHOD_SCOPES);
    if (usp_jvm_has(jvm, USP_JVM_NMETHOD_IMMUTABLE_DATA)) {
        uint64_t scopes = usp_jvm_field(jvm, r, blob->start, USP_JVM_NMETHOD_SCOPES_OFFSET);
        base = usp_jvm_field(jvm, r, blob->start, USP_JVM_NMETHOD_IMMUTABLE_DATA);
        blob->scopes = base + scopes;
        end = scopes > first ? scopes
                             : usp_jvm_field(jvm, r, blob->start, USP_JVM_NMETHOD_IMMUTABLE_SIZE);
    }
    uint64_t count = (end - first) / jvm->facts[USP_JVM_SIZE_OF_POINT];
    r->has_failed |= count > MAX_POINTS;
    blob->point_count = r->has_failed ? 0 : (size_t)count;
    return base + first;
}

static void read_method_header(const usp_jvm *jvm, usp_reader *r, usp_jvm_blob *blob) {
    uint64_t start = blob->start;
    blob->method = usp_jvm_field(jvm, r, start, USP_JVM_NMETHOD_METHOD);
    blob->stubs = blob->code_end;
    if (blob->kind == USP_JVM_BLOB_OF_NATIVE_METHOD)
        return;
    blob->stubs = start + usp_jvm_field(jvm, r, start, USP_JVM_NMETHOD_STUBS_OFFSET);
    blob->body = blob->code + usp_jvm_field(jvm, r, start, USP_JVM_BLOB_FRAME_COMPLETE);
    blob->body = blob->body < blob->stubs ? blob->body : blob->code;
    blob->metadata = find_metadata(jvm, r, blob);
    blob->original_pc_offset = (uint32_t)usp_jvm_field(jvm, r, start, USP_JVM_NMETHOD_ORIGINAL_PC);
    blob->deopt_handlers[0] =
        read_place(jvm, r, start, USP_JVM_NMETHOD_DEOPT, USP_JVM_NMETHOD_DEOPT_OFFSET);
    blob->deopt_handlers[1] = read_place(jvm, r, start, USP_JVM_NMETHOD_HANDLE_DEOPT,
                                         USP_JVM_NMETHOD_HANDLE_DEOPT_OFFSET);
}

/* Leaves out the points that have no scope, such as the marks at both ends of the table. */
static void read_points(const usp_jvm *jvm, usp_reader *r, uint64_t table, usp_jvm_blob *blob) {
    size_t kept = 0;
    for (size_t i = 0; i < blob->point_count && !r->has_failed; i++) {
        uint64_t entry = table + i * jvm->facts[USP_JVM_SIZE_OF_POINT];
        usp_jvm_point point = {blob->code + usp_jvm_field(jvm, r, entry, USP_JVM_POINT_PC),
                               (uint32_t)usp_jvm_field(jvm, r, entry, USP_JVM_POINT_SCOPE)};
        if (point.scope && point.pc <= blob->code_end &&
            (kept == 0 || point.pc > blob->points[kept - 1].pc))
            blob->points[kept++] = point;
    }
    blob->point_count = kept;
}

static const usp_jvm_blob *keep_blob(usp_jvm_blobs *blobs, const usp_jvm *jvm, usp_reader *r,
                                     const usp_jvm_blob *header, uint64_t points) {
    size_t size = sizeof *header + header->point_count * sizeof(usp_jvm_point);
    usp_jvm_blob *blob = usp_arena_alloc(&blobs->arena, 1, size);
    blobs->size += size;
    if (blob) {
        *blob = *header;
        read_points(jvm, r, points, blob);
    }
    if (r->has_failed || jvm->stack->is_out_of_memory)
        return NULL;
    usp_map_value *slot = blob && usp_vector_push(blobs->arena.allocator, &blobs->by_age, blob)
                              ? usp_map_insert(&blobs->by_start, blob->start)
                              : NULL;
    jvm->stack->is_out_of_memory |= !slot;
    return slot ? slot->pointer = blob : NULL;
}

static const usp_jvm_blob *read_blob(usp_jvm_blobs *blobs, const usp_jvm *jvm, uint64_t start,
                                     uint64_t address) {
    usp_reader r = usp_jvm_reader(jvm);
    char name[NAME_SIZE];
    usp_jvm_read_string(&r, usp_jvm_field(jvm, &r, start, USP_JVM_BLOB_NAME), name, sizeof name);
    uint64_t frame_words = usp_jvm_field(jvm, &r, start, USP_JVM_BLOB_FRAME_WORDS);
    usp_jvm_blob blob = {
        .start = start,
        .epoch = jvm->epoch,
        .code = read_place(jvm, &r, start, USP_JVM_BLOB_CODE, USP_JVM_BLOB_CODE_OFFSET),
        .code_end = start + usp_jvm_field(jvm, &r, start, USP_JVM_BLOB_DATA_OFFSET),
        .kind = kind_named(name),
        .frame_size = frame_words <= MAX_FRAME_WORDS ? (uint32_t)frame_words * USP_JVM_WORD : 0,
    };
    blob.fingerprint = read_fingerprint(jvm, &r, &blob);
    if (usp_jvm_blob_is_method(&blob))
        read_method_header(jvm, &r, &blob);
    uint64_t points = blob.kind == USP_JVM_BLOB_OF_METHOD ? find_debug_data(jvm, &r, &blob) : 0;
    if (r.has_failed || !name[0] || !usp_jvm_blob_holds(&blob, address))
        return NULL;
    blob.name = usp_language_stack_add_text(jvm->stack, usp_bytes_of_string(name));
    return keep_blob(blobs, jvm, &r, &blob, points);
}

/* Searches the blobs that have been read, for the last samples of a process that has ended. */
static const usp_jvm_blob *recall_blob(const usp_jvm_blobs *blobs, uint64_t address) {
    for (size_t i = blobs->by_age.count; i-- > 0;)
        if (usp_jvm_blob_holds(blobs->by_age.items[i], address))
            return blobs->by_age.items[i];
    return NULL;
}

const usp_jvm_blob *usp_jvm_find_blob(usp_jvm_blobs *blobs, const usp_jvm *jvm, uint64_t address) {
    const usp_jvm_code_heap *heap = usp_jvm_code_heap_at(blobs, address);
    if (!heap)
        return NULL;
    usp_reader r = usp_jvm_reader(jvm);
    uint64_t start = find_start(jvm, &r, heap, address);
    const usp_map_value *slot = usp_map_find(&blobs->by_start, start);
    usp_jvm_blob *known = slot ? slot->pointer : NULL;
    bool is_unchanged = known && known->fingerprint == read_fingerprint(jvm, &r, known);
    if (r.has_failed)
        return recall_blob(blobs, address);
    if (!is_unchanged) {
        if (known)
            known->epoch = 0;
        return start ? read_blob(blobs, jvm, start, address) : NULL;
    }
    known->epoch = jvm->epoch;
    return usp_jvm_blob_holds(known, address) ? known : NULL;
}

const usp_jvm_point *usp_jvm_point_at(const usp_jvm_blob *blob, uint64_t pc) {
    size_t count =
        usp_sorted_count_up_to(blob->points, blob->point_count, sizeof *blob->points, pc);
    return count > 0 && blob->points[count - 1].pc == pc ? &blob->points[count - 1] : NULL;
}
