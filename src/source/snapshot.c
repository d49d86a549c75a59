#include "source/snapshot.h"

#include "base/sorted.h"
#include "base/text.h"
#include "module/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_WARNINGS = 16,
    MAX_ANNOTATIONS = 256,
    MAX_THREADS = 1 << 18,
    MAX_MODULES = 16384,
    MAX_VDSO_SIZE = 1 << 20,
    MAX_TEXT_SIZE = 1024,
    CPSR_THUMB = 1 << 5,
};

static void note_success(usp_snapshot *snapshot, bool has_succeeded) {
    snapshot->is_out_of_memory |= !has_succeeded;
}

usp_snapshot *usp_snapshot_create(usp_context *context, const char *name) {
    usp_snapshot *snapshot = usp_alloc(context->allocator, 1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    snapshot->context = context;
    snapshot->allocator = snapshot->arena.allocator = context->allocator;
    snapshot->crashed_thread = USP_NO_THREAD;
    snapshot->name = usp_snapshot_copy_text(snapshot, usp_bytes_of_string(name));
    return snapshot;
}

void usp_snapshot_destroy(usp_snapshot *snapshot) {
    if (!snapshot)
        return;
    const usp_allocator *allocator = snapshot->allocator;
    for (size_t i = 0; i < snapshot->modules.count; i++)
        usp_module_release(snapshot->modules.items[i].module);
    for (size_t i = 0; i < snapshot->unloaded_modules.count; i++)
        usp_module_release(snapshot->unloaded_modules.items[i].module);
    usp_address_space_destroy(snapshot->space);
    usp_jit_release(snapshot->jit);
    usp_languages_release(snapshot->languages);
    usp_vector_deinit(allocator, &snapshot->threads);
    usp_vector_deinit(allocator, &snapshot->modules);
    usp_vector_deinit(allocator, &snapshot->unloaded_modules);
    usp_vector_deinit(allocator, &snapshot->regions);
    usp_vector_deinit(allocator, &snapshot->warnings);
    usp_vector_deinit(allocator, &snapshot->facts.annotations);
    usp_mapped_file_release(snapshot->file);
    usp_arena_deinit(&snapshot->arena);
    usp_free(allocator, snapshot);
}

usp_status usp_snapshot_set_os(usp_snapshot *snapshot, usp_os os, usp_error *err) {
    static const char *const names[] = {
        [USP_OS_LINUX] = "Linux",
        [USP_OS_ANDROID] = "Android",
        [USP_OS_MACOS] = "Mac OS X",
        [USP_OS_WINDOWS] = "Windows NT",
    };
    snapshot->system.os = os;
    snapshot->system.os_name = names[os];
    return usp_address_space_create(snapshot->context, os, &snapshot->space, err);
}

usp_status usp_snapshot_set_target(usp_snapshot *snapshot, usp_os os, usp_cpu cpu, usp_error *err) {
    if (!usp_arch_of(cpu))
        return usp_fail(err, USP_E_UNSUPPORTED, "its CPU is none of x86, x86_64, arm and aarch64");
    snapshot->system.cpu = cpu;
    return usp_snapshot_set_os(snapshot, os, err);
}

void *usp_snapshot_alloc(usp_snapshot *snapshot, size_t size) {
    void *block = usp_arena_alloc(&snapshot->arena, size, 1);
    note_success(snapshot, block);
    return block;
}

const char *usp_snapshot_copy_text(usp_snapshot *snapshot, usp_bytes text) {
    const char *copy = text.size ? usp_arena_copy(&snapshot->arena, text.data, text.size) : "";
    note_success(snapshot, copy);
    return copy ? copy : "";
}

const char *usp_snapshot_format(usp_snapshot *snapshot, const char *format, ...) {
    char text[MAX_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return usp_snapshot_copy_text(snapshot, usp_bytes_of_string(text));
}

void usp_snapshot_warn(usp_snapshot *snapshot, const char *format, ...) {
    if (snapshot->warnings.count > MAX_WARNINGS)
        return;
    char text[MAX_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < snapshot->warnings.count; i++)
        if (strcmp(snapshot->warnings.items[i], text) == 0)
            return;
    const char *kept = snapshot->warnings.count < MAX_WARNINGS
                           ? usp_snapshot_copy_text(snapshot, usp_bytes_of_string(text))
                           : "further warnings are left out";
    note_success(snapshot, usp_vector_push(snapshot->allocator, &snapshot->warnings, kept));
}

void usp_snapshot_warn_of(usp_snapshot *snapshot, const usp_error *err) {
    char text[MAX_TEXT_SIZE];
    usp_snapshot_warn(snapshot, "%s", usp_error_format(err, text, sizeof text));
}

void usp_snapshot_check_size(usp_snapshot *snapshot, const char *kind, uint64_t size,
                             uint64_t needed_size, const char *likely_reason) {
    if (size >= needed_size)
        return;
    char missing[USP_GROUPED_NUMBER_SIZE];
    char whole[USP_GROUPED_NUMBER_SIZE];
    snapshot->facts.missing_size = needed_size - size;
    snapshot->facts.truncation =
        usp_snapshot_format(snapshot, "the %s is cut short: %s of %s are missing; %s", kind,
                            usp_format_amount(needed_size - size, "bytes", missing),
                            usp_format_amount(needed_size, "bytes", whole), likely_reason);
    usp_snapshot_warn(snapshot, "%s", snapshot->facts.truncation);
}

void usp_snapshot_annotate(usp_snapshot *snapshot, usp_bytes key, usp_bytes value) {
    if (snapshot->facts.annotations.count == MAX_ANNOTATIONS) {
        usp_snapshot_warn(snapshot, "only the first %d annotations are read", MAX_ANNOTATIONS);
        return;
    }
    usp_annotation added = {usp_snapshot_copy_text(snapshot, key),
                            usp_snapshot_copy_text(snapshot, value)};
    note_success(snapshot,
                 usp_vector_push(snapshot->allocator, &snapshot->facts.annotations, added));
}

const char *usp_snapshot_annotation(const usp_snapshot *snapshot, const char *key) {
    for (size_t i = 0; i < snapshot->facts.annotations.count; i++)
        if (strcmp(snapshot->facts.annotations.items[i].key, key) == 0)
            return snapshot->facts.annotations.items[i].value;
    return NULL;
}

void usp_snapshot_add_thread(usp_snapshot *snapshot, const usp_saved_thread *thread) {
    size_t index = snapshot->threads.count;
    if (index >= MAX_THREADS && index != snapshot->crashed_thread)
        usp_snapshot_warn(snapshot, "only the first %d threads are read", MAX_THREADS);
    else
        note_success(snapshot, usp_vector_push(snapshot->allocator, &snapshot->threads, *thread));
}

void usp_saved_thread_set_flags(usp_saved_thread *thread, uint32_t flags) {
    const usp_arch *arch = usp_arch_of(thread->registers.cpu);
    uint64_t *pc = &thread->registers.values[arch->pc];
    thread->has_flags = true;
    thread->flags = flags;
    thread->is_pc_odd = *pc & arch->thumb_bit;
    if (flags & CPSR_THUMB)
        *pc |= arch->thumb_bit;
}

usp_module *usp_snapshot_declare(usp_snapshot *snapshot, const usp_module_spec *spec) {
    usp_module *module = NULL;
    note_success(snapshot, usp_module_declare(snapshot->context, spec, &module, NULL) == USP_OK);
    return module;
}

usp_module *usp_snapshot_open_vdso(usp_snapshot *snapshot, const char *name, usp_bytes image) {
    usp_module *module = NULL;
    size_t size = (size_t)usp_min(image.size, MAX_VDSO_SIZE);
    usp_status status =
        usp_module_open_memory(snapshot->context, name, image.data, size, &module, NULL);
    note_success(snapshot, status != USP_E_MEMORY);
    return module;
}

uint64_t usp_image_size(const usp_binary *binary) {
    uint64_t end = binary->link_base;
    for (size_t i = 0; i < binary->segments.count; i++)
        end = usp_max(end, binary->segments.items[i].address + binary->segments.items[i].size);
    return end - binary->link_base;
}

static bool list_in(usp_snapshot *snapshot, usp_loaded_modules *list, usp_loaded_module loaded) {
    bool is_full = list->count == MAX_MODULES;
    if (loaded.module && !is_full && usp_vector_push(snapshot->allocator, list, loaded))
        return true;
    if (loaded.module && is_full)
        usp_snapshot_warn(snapshot, "only the first %d modules are read", MAX_MODULES);
    else
        snapshot->is_out_of_memory = true;
    usp_module_release(loaded.module);
    return false;
}

void usp_snapshot_list_module(usp_snapshot *snapshot, usp_loaded_module loaded) {
    list_in(snapshot, &snapshot->modules, loaded);
}

void usp_snapshot_list_unloaded(usp_snapshot *snapshot, usp_loaded_module loaded) {
    list_in(snapshot, &snapshot->unloaded_modules, loaded);
}

/* An impossible range is passed over. */
static void map_image(usp_snapshot *snapshot, usp_loaded_module loaded) {
    if (loaded.is_unmapped)
        return;
    usp_status status = usp_address_space_add_image(snapshot->space, loaded.module, loaded.address,
                                                    loaded.size, NULL);
    note_success(snapshot, status != USP_E_MEMORY);
}

void usp_snapshot_add_image(usp_snapshot *snapshot, usp_loaded_module loaded) {
    if (list_in(snapshot, &snapshot->modules, loaded))
        map_image(snapshot, loaded);
}

void usp_snapshot_map_listed(usp_snapshot *snapshot) {
    struct {
        uint64_t size;
        size_t index;
    } *by_size = usp_alloc(snapshot->allocator, snapshot->modules.count, sizeof *by_size);
    size_t count = by_size ? snapshot->modules.count : 0;
    for (size_t i = 0; i < count; i++) {
        by_size[i].size = snapshot->modules.items[i].size;
        by_size[i].index = i;
    }
    note_success(snapshot,
                 by_size && usp_sort_by_key(snapshot->allocator, by_size, count, sizeof *by_size));
    while (count-- > 0)
        map_image(snapshot, snapshot->modules.items[by_size[count].index]);
    usp_free(snapshot->allocator, by_size);
}

void usp_snapshot_map_again(usp_snapshot *snapshot, const usp_process_mapping *mapping) {
    char path[USP_PATH_SIZE];
    usp_mapping_path(mapping->path, path);
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        usp_module *module = snapshot->modules.items[i].module;
        if (strcmp(usp_module_path(module), path) != 0)
            continue;
        usp_status status = usp_address_space_add_mapping(
            snapshot->space, module, mapping->start, mapping->size, mapping->file_offset, NULL);
        note_success(snapshot, status != USP_E_MEMORY);
        return;
    }
}

const usp_loaded_module *usp_snapshot_module_around(const usp_snapshot *snapshot,
                                                    uint64_t address) {
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        const usp_loaded_module *loaded = &snapshot->modules.items[i];
        if (address - loaded->address < loaded->size)
            return loaded;
    }
    return NULL;
}

