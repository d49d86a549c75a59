/* The kernel's kallsyms list. */
#include "harness.h"
#include "symbol/kallsyms_line.h"
#include "symbol/name_list.h"

static void use_and_empty(usp_name_list *list) {
    for (size_t i = 0; i < list->entries.count; i++) {
        const usp_listed_name *entry = &list->entries.items[i];
        fuzz_use_text(usp_name_list_find(list, entry->start));
        fuzz_use_text(usp_name_list_find(list, entry->start + entry->size));
    }
    usp_name_list_deinit(list);
}

static void compare_paths(usp_bytes text) {
    usp_kernel_symbol plain;
    for (usp_bytes rest = text; usp_kallsyms_take_line(&text, &plain); rest = text) {
        usp_kernel_symbol fast;
        if (usp_kallsyms_take_usual_line(&rest, &fast))
            FUZZ_REQUIRE(rest.size == text.size && fast.address == plain.address &&
                         fast.name.data == plain.name.data && fast.name.size == plain.name.size &&
                         fast.type == plain.type && fast.is_in_module == plain.is_in_module);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_bytes file = {data, size};
    usp_name_list list = {.anchor_name = "_text", .anchor_address = 0xffffffff81000000};
    FUZZ_REQUIRE(usp_name_list_add_kallsyms(&list, file) && usp_name_list_index(&list));
    use_and_empty(&list);
    compare_paths(file);
    return 0;
}
