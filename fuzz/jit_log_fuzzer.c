/* Perf maps and jitdump files. Each input is read as both, and in two parts, as from a JIT that is
 * still writing. */
#include "harness.h"
#include "symbol/jit_log.h"
#include "unwind/cfi_rule.h"

enum { MOST_LOOKUPS = 256 };

static void use_code(const usp_jit_code *code, uint64_t address) {
    fuzz_use_text(code->name);
    const usp_jit_line *line = usp_jit_code_line_at(code, address);
    if (line)
        fuzz_use_text(line->file);
    usp_cfi_section section = {
        code->eh_frame, usp_jitdump_eh_frame_address(code->first_start, code->size), 8, false};
    usp_rule_query query = {.arch = usp_arch_of(USP_CPU_X86_64),
                            .pc = address - code->start + code->first_start,
                            .is_exact = true};
    usp_cfi_find_entry(&section, NULL, &query, &(usp_table_entry){0}, NULL);
}

static void look_up(const usp_jit_code_list *list, uint64_t address, uint64_t time) {
    usp_jit_match match = usp_jit_code_list_find(list, address, time);
    FUZZ_REQUIRE(match.since <= time && time < match.until);
    if (!match.code)
        return;
    FUZZ_REQUIRE(address - match.code->start < match.code->size);
    FUZZ_REQUIRE(match.code->loaded_at <= time && time < match.code->moved_at);
    FUZZ_REQUIRE(usp_jit_code_list_find(list, address, match.since).code == match.code);
    FUZZ_REQUIRE(usp_jit_code_list_find(list, address, match.until - 1).code == match.code);
    use_code(match.code, address);
}

static void look_up_all(usp_jit_code_list *list) {
    FUZZ_REQUIRE(usp_jit_code_list_index(list));
    for (size_t i = 0; i < usp_min(list->codes.count, MOST_LOOKUPS); i++) {
        const usp_jit_code *code = list->codes.items[i];
        look_up(list, code->start + code->size / 2, code->loaded_at);
        look_up(list, code->start + code->size, USP_LATEST_TIME);
    }
}

static void read_as(usp_jit_format format, usp_bytes file) {
    usp_jit_log log;
    usp_jit_log_init(&log, NULL, format, (usp_jit_clock){.is_monotonic = true});
    usp_bytes part = usp_bytes_clip(file, 0, file.size / 2);
    if (usp_jit_log_add(&log, &part, NULL) == USP_OK) {
        look_up_all(&log.list);
        part = usp_bytes_clip(file, file.size / 2 - part.size, UINT64_MAX);
        usp_jit_log_add(&log, &part, NULL);
    }
    look_up_all(&log.list);
    usp_jit_log_deinit(&log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_as(USP_PERF_MAP, (usp_bytes){data, size});
    read_as(USP_JITDUMP, (usp_bytes){data, size});
    return 0;
}
