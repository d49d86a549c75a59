/* The small things that an agent reads. Each input is read as all of them: a process's cgroups, a
 * receiver's reply, a file's name, and the user's headers. */
#include "base/text.h"
#include "format/otlp.h"
#include "harness.h"
#include "net/headers.h"
#include "saved/interval_name.h"
#include "source/process/cgroup_path.h"

static void require_within(usp_bytes whole, usp_bytes part) {
    FUZZ_REQUIRE(part.size == 0 ||
                 (part.data >= whole.data && part.data + part.size <= whole.data + whole.size));
}

static void read_cgroups(usp_bytes text) {
    usp_cgroup_facts facts = usp_read_cgroup_facts(text);
    require_within(text, facts.path);
    require_within(facts.path, facts.unit);
    require_within(facts.path, facts.container);
    require_within(facts.path, facts.pod);
}

static void read_name(const char *name) {
    usp_interval interval;
    char again[USP_INTERVAL_NAME_SIZE];
    if (usp_parse_interval_name(name, &interval))
        FUZZ_REQUIRE(strcmp(usp_format_interval_name(interval, again), name) == 0);
}

static void ignore_bad_line(void *state, size_t number) {
    (void)state, (void)number;
}

static void read_headers(usp_arena *memory, usp_bytes bytes, const char *text) {
    usp_headers headers = {.memory = memory};
    usp_headers_add_lines(&headers, bytes, ignore_bad_line, NULL);
    usp_headers_add_pairs(&headers, text, NULL);
    usp_headers_add(&headers, usp_bytes_of_string("Authorization"), "Bearer ", bytes, NULL);
    for (const usp_header_line *line = headers.first; line; line = line->next)
        FUZZ_REQUIRE(strchr(line->text, ':') && !strpbrk(line->text, "\r\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    usp_bytes bytes = {data, size};
    read_cgroups(bytes);
    require_within(bytes, usp_otlp_read_success(bytes).message);
    require_within(bytes, usp_otlp_read_failure(bytes).message);

    usp_arena memory = {0};
    const char *text = usp_arena_copy(&memory, data, size);
    FUZZ_REQUIRE(text);
    read_name(text);
    read_headers(&memory, bytes, text);
    usp_arena_deinit(&memory);
    return 0;
}
