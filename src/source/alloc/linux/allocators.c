#include "source/alloc/linux/allocators.h"

#include "format/elf/symbols.h"
#include "module/binary_elf.h"
#include "module/exports.h"
#include "source/process/live.h"

static bool has_own_allocator(usp_module *program) {
    /* The C library's name, and those of jemalloc (in Rust too), mimalloc and tcmalloc. */
    static const char *const names[] = {"malloc",        "je_malloc", "_rjem_malloc",
                                        "_rjem_mallocx", "mi_free",   "tc_malloc"};
    const usp_binary *binary = usp_module_file(program, USP_ROLE_CODE);
    const usp_elf *elf = binary ? usp_binary_elf(binary) : NULL;
    if (!elf)
        return false;
    usp_elf_symbols symbols = usp_elf_find_symbols(elf, USP_SHT_SYMTAB);
    usp_elf_symbol symbol;
    for (size_t i = 0; i < USP_COUNT_OF(names); i++)
        if (usp_elf_find_export(elf, names[i], &symbol) ||
            usp_elf_search_symbols(&symbols, names[i], &symbol))
            return true;
    return usp_binary_has_section(binary, ".go.buildinfo");
}

static bool has_setting(const usp_allocator *allocator, uint32_t pid, const char *setting) {
    usp_buffer environment = {0};
    bool is_found = usp_live_read_file(allocator, pid, "environ", &environment, NULL) == USP_OK &&
                    environment.count > 0 &&
                    memmem(environment.items, environment.count, setting, strlen(setting));
    usp_vector_deinit(allocator, &environment);
    return is_found;
}

/* Python's own allocator takes only small objects and can be turned off, so the user gets a hint
 * rather than a warning. The allocator of a free-threaded build takes all objects and cannot be
 * turned off. Only such a build exports _Py_MergeZeroLocalRefcount. */
void usp_review_allocator(usp_module *program, uint32_t pid, usp_account *account) {
    usp_definition found;
    bool is_python = usp_module_find_export(program, "PyObject_Malloc", &found) ||
                     usp_module_imports(program, "Py_BytesMain");
    bool is_free_threaded = usp_module_find_export(program, "_Py_MergeZeroLocalRefcount", &found);
    if (is_python && !is_free_threaded) {
        if (!has_setting(account->text.allocator, pid, "PYTHONMALLOC=malloc"))
            usp_account_remark(account, "Python's small objects show only as whole arenas; "
                                        "PYTHONMALLOC=malloc shows each of them");
    } else if (is_free_threaded || has_own_allocator(program)) {
        usp_account_warn(account,
                         "%s has its own allocator, whose blocks cannot be seen: the profile has "
                         "only what that takes from mmap or from the C library",
                         usp_module_name(program));
    }
}

bool usp_is_in_operator_new(const usp_entry *entry) {
    /* Plain, for arrays, without exceptions and aligned; the last two are for 32-bit programs. */
    static const char *const names[] = {"_Znwm",
                                        "_Znam",
                                        "_ZnwmRKSt9nothrow_t",
                                        "_ZnamRKSt9nothrow_t",
                                        "_ZnwmSt11align_val_t",
                                        "_ZnamSt11align_val_t",
                                        "_ZnwmSt11align_val_tRKSt9nothrow_t",
                                        "_ZnamSt11align_val_tRKSt9nothrow_t",
                                        "_Znwj",
                                        "_Znaj"};
    usp_definition found;
    for (size_t i = 0; entry->kind == USP_OWNER_MODULE && i < USP_COUNT_OF(names); i++)
        if (usp_module_find_export(entry->owner.module, names[i], &found) &&
            entry->place - found.offset < found.size)
            return true;
    return false;
}