void usp_snapshot_set_executable(usp_snapshot *snapshot, uint64_t address) {
    const usp_loaded_module *found = usp_snapshot_module_around(snapshot, address);
    if (!found)
        return;
    usp_loaded_module *modules = snapshot->modules.items;
    usp_loaded_module executable = *found;
    memmove(modules + 1, modules, (size_t)(found - modules) * sizeof *modules);
    modules[0] = executable;
}

void usp_snapshot_mark_code(usp_snapshot *snapshot, uint64_t address, uint64_t size) {
    map_image(snapshot, (usp_loaded_module){.address = address, .size = size});
}

static bool holds_crashed_pc(const usp_snapshot *snapshot, uint64_t address, uint64_t size) {
    if (snapshot->crashed_thread >= snapshot->threads.count)
        return false;
    const usp_saved_thread *thread = &snapshot->threads.items[snapshot->crashed_thread];
    return !thread->absence && usp_saved_thread_pc(thread) - address < size;
}

void usp_snapshot_mark_data(usp_snapshot *snapshot, uint64_t address, uint64_t size) {
    /* In any other order, cutting up the address space would take quadratic time. */
    if (address < snapshot->end_of_marked_data || size > UINT64_MAX - address ||
        holds_crashed_pc(snapshot, address, size))
        return;
    snapshot->end_of_marked_data = address + size;
    usp_status status = usp_address_space_remove(snapshot->space, address, size, NULL);
    note_success(snapshot, status != USP_E_MEMORY);
}

