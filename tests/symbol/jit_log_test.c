/* The cases of a JIT's log that a running JIT does not produce on demand. */
#include "symbol/jit_log.h"

#include "base/text.h"
#include "stack/jit_file.h"
#include "support/unit.h"

#include <stdio.h>
#include <unistd.h>

enum { CODE = 0x1000, SIZE = 0x100 };

typedef struct dump {
    size_t size;
    uint8_t bytes[1 << 16];
} dump;

static void put(dump *d, const void *data, size_t size) {
    require(size <= sizeof d->bytes - d->size);
    memcpy(d->bytes + d->size, data, size);
    d->size += size;
}

static void start_dump(dump *d, uint32_t padding, uint32_t flags) {
    d->size = 0;
    put(d, (uint32_t[]){0x4a695444, 1, 40, 62, padding, 1, 0, 0, flags, 0}, 40);
}

static void start_record(dump *d, uint32_t kind, size_t size, uint64_t time) {
    put(d, (uint32_t[]){kind, (uint32_t)(16 + size)}, 8);
    put(d, &time, 8);
}

static void put_load(dump *d, uint64_t time, uint64_t start, uint64_t size, const char *name) {
    start_record(d, USP_JITDUMP_LOAD, 40 + strlen(name) + 1, time);
    put(d, (uint64_t[]){0, start, start, size, time}, 40);
    put(d, name, strlen(name) + 1);
}

/* The bytes come one at a time, as from a JIT that is still writing. */
static void read_dump(usp_jit_log *log, const dump *d, usp_jit_clock clock) {
    usp_jit_log_init(log, NULL, USP_JITDUMP, clock);
    size_t taken = 0;
    for (size_t written = 1; written <= d->size; written++) {
        usp_bytes unread = {d->bytes + taken, written - taken};
        require(usp_jit_log_add(log, &unread, NULL) == USP_OK);
        taken = written - unread.size;
        require(usp_jit_code_list_index(&log->list));
    }
    assert_int_equal(taken, d->size);
}

static const char *name_in(usp_jit_match match) {
    return match.code ? match.code->name : "";
}

static void overlapping_functions_agree_with_a_replay_of_the_log(void **state) {
    (void)state;
    enum { FUNCTIONS = 600 };
    static dump d;
    static uint64_t starts[FUNCTIONS + 1];
    static uint64_t sizes[FUNCTIONS + 1];
    uint64_t seed = 1;
    start_dump(&d, 0, 0);
    for (uint64_t time = 1; time <= FUNCTIONS; time++) {
        starts[time] = CODE + next_random(&seed) % SIZE;
        sizes[time] = next_random(&seed) % (time % 100 ? 8 : SIZE);
        put_load(&d, time, starts[time], sizes[time], "f");
    }
    usp_jit_log log;
    read_dump(&log, &d, (usp_jit_clock){.is_monotonic = true});
    for (uint64_t address = CODE; address < CODE + SIZE; address++) {
        uint64_t latest = 0;
        for (uint64_t time = 1; time <= FUNCTIONS; time++) {
            latest = address - starts[time] < sizes[time] ? time : latest;
            usp_jit_match match = usp_jit_code_list_find(&log.list, address, time);
            assert_int_equal(match.code ? match.code->loaded_at : 0, latest);
            assert_int_equal(match.since, latest);
        }
    }
    usp_jit_log_deinit(&log);
}

