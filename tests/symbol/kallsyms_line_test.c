/* The fast path for a line of kallsyms equals the plain one. */
#include "symbol/kallsyms_line.h"

#include "os/read_all.h"
#include "support/unit.h"

/* Returns how many lines took the fast path. */
static size_t compare_paths(usp_bytes text) {
    size_t count = 0;
    usp_kernel_symbol plain;
    for (usp_bytes rest = text; usp_kallsyms_take_line(&text, &plain); rest = text) {
        usp_kernel_symbol fast;
        if (!usp_kallsyms_take_usual_line(&rest, &fast))
            continue;
        require(rest.size == text.size && fast.address == plain.address && fast.type == plain.type);
        require(fast.name.data == plain.name.data && fast.name.size == plain.name.size);
        require(fast.is_in_module == plain.is_in_module);
        count++;
    }
    return count;
}

static void with_any_byte_changed(void **state) {
    (void)state;
    uint8_t text[] = "0123456789abcdef T do_syscall_64\nffffffffc0001000 t probe\t[driver]\n";
    size_t size = sizeof text - 1;
    assert_int_equal(compare_paths((usp_bytes){text, size}), 1);
    for (size_t at = 0; at < size; at++) {
        uint8_t original = text[at];
        for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
            text[at] = (uint8_t)byte;
            compare_paths((usp_bytes){text, size});
        }
        text[at] = original;
        compare_paths((usp_bytes){text, at});
    }
}

static void on_the_running_kernels_list(void **state) {
    (void)state;
    usp_buffer text = {0};
    bool is_read = usp_read_all(NULL, "/proc/kallsyms", &text, NULL) == USP_OK;
    size_t count = compare_paths(usp_buffer_bytes(&text));
    usp_vector_deinit(NULL, &text);
    if (!is_read || count == 0)
        skip(); /* there is no list, or it is a 32-bit kernel's */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_any_byte_changed),
        cmocka_unit_test(on_the_running_kernels_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
