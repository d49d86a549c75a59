/* What the minidump writer does at its edges. Other tools read its dumps in test_dump_writing.py.
 */
#include "base/text.h"
#include "format/minidump/writer.h"
#include "machine/arch.h"
#include "support/unit.h"

enum { PAGE = 4096, FILE_CAPACITY = 1 << 18, MEMORY_ADDRESS = 0x10000, PAGE_COUNT = 16 };

static usp_minidump_writer writer;
static struct {
    uint8_t bytes[FILE_CAPACITY];
    size_t size, limit;
} file;

static bool write_file(void *context, uint64_t offset, usp_bytes bytes) {
    (void)context;
    if (offset + bytes.size > file.limit)
        return false;
    memcpy(file.bytes + offset, bytes.data, bytes.size);
    file.size = (size_t)usp_max(file.size, offset + bytes.size);
    return true;
}

static uint8_t byte_at(uint64_t address) {
    return (uint8_t)(address % 251);
}

/* Bit N of the context says that page N can be read. */
static bool read_pages(void *context, uint64_t address, void *buffer, size_t size) {
    for (size_t i = 0; i < size; i++) {
        uint64_t page = (address + i - MEMORY_ADDRESS) / PAGE;
        if (page >= PAGE_COUNT || !(*(unsigned *)context >> page & 1))
            return false;
        ((uint8_t *)buffer)[i] = byte_at(address + i);
    }
    return true;
}

static void begin(usp_cpu cpu) {
    memset(&file, 0, sizeof file);
    file.limit = sizeof file.bytes;
    usp_minidump_process process = {
        USP_OS_LINUX, cpu, .id = 7, .max_threads = 1, .max_modules = 1, .max_ranges = 1};
    usp_minidump_begin(&writer, &process, write_file, NULL);
}

static usp_minidump finish(void) {
    usp_minidump dump;
    assert_true(usp_minidump_finish(&writer));
    assert_int_equal(usp_minidump_init(&dump, (usp_bytes){file.bytes, file.size}, NULL), USP_OK);
    return dump;
}

static usp_registers write_and_read(const usp_registers *registers, uint32_t *flags) {
    begin(registers->cpu);
    usp_minidump_add_thread(&writer,
                            &(usp_minidump_new_thread){1, .state = {registers, .flags = *flags}},
                            &(usp_memory){0});
    usp_minidump dump = finish();
    usp_minidump_list list = usp_minidump_list_of(&dump, USP_MINIDUMP_THREADS);
    usp_minidump_thread thread;
    usp_registers read;
    assert_true(usp_minidump_next_thread(&list, &thread));
    assert_int_equal(usp_minidump_context_cpu(thread.context), registers->cpu);
    assert_true(usp_minidump_read_context(thread.context, registers->cpu, &read, flags));
    return read;
}

static void registers_of_each_cpu_are_read_back(void **state) {
    (void)state;
    for (usp_cpu cpu = USP_CPU_X86_64; cpu <= USP_CPU_ARM; cpu++) {
        usp_registers registers = {.cpu = cpu};
        for (unsigned i = 0; i <= usp_arch_of(cpu)->pc; i++)
            usp_registers_set(&registers, i, 0x1000 + 4 * i);
        uint32_t flags = 0x202;
        usp_registers read = write_and_read(&registers, &flags);
        assert_memory_equal(&read, &registers, sizeof read);
        assert_int_equal(flags, 0x202);
    }
}

static void the_thumb_bit_moves_into_the_flags(void **state) {
    (void)state;
    usp_registers registers = {.cpu = USP_CPU_ARM};
    usp_registers_set(&registers, USP_ARM_PC, 0x1001);
    uint32_t flags = 0;
    assert_int_equal(write_and_read(&registers, &flags).values[USP_ARM_PC], 0x1000);
    assert_int_equal(flags, 0x20);
}

static void an_unknown_register_is_not_read_as_zero(void **state) {
    (void)state;
    usp_registers registers = {.cpu = USP_CPU_X86_64};
    usp_registers_set(&registers, USP_X86_64_RIP, 0x1000);
    usp_registers_set(&registers, USP_X86_64_RSP, 0x2000);
    assert_int_equal(write_and_read(&registers, &(uint32_t){0}).valid, registers.valid);
}

