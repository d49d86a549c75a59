// Functions with the same code, for a linker to fold. -DPART=1 and -DPART=2 each build a half.
#define KEPT __attribute__((noinline))

extern volatile int sink __attribute__((visibility("hidden")));
extern "C" void first(), second(), third(), fourth(), alone();

#if PART != 2
volatile int sink;

extern "C" KEPT void first() {
    sink = 1;
    sink = 2;
}

extern "C" KEPT void second() {
    sink = 1;
    sink = 2;
}

extern "C" KEPT void third() {
    sink = 3;
}

KEPT static void fifth() {
    asm volatile("nop");
}

KEPT static void sixth() {
    asm volatile("nop");
}

int main() {
    first(), second(), third(), fourth(), fifth(), sixth(), alone();
}
#endif

#if PART != 1
extern "C" KEPT void fourth() {
    sink = 3;
}

extern "C" KEPT void alone() {
    sink = 4;
}

extern "C" void alias() __attribute__((alias("alone")));
#endif
