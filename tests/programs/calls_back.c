/* A library to be opened late. Builds with different ROOM have different frames at the same pc. */
#ifndef ROOM
#define ROOM 16
#endif

void call_back(void (*function)(void)) {
    volatile char room[ROOM];
    room[0] = 1;
    function(); /* call_back */
    room[0]++;
}
