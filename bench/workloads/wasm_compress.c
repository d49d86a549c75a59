/* wasm_compress MODE COUNT: an LZ77 compressor and its decompressor over generated text; or, as the
 * worst case for instrumentation, a tiny recursive function. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEXT_SIZE = 1 << 20,
    HASH_BITS = 15,
    WINDOW = 1 << 15,
    SHORTEST = 4,
    LONGEST = 130,
    TRIES = 16,
};

static uint8_t text[TEXT_SIZE + LONGEST], packed[2 * TEXT_SIZE], unpacked[TEXT_SIZE + LONGEST];
static uint32_t heads[1 << HASH_BITS], links[WINDOW];

static void write_text(void) {
    static const char *const words[] = {"stack ", "frame ", "module ", "the ",   "of ",    "a ",
                                        "walk ",  "rule ",  "is ",     "named ", "exact ", ".\n"};
    uint32_t random = 1;
    for (size_t at = 0; at < TEXT_SIZE;) {
        random = random * 1664525 + 1013904223;
        for (const char *word = words[(random >> 16) % 12]; *word; word++)
            text[at++] = (uint8_t)*word;
    }
}

/* Returns the latest earlier place that starts alike. */
static uint32_t remember(uint32_t at) {
    uint32_t start = 0;
    memcpy(&start, text + at, sizeof start);
    uint32_t *head = &heads[start * 2654435761U >> (32 - HASH_BITS)];
    links[at % WINDOW] = *head;
    *head = at;
    return links[at % WINDOW];
}

static uint32_t find_match(uint32_t at, uint32_t *distance) {
    uint32_t best = 0;
    uint32_t other = remember(at);
    for (int i = 0; i < TRIES && other && at - other < WINDOW; i++, other = links[other % WINDOW]) {
        uint32_t length = 0;
        while (length < LONGEST && text[other + length] == text[at + length])
            length++;
        if (length > best) {
            best = length;
            *distance = at - other;
        }
    }
    return best;
}

__attribute__((noinline)) static size_t compress(void) {
    size_t size = 0;
    memset(heads, 0, sizeof heads);
    for (uint32_t at = 0, distance = 0; at < TEXT_SIZE; at++) {
        uint32_t length = find_match(at, &distance);
        if (length < SHORTEST) {
            packed[size++] = text[at];
            continue;
        }
        packed[size++] = (uint8_t)(0x80 | (length - SHORTEST));
        packed[size++] = (uint8_t)distance;
        packed[size++] = (uint8_t)(distance >> 8);
        while (--length)
            remember(++at);
    }
    return size;
}

__attribute__((noinline)) static void decompress(size_t size) {
    for (size_t from = 0, to = 0; from < size;) {
        uint8_t first = packed[from++];
        if (first < 0x80) {
            unpacked[to++] = first;
            continue;
        }
        size_t distance = packed[from] | (size_t)packed[from + 1] << 8;
        from += 2;
        for (int left = first - 0x80 + SHORTEST; left > 0; left--, to++)
            unpacked[to] = unpacked[to - distance];
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): calls are the point */
__attribute__((noinline)) static long fibonacci(long n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(int argc, char **argv) {
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count && strcmp(argv[1], "fibonacci") == 0)
        return printf("%ld\n", fibonacci(count)) < 0;
    write_text();
    while (count-- > 0)
        decompress(compress());
    return memcmp(text, unpacked, TEXT_SIZE) != 0;
}
