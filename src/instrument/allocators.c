#include "instrument/allocators.h"

/* The prefixes of which an allocator's name may have any one. */
static const char *const c_prefixes[] = {"", "dl", "__libc_", "emscripten_builtin_"};
static const char *const python_prefixes[] = {"PyObject_", "PyMem_", "PyMem_Raw"};
static const char *const rust_prefixes[] = {"__rust_", "__rdl_", "__rg_"};

static const usp_allocator_shape c_shapes[] = {
    {"malloc", 1, .size = 1},
    {"calloc", 2, .item_count = 1, .size = 2},
    {"realloc", 2, .old_block = 1, .size = 2},
    {"aligned_alloc", 2, .size = 2},
    {"memalign", 2, .size = 2},
    {"posix_memalign", 3, .result_pointer = 1, .size = 3},
    {"free", 1, .old_block = 1},
};
static const usp_allocator_shape python_shapes[] = {
    {"Malloc", 1, .size = 1},
    {"Calloc", 2, .item_count = 1, .size = 2},
    {"Realloc", 2, .old_block = 1, .size = 2},
    {"Free", 1, .old_block = 1},
};
static const usp_allocator_shape rust_shapes[] = {
    {"alloc", 2, .size = 1},
    {"alloc_zeroed", 2, .size = 1},
    {"realloc", 4, .old_block = 1, .size = 4},
    {"dealloc", 3, .old_block = 1},
};

static const struct family {
    const char *const *prefixes;
    size_t prefix_count;
    const usp_allocator_shape *shapes;
    size_t shape_count;
    bool may_have_path; /* as in "__rustc::__rust_alloc", mangled or not */
} families[] = {
    {c_prefixes, USP_COUNT_OF(c_prefixes), c_shapes, USP_COUNT_OF(c_shapes), false},
    {python_prefixes, USP_COUNT_OF(python_prefixes), python_shapes, USP_COUNT_OF(python_shapes),
     false},
    {rust_prefixes, USP_COUNT_OF(rust_prefixes), rust_shapes, USP_COUNT_OF(rust_shapes), true},
};

static bool remove_ending(usp_bytes *name, const char *ending) {
    size_t size = strlen(ending);
    if (size > name->size || (size && memcmp(name->data + name->size - size, ending, size) != 0))
        return false;
    name->size -= size;
    return true;
}

static const usp_allocator_shape *shape_in(const struct family *family, usp_bytes name) {
    for (size_t i = 0; i < family->shape_count; i++) {
        usp_bytes start = name;
        if (!remove_ending(&start, family->shapes[i].name))
            continue;
        for (size_t j = 0; j < family->prefix_count; j++) {
            usp_bytes path = start;
            if (remove_ending(&path, family->prefixes[j]) &&
                (path.size == 0 || family->may_have_path))
                return &family->shapes[i];
        }
    }
    return NULL;
}

static void consider(usp_wasm_plan *plan, uint32_t function, usp_bytes name) {
    const usp_wasm_type *type = usp_wasm_type_of(plan->wasm, function);
    if (!type || !type->is_all_i32 || function < plan->wasm->imported_functions)
        return;
    usp_function_plan *planned = &plan->functions[function];
    for (size_t i = 0; i < USP_COUNT_OF(families) && !planned->allocator; i++) {
        const usp_allocator_shape *shape = shape_in(&families[i], name);
        if (!shape || type->parameter_count != shape->parameter_count ||
            type->result_count != (shape->size != 0))
            continue;
        planned->allocator = shape;
        planned->is_trivial = false;
        plan->allocator_count++;
        *(shape->size ? &plan->sees_allocations : &plan->sees_frees) = true;
    }
}

static void find_go_allocator(usp_wasm_plan *plan) {
    const usp_wasm *wasm = plan->wasm;
    for (uint32_t i = wasm->imported_functions; i < wasm->functions.count; i++) {
        usp_go_function function;
        if (usp_go_wasm_function(plan->go_table, usp_go_wasm_entry(wasm, i), &function) &&
            strcmp(function.name, "runtime.mallocgc") == 0)
            plan->functions[i].is_go_allocator = plan->sees_allocations = true;
    }
}

void usp_wasm_plan_allocators(usp_wasm_plan *plan) {
    const usp_wasm *wasm = plan->wasm;
    if (plan->language == USP_WASM_GO)
        find_go_allocator(plan);
    if (plan->go_table)
        return;
    for (uint32_t i = 0; i < wasm->functions.count; i++)
        consider(plan, i, wasm->functions.items[i].name);
    for (size_t i = 0; i < wasm->exports.count; i++)
        if (wasm->exports.items[i].kind == USP_WASM_FUNCTION)
            consider(plan, wasm->exports.items[i].index, wasm->exports.items[i].name);
}
