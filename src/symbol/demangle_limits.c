/* Runs the demangling library within limits. LLVM's has none, and aborts when memory runs out, so
 * the build renames its calls to allocate and to abort (cmake/demangler.cmake) to the functions
 * here. They serve it from an arena, which makes it safe to jump out of the library at any point.
 */
#include "symbol/demangle_schemes.h"

#include <setjmp.h>
#include <stdlib.h>

#if USP_HAVE_LLVM_DEMANGLE || USP_HAVE_CXA_DEMANGLE
/* Demangled names are kept, so many short names that expand hugely must not fill the memory. The
 * names in LLVM's own libraries grow less than 20 times. */
static bool is_worth_keeping(const usp_mangled_name *name, size_t size) {
    enum { MAX_GROWTH = 256 };
    return size > 0 && size <= usp_min(name->size * MAX_GROWTH, USP_MAX_DEMANGLED_SIZE);
}
#endif

#if USP_HAVE_LLVM_DEMANGLE

enum {
    MAX_STACK_USE = 64 << 10,
    MAX_MEMORY = 4 * USP_MAX_DEMANGLED_SIZE,
    LOCAL_MEMORY = 8 << 10, /* enough for most names */
    ALIGNMENT = 16,
};

typedef struct attempt {
    jmp_buf escape;
    uintptr_t stack_limit;
    size_t allocated;
    usp_arena overflow;
    _Alignas(ALIGNMENT) uint8_t memory[LOCAL_MEMORY];
} attempt;

static _Thread_local attempt *current;

void usp_demangler_give_up(void) {
    longjmp(current->escape, 1);
}

uintptr_t usp_demangler_stack_limit(void) {
    return current->stack_limit;
}

/* The size is kept before the block, for realloc. */
static void *allocate(size_t size) {
    attempt *a = current;
    bool is_too_deep = (uintptr_t)__builtin_frame_address(0) < a->stack_limit;
    if (is_too_deep || size > MAX_MEMORY || a->allocated > MAX_MEMORY)
        usp_demangler_give_up();
    size_t total = (size + 2 * (size_t)ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    uint8_t *start = a->allocated + total <= LOCAL_MEMORY ? a->memory + a->allocated
                                                          : usp_arena_alloc(&a->overflow, total, 1);
    if (!start)
        usp_demangler_give_up();
    a->allocated += total;
    uint8_t *block = start + ALIGNMENT - (uintptr_t)start % ALIGNMENT;
    memcpy(block - sizeof size, &size, sizeof size);
    return block;
}

static void *reallocate(uint8_t *block, size_t size) {
    void *larger = allocate(size);
    size_t old_size = 0;
    if (block) {
        memcpy(&old_size, block - sizeof old_size, sizeof old_size);
        memcpy(larger, block, usp_min(old_size, size));
    }
    return larger;
}

static void release(void *block) {
    (void)block;
}

static void give_up(void) {
    usp_demangler_give_up();
}

#define SAME_AS(function) __attribute__((alias(#function)))
void *usp_demangler_malloc(size_t size) SAME_AS(allocate);
void *usp_demangler_new(size_t size) SAME_AS(allocate);
void *usp_demangler_new_array(size_t size) SAME_AS(allocate);
void *usp_demangler_realloc(uint8_t *block, size_t size) SAME_AS(reallocate);
void usp_demangler_free(void *block) SAME_AS(release);
void usp_demangler_delete(void *block) SAME_AS(release);
void usp_demangler_delete_sized(void *block) SAME_AS(release);
void usp_demangler_delete_array(void *block) SAME_AS(release);
void usp_demangler_abort(void) SAME_AS(give_up);
void usp_demangler_terminate(void) SAME_AS(give_up);
void usp_demangler_out_of_range(void) SAME_AS(give_up);

static __attribute__((noinline)) const char *run(const usp_mangled_name *name) {
    current->stack_limit = (uintptr_t)__builtin_frame_address(0) - MAX_STACK_USE;
    if (setjmp(current->escape))
        return NULL;
    return usp_llvm_demangle(name);
}

const char *usp_demangle_by_library(const usp_mangled_name *name, usp_arena *arena) {
    attempt a;
    a.allocated = 0;
    a.overflow = (usp_arena){.allocator = arena->allocator};
    current = &a;
    const char *text = run(name);
    current = NULL;
    size_t size = text ? strlen(text) : 0;
    text = is_worth_keeping(name, size) ? usp_arena_copy(arena, text, size) : NULL;
    usp_arena_deinit(&a.overflow);
    return text;
}

#elif USP_HAVE_CXA_DEMANGLE

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's name */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

/* The parameters are the last brackets that hold anything but a lambda's. */
static size_t size_before_parameters(const char *text) {
    const char *end = strrchr(text, ')');
    if (!end || strpbrk(end, ":>}"))
        return strlen(text);
    size_t depth = 0;
    for (const char *at = end; at > text; at--) {
        depth += (size_t)(*at == ')') - (size_t)(*at == '(');
        if (depth == 0)
            return (size_t)(at - text);
    }
    return strlen(text);
}

const char *usp_demangle_by_library(const usp_mangled_name *name, usp_arena *arena) {
    if (name->scheme != USP_MANGLING_ITANIUM)
        return NULL;
    const char *mangled = usp_arena_copy(arena, name->text, name->size);
    int status = 0;
    char *text = mangled ? __cxa_demangle(strstr(mangled, "_Z"), NULL, NULL, &status) : NULL;
    if (!text)
        return NULL;
    size_t size = name->with_parameters ? strlen(text) : size_before_parameters(text);
    const char *copy = is_worth_keeping(name, size) ? usp_arena_copy(arena, text, size) : NULL;
    free(text);
    return copy;
}

#else

const char *usp_demangle_by_library(const usp_mangled_name *name, usp_arena *arena) {
    (void)name, (void)arena;
    return NULL;
}

#endif