void usp_snapshot_read_jit(usp_snapshot *snapshot) {
    snapshot->is_out_of_memory |= !usp_jit_read(snapshot->jit);
    usp_error problem;
    for (size_t position = 0; usp_jit_next_problem(snapshot->jit, &position, &problem);)
        usp_snapshot_warn_of(snapshot, &problem);
}

void usp_snapshot_add_region(usp_snapshot *snapshot, uint64_t address, usp_bytes bytes) {
    usp_saved_region region = {address, usp_bytes_clip(bytes, 0, UINT64_MAX - address)};
    if (region.bytes.size)
        note_success(snapshot, usp_vector_push(snapshot->allocator, &snapshot->regions, region));
}

void usp_snapshot_index_regions(usp_snapshot *snapshot) {
    note_success(snapshot, usp_vector_sort(snapshot->allocator, &snapshot->regions));
    size_t count = 0;
    uint64_t end = 0;
    for (size_t i = 0; i < snapshot->regions.count; i++) {
        usp_saved_region region = snapshot->regions.items[i];
        if (region.address < end)
            region = (usp_saved_region){
                end, usp_bytes_clip(region.bytes, end - region.address, SIZE_MAX)};
        if (region.bytes.size) {
            snapshot->regions.items[count++] = region;
            end = region.address + region.bytes.size;
        }
    }
    snapshot->regions.count = count;
}