static void only_the_first_readable_run_of_a_range_is_saved(void **state) {
    (void)state;
    static const struct {
        const char *name;
        unsigned readable_pages;
        unsigned start, end;
    } rows[] = {
        {"all of it", 0xffff, 8, 15 * PAGE + 8},
        {"after a guard page", 0xfffe, PAGE, 15 * PAGE + 8},
        {"up to a hole", 0xff3f, 8, 6 * PAGE},
        {"between holes", 0x0f0c, 2 * PAGE, 4 * PAGE},
        {"none of it", 0, 0, 0},
    };
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        unsigned pages = rows[i].readable_pages;
        begin(USP_CPU_X86_64);
        usp_minidump_add_memory(&writer, &(usp_memory){.read = read_pages, .context = &pages},
                                MEMORY_ADDRESS + 8, (uint64_t)15 * PAGE);
        usp_minidump dump = finish();
        usp_minidump_list list = usp_minidump_list_of(&dump, USP_MINIDUMP_MEMORY);
        usp_minidump_range range = {.address = MEMORY_ADDRESS};
        usp_minidump_next_range(&list, &range);
        if (range.address != MEMORY_ADDRESS + rows[i].start ||
            range.bytes.size != rows[i].end - rows[i].start)
            fail_msg("%s: %zu bytes were saved", rows[i].name, range.bytes.size);
        for (size_t at = 0; at < range.bytes.size; at++)
            assert_int_equal(range.bytes.data[at], byte_at(range.address + at));
    }
}

static void text_is_made_valid_and_entries_beyond_the_room_are_left_out(void **state) {
    (void)state;
    begin(USP_CPU_X86_64);
    usp_minidump_new_module added = {.path = usp_bytes_of_string("/\xc3\xa9\xf0\x9f\x98\x80\xff")};
    usp_minidump_add_module(&writer, &added);
    usp_minidump_add_module(&writer, &added);
    usp_minidump dump = finish();
    usp_minidump_list list = usp_minidump_list_of(&dump, USP_MINIDUMP_MODULES);
    usp_minidump_module module;
    char path[32];
    assert_true(usp_minidump_next_module(&list, &module));
    usp_minidump_decode_string(module.path, path, sizeof path);
    assert_string_equal(path, "/\xc3\xa9\xf0\x9f\x98\x80\xef\xbf\xbd");
    assert_false(usp_minidump_next_module(&list, &module));
}

static void a_stream_can_be_added_in_pieces(void **state) {
    (void)state;
    begin(USP_CPU_X86_64);
    usp_minidump_add_stream(&writer, USP_MINIDUMP_LINUX_MAPS, usp_bytes_of_string("one"));
    usp_minidump_add_stream(&writer, USP_MINIDUMP_LINUX_MAPS, usp_bytes_of_string(" two"));
    usp_minidump dump = finish();
    usp_cursor stream;
    assert_true(usp_minidump_stream(&dump, USP_MINIDUMP_LINUX_MAPS, &stream));
    assert_int_equal(stream.size, strlen("one two"));
    assert_memory_equal(stream.data, "one two", stream.size);
}

static void a_failed_write_leaves_nothing_that_looks_like_a_dump(void **state) {
    (void)state;
    unsigned pages = 0xffff;
    begin(USP_CPU_X86_64);
    file.limit = (size_t)8 * PAGE;
    usp_minidump_add_memory(&writer, &(usp_memory){.read = read_pages, .context = &pages},
                            MEMORY_ADDRESS, (uint64_t)PAGE_COUNT * PAGE);
    assert_false(usp_minidump_finish(&writer));
    assert_false(usp_minidump_recognise((usp_bytes){file.bytes, file.size}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registers_of_each_cpu_are_read_back),
        cmocka_unit_test(the_thumb_bit_moves_into_the_flags),
        cmocka_unit_test(an_unknown_register_is_not_read_as_zero),
        cmocka_unit_test(only_the_first_readable_run_of_a_range_is_saved),
        cmocka_unit_test(text_is_made_valid_and_entries_beyond_the_room_are_left_out),
        cmocka_unit_test(a_stream_can_be_added_in_pieces),
        cmocka_unit_test(a_failed_write_leaves_nothing_that_looks_like_a_dump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
