/* Calls that the loader has bound go through a slot that a relocation names, so those slots are
 * rewritten. For later bindings, the defining library's symbol is given another value. */
#include "heap/preload/redirect.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef ElfW(Phdr) program_header;
typedef struct dl_phdr_info library;

typedef struct redirection_list {
    const usp_redirection *items;
    size_t count;
} redirection_list;

/* The segment of that type which holds an address; NULL if there is none. */
static const program_header *segment_at(const library *in, uint32_t type, uintptr_t address) {
    for (const program_header *h = in->dlpi_phdr; h < in->dlpi_phdr + in->dlpi_phnum; h++)
        if (h->p_type == type && address - (in->dlpi_addr + h->p_vaddr) < h->p_memsz)
            return h;
    return NULL;
}

static uintptr_t dynamic_value(const library *in, long tag) {
    for (const program_header *h = in->dlpi_phdr; h < in->dlpi_phdr + in->dlpi_phnum; h++) {
        const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(in->dlpi_addr + h->p_vaddr);
        for (; h->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* glibc makes these addresses absolute where it can write them, and musl never does. */
static uintptr_t dynamic_address(const library *in, long tag) {
    uintptr_t value = dynamic_value(in, tag);
    return !value || segment_at(in, PT_LOAD, value) ? value : in->dlpi_addr + value;
}

/* The loader makes the pages of PT_GNU_RELRO read-only, except for a last page that the segment
 * covers only in part. */
static void overwrite(const library *in, uintptr_t *word, uintptr_t value) {
    uintptr_t page_size = (uintptr_t)getpagesize();
    uintptr_t page = (uintptr_t)word - (uintptr_t)word % page_size;
    uint32_t flags = segment_at(in, PT_LOAD, (uintptr_t)word)->p_flags;
    bool is_writable = (flags & PF_W) && !segment_at(in, PT_GNU_RELRO, page + page_size - 1);
    int protection = PROT_READ | (flags & PF_X ? PROT_EXEC : 0);
    if (!is_writable && mprotect((void *)page, page_size, protection | PROT_WRITE) != 0)
        return;
    *word = value;
    if (!is_writable)
        mprotect((void *)page, page_size, protection);
}

/* Both forms of relocation start with the slot's offset and then the symbol's number. */
static void redirect_slots(const library *in, const redirection_list *list, long table_tag,
                           long size_tag, bool has_addends) {
    const unsigned symbol_shift = sizeof(void *) == 8 ? 32 : 8;
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)dynamic_address(in, DT_SYMTAB);
    const char *names = (const char *)dynamic_address(in, DT_STRTAB);
    uintptr_t table = dynamic_address(in, table_tag);
    uintptr_t end = table + dynamic_value(in, size_tag);
    size_t stride = has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
    for (uintptr_t at = table; table && symbols && names && at < end; at += stride) {
        const ElfW(Rel) *relocation = (const ElfW(Rel) *)at;
        size_t symbol = relocation->r_info >> symbol_shift;
        uintptr_t *slot = (uintptr_t *)(in->dlpi_addr + relocation->r_offset);
        if (symbol == 0 || (uintptr_t)slot % sizeof *slot != 0)
            continue;
        for (const usp_redirection *r = list->items; r < list->items + list->count; r++)
            if (r->original && *slot == r->original &&
                strcmp(names + symbols[symbol].st_name, r->name) == 0)
                overwrite(in, slot, r->replacement);
    }
}

/* The symbol table does not say how long it is, but it cannot outlast its segment. */
static void redirect_symbol(const library *in, const usp_redirection *r) {
    ElfW(Sym) *symbol = (ElfW(Sym) *)dynamic_address(in, DT_SYMTAB);
    const char *names = (const char *)dynamic_address(in, DT_STRTAB);
    size_t names_size = dynamic_value(in, DT_STRSZ);
    for (; symbol && names && segment_at(in, PT_LOAD, (uintptr_t)(symbol + 1) - 1); symbol++) {
        if (in->dlpi_addr + symbol->st_value == r->original && symbol->st_name < names_size &&
            strcmp(names + symbol->st_name, r->name) == 0) {
            overwrite(in, (uintptr_t *)&symbol->st_value, r->replacement - in->dlpi_addr);
            return;
        }
    }
}

static int redirect_in(library *in, size_t size, void *context) {
    (void)size;
    const redirection_list *list = context;
    for (const usp_redirection *r = list->items; r < list->items + list->count; r++)
        if (r->original && segment_at(in, PT_LOAD, r->original))
            redirect_symbol(in, r);
    redirect_slots(in, list, DT_JMPREL, DT_PLTRELSZ, dynamic_value(in, DT_PLTREL) == DT_RELA);
    redirect_slots(in, list, DT_RELA, DT_RELASZ, true);
    redirect_slots(in, list, DT_REL, DT_RELSZ, false);
    return 0;
}

void usp_redirect(const usp_redirection *redirections, size_t count) {
    dl_iterate_phdr(redirect_in, &(redirection_list){redirections, count});
}
