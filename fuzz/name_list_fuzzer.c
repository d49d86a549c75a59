/* The kernel's kallsyms list. */
#include "harness.h"
#include "symbol/name_list.h"

static void use_and_empty(usp_name_list *list) {
    for (size_t i = 0; i < list->entries.count; i++) {
        const usp_listed_name *entry = &list->entries.items[i];
        fuzz_use_text(usp_name_list_find(list, entry->start));
        fuzz_use_text(usp_name_list_find(list, entry->start + entry->size));
    }
    usp_name_list_deinit(list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_bytes file = {data, size};
    usp_name_list list = {.anchor_name = "_text", .anchor_address = 0xffffffff81000000};
    FUZZ_REQUIRE(usp_name_list_add_kallsyms(&list, file) && usp_name_list_index(&list));
    use_and_empty(&list);
    return 0;
}