/* The only region that can hold the address: the last that starts at or below it. */
static usp_saved_region region_near(const usp_snapshot *snapshot, uint64_t address) {
    size_t count = usp_vector_count_up_to(&snapshot->regions, address);
    return count ? snapshot->regions.items[count - 1] : (usp_saved_region){0};
}

usp_bytes usp_snapshot_bytes_at(const usp_snapshot *snapshot, uint64_t address) {
    usp_saved_region region = region_near(snapshot, address);
    return usp_bytes_clip(region.bytes, address - region.address, UINT64_MAX);
}

static usp_module *find_listed_module(const usp_snapshot *snapshot, uint64_t address,
                                      uint64_t *offset) {
    const usp_loaded_module *loaded = usp_snapshot_module_around(snapshot, address);
    if (!loaded)
        return NULL;
    *offset = address - loaded->address;
    return loaded->module;
}

/* The bytes that a module's file has at an address. Only code is given, and constants if they are
 * wanted: the process may have changed the rest. */
static usp_bytes file_bytes_at(const usp_snapshot *snapshot, uint64_t address,
                               bool with_constants) {
    uint64_t offset = 0;
    usp_module *module = with_constants ? find_listed_module(snapshot, address, &offset)
                                        : usp_address_space_find(snapshot->space, address, &offset);
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    const usp_segment *segment =
        binary ? usp_binary_segment_at(binary, binary->link_base + offset) : NULL;
    if (!segment || !(segment->is_executable || (with_constants && segment->is_constant)))
        return (usp_bytes){0};
    return usp_binary_bytes_at(binary, binary->link_base + offset);
}

static bool read_saved(const usp_snapshot *snapshot, uint64_t address, void *buffer, size_t size,
                       bool with_constants) {
    for (size_t done = 0; done < size;) {
        usp_bytes part = usp_snapshot_bytes_at(snapshot, address + done);
        if (part.size == 0)
            part = file_bytes_at(snapshot, address + done, with_constants);
        if (part.size == 0)
            return false;
        part = usp_bytes_clip(part, 0, size - done);
        memcpy((uint8_t *)buffer + done, part.data, part.size);
        done += part.size;
    }
    return true;
}

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size) {
    return read_saved(context, address, buffer, size, false);
}

static bool read_with_constants(void *context, uint64_t address, void *buffer, size_t size) {
    return read_saved(context, address, buffer, size, true);
}