static void times_count_only_on_the_samples_clock(void **state) {
    (void)state;
    static const struct {
        uint64_t base_time;
        usp_jit_clock clock;
        uint32_t flags;
        bool is_dated;
    } rows[] = {
        {0, {true, 0}, 0, true},
        {5000, {true, 5000}, 0, true},
        {0, {false, 0}, 0, false},
        {0, {true, 0}, 1, false},                             /* ticks of the CPU */
        {UINT64_C(1700000000000000000), {true, 0}, 0, false}, /* since 1970 */
    };
    static dump d;
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        start_dump(&d, 0, rows[i].flags);
        put_load(&d, rows[i].base_time + 100, CODE, SIZE, "first");
        put_load(&d, rows[i].base_time + 200, CODE, SIZE, "second");
        usp_jit_log log;
        read_dump(&log, &d, rows[i].clock);
        usp_jit_match match = usp_jit_code_list_find(&log.list, CODE, 150);
        assert_string_equal(name_in(match), rows[i].is_dated ? "first" : "second");
        assert_int_equal(match.is_doubtful, !rows[i].is_dated);
        usp_jit_log_deinit(&log);
    }
}

static void lines_count_only_if_they_fit_their_record_and_function(void **state) {
    (void)state;
    static const struct {
        uint64_t function, address;
        size_t stray_size;
        uint32_t padding, line;
    } rows[] = {
        {CODE, CODE + 4, 0, 0, 7},        {CODE, CODE + 4 + 64, 0, 0xdeadbeef, 7}, /* from V8 */
        {CODE, CODE + 5, 0, 0, 0},        {CODE, CODE + 4, 8, 0, 0},
        {CODE, CODE + 2 * SIZE, 0, 0, 0}, {CODE + 1, CODE + 4, 0, 0, 0},
    };
    static dump d;
    for (size_t i = 0; i < USP_COUNT_OF(rows); i++) {
        start_dump(&d, rows[i].padding, 0);
        start_record(&d, USP_JITDUMP_LINES, 32 + sizeof "a.js" + rows[i].stray_size, 1);
        put(&d, (uint64_t[]){rows[i].function, 1, rows[i].address, 7}, 32);
        put(&d, "a.js", sizeof "a.js");
        put(&d, "in excess", rows[i].stray_size);
        put_load(&d, 1, CODE, SIZE, "f");
        usp_jit_log log;
        read_dump(&log, &d, (usp_jit_clock){0});
        const usp_jit_line *line = usp_jit_code_line_at(log.list.codes.items[0], CODE + 4);
        assert_int_equal(line ? line->line : 0, rows[i].line);
        usp_jit_log_deinit(&log);
    }
}

static void write_and_read(usp_jit_file *file, const char *mode, const char *text) {
    FILE *out = fopen(usp_jit_file_spec_of(file)->path, mode);
    require(out);
    fputs(text, out);
    require(fclose(out) == 0 && usp_jit_file_read(file));
}

static void a_perf_map_may_grow_or_be_rewritten(void **state) {
    (void)state;
    char path[] = "/tmp/unspool-test-XXXXXX";
    close(mkstemp(path));
    usp_jit_file *file = usp_jit_file_create(
        NULL, &(usp_jit_file_spec){.format = USP_PERF_MAP, .path = path, .sysroot = ""});
    require(file);
    write_and_read(file, "a", "10 8 whole\n20 8 cut sh");
    assert_string_equal(name_in(usp_jit_file_find(file, 0x20, 0)), "");
    write_and_read(file, "a", "ort\n10 8 whole\n");
    assert_string_equal(name_in(usp_jit_file_find(file, 0x20, 0)), "cut short");
    usp_jit_match earlier = usp_jit_file_find(file, 0x10, 0);
    assert_false(earlier.is_doubtful);
    write_and_read(file, "w", "20 8 a name that is longer than all of the earlier map\n");
    assert_string_equal(name_in(usp_jit_file_find(file, 0x10, 0)), "");
    assert_true(usp_starts_with(name_in(usp_jit_file_find(file, 0x20, 0)), "a name"));
    assert_string_equal(name_in(earlier), "whole");
    usp_jit_file_release(file);
    unlink(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_functions_agree_with_a_replay_of_the_log),
        cmocka_unit_test(times_count_only_on_the_samples_clock),
        cmocka_unit_test(lines_count_only_if_they_fit_their_record_and_function),
        cmocka_unit_test(a_perf_map_may_grow_or_be_rewritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
