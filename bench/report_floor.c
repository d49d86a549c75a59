/* The least that any reader of a perf recording must do: maps the file, and visits the header of
 * each record. Prints how many there are.
 * bench_report_floor RECORDING */
#include "base/cursor.h"
#include "format/perf/records.h"
#include "os/file.h"

#include <stdio.h>

enum { DATA_SECTION_AT = 40, DROP_STEP = 2 << 20 };

static size_t visit_records(usp_bytes data) {
    size_t count = 0;
    for (size_t at = 0, dropped = 0; at + USP_PERF_RECORD_HEADER_SIZE <= data.size; count++) {
        size_t size = usp_perf_record_at(data.data + at).bytes.size;
        at += (size_t)usp_max(size, USP_PERF_RECORD_HEADER_SIZE);
        if (at - dropped >= 2 * (size_t)DROP_STEP) {
            usp_file_drop_pages(usp_bytes_clip(data, dropped, DROP_STEP));
            dropped += DROP_STEP;
        }
    }
    return count;
}

int main(int argc, char **argv) {
    usp_file file;
    usp_file_stamp stamp;
    usp_bytes bytes;
    if (argc != 2 || usp_file_open_regular(argv[1], &file, NULL) != USP_OK ||
        usp_file_describe(file, &stamp) != USP_FILE_REGULAR ||
        !usp_file_map(file, stamp.size, &bytes))
        return 1;
    usp_cursor header = usp_cursor_over("header", bytes);
    usp_cursor_skip(&header, DATA_SECTION_AT);
    uint64_t start = usp_cursor_u64(&header);
    printf("%zu\n", visit_records(usp_bytes_clip(bytes, start, usp_cursor_u64(&header))));
    return 0;
}