usp_memory usp_snapshot_memory(usp_snapshot *snapshot) {
    return (usp_memory){.read = read_memory, .context = snapshot};
}

usp_memory usp_snapshot_memory_with_constants(const usp_snapshot *snapshot) {
    return (usp_memory){.read = read_with_constants, .context = (void *)(uintptr_t)snapshot};
}

static void finish_thread(usp_snapshot *snapshot, usp_saved_thread *thread) {
    thread->memory = usp_snapshot_memory(snapshot);
    thread->view.memory = &thread->memory;
    if (thread->absence)
        return;
    thread->view.registers = &thread->registers;
    if (thread->listed_count)
        return;
    uint64_t sp = usp_saved_thread_sp(thread);
    usp_saved_region stack = region_near(snapshot, sp);
    thread->memory.window_address = stack.address;
    thread->memory.window = stack.bytes.data;
    thread->memory.window_size = stack.bytes.size;

    if (&thread->view == snapshot->crash.thread && !usp_snapshot_bytes_at(snapshot, sp).size)
        usp_snapshot_warn(snapshot,
                          "nothing was saved at the crashed thread's stack pointer, 0x%" PRIx64
                          ": its stack overflowed or was left out",
                          sp);
}

usp_status usp_snapshot_finish(usp_snapshot *snapshot, usp_error *err) {
    usp_snapshot_index_regions(snapshot);
    if (snapshot->crashed_thread < snapshot->threads.count)
        snapshot->crash.thread = &snapshot->threads.items[snapshot->crashed_thread].view;
    for (size_t i = 0; i < snapshot->threads.count; i++)
        finish_thread(snapshot, &snapshot->threads.items[i]);
    return snapshot->is_out_of_memory ? usp_fail_memory(err) : USP_OK;
}

const usp_loaded_module *usp_snapshot_next_unloaded(const usp_snapshot *snapshot, uint64_t address,
                                                    size_t *position) {
    while (*position < usp_min(snapshot->unloaded_modules.count, USP_MAX_SEARCHED_UNLOADED)) {
        const usp_loaded_module *former = &snapshot->unloaded_modules.items[(*position)++];
        if (address - former->address < former->size)
            return former;
    }
    return NULL;
}

usp_os usp_snapshot_os(const usp_snapshot *snapshot) {
    return snapshot->system.os;
}

usp_cpu usp_snapshot_cpu(const usp_snapshot *snapshot) {
    return snapshot->system.cpu;
}

uint64_t usp_snapshot_pid(const usp_snapshot *snapshot) {
    return snapshot->pid;
}

uint64_t usp_snapshot_time(const usp_snapshot *snapshot) {
    return snapshot->facts.time;
}

const char *usp_snapshot_annotation_at(const usp_snapshot *snapshot, size_t index,
                                       const char **value) {
    bool is_there = index < snapshot->facts.annotations.count;
    usp_annotation found =
        is_there ? snapshot->facts.annotations.items[index] : (usp_annotation){0};
    if (value)
        *value = found.value;
    return found.key;
}

usp_module *usp_snapshot_module_at(const usp_snapshot *snapshot, size_t index,
                                   uint64_t *load_address, uint64_t *size) {
    if (index >= snapshot->modules.count)
        return NULL;
    const usp_loaded_module *loaded = &snapshot->modules.items[index];
    if (load_address)
        *load_address = loaded->placing == USP_PLACED_AT_ADDRESS ? loaded->address : 0;
    if (size)
        *size = loaded->size;
    return loaded->module;
}

const usp_address_space *usp_snapshot_address_space(const usp_snapshot *snapshot) {
    return snapshot->space;
}

const usp_snapshot_thread *usp_snapshot_thread_at(const usp_snapshot *snapshot, size_t index) {
    return index < snapshot->threads.count ? &snapshot->threads.items[index].view : NULL;
}

const usp_crash *usp_snapshot_crash(const usp_snapshot *snapshot) {
    return snapshot->has_crashed ? &snapshot->crash : NULL;
}

const char *usp_snapshot_warning(const usp_snapshot *snapshot, size_t index) {
    return index < snapshot->warnings.count ? snapshot->warnings.items[index] : NULL;
}
