/* Built twice with different ROUNDS, to put different code at the same address. */
#ifndef ROUNDS
#define ROUNDS 3
#endif

void library_work(void (*callback)(int)) {
#pragma GCC unroll 8
    for (int i = 0; i < ROUNDS; i++)
        callback(i);
    __asm__ volatile(""); /* so that the last call is no tail call */
}
