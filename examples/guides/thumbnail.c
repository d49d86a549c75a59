/* A WebAssembly guest that blurs a picture, slowly, with the radius that its argument gives. A
 * radius of 0 traps. docs/guides/webassembly.md finds both faults. */
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 512 };

static unsigned char picture[SIDE][SIDE], blurred[SIDE][SIDE];

static void decode(void) {
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            picture[y][x] = (unsigned char)(x * y);
}

static int average_around(int x, int y, int radius) {
    int sum = 0;
    for (int row = y - radius; row < y + radius; row++)
        for (int column = x - radius; column < x + radius; column++)
            sum += picture[(row + SIDE) % SIDE][(column + SIDE) % SIDE];
    return sum / (4 * radius * radius);
}

static long blur(int radius) {
    long brightness = 0;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            brightness += blurred[y][x] = (unsigned char)average_around(x, y, radius);
    return brightness / SIDE / SIDE;
}

int main(int argc, char **argv) {
    decode();
    printf("brightness %ld\n", blur(argc > 1 ? atoi(argv[1]) : 1));
    return EXIT_SUCCESS;
}
