/* A Windows game's main loop, which misses its frame rate. docs/guides/wine.md finds out why. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

enum { FRAMES = 25, SPRITES = 8000 };

typedef struct sprite {
    int x, y;
} sprite;

static sprite sprites[SPRITES];

/* Real functions of this kind are too large to be inlined. */
static __attribute__((noinline)) void move_sprites(int frame) {
    for (int i = 0; i < SPRITES; i++)
        sprites[i] = (sprite){(i * 37 + frame) % 1920, (i * 91 + frame * i) % 1080};
}

static __attribute__((noinline)) int find_collisions(void) {
    int count = 0;
    for (int i = 0; i < SPRITES; i++)
        for (int j = 0; j < i; j++)
            count += abs(sprites[i].x - sprites[j].x) < 8 && abs(sprites[i].y - sprites[j].y) < 8;
    return count;
}

/* Should sleep only for what is left of the frame. */
static void limit_frame_rate(void) {
    Sleep(16);
}

int main(void) {
    int collisions = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        move_sprites(frame);
        collisions += find_collisions();
        limit_frame_rate();
    }
    printf("%d frames, %d collisions\n", FRAMES, collisions);
    return EXIT_SUCCESS;
}
