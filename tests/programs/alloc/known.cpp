// Allocates known amounts in each of C++'s ways, and with jemalloc's own functions if it has them.
#include <cstdint>
#include <cstdio>
#include <dlfcn.h>
#include <new>

#define SITE extern "C" __attribute__((noinline))

namespace {

template <typename T> T *keep(T *block) {
    asm volatile("" : : "r"(block) : "memory");
    return block;
}

struct Plain {
    char bytes[48];
};

struct alignas(128) Aligned {
    char bytes[256];
};

volatile size_t too_much = SIZE_MAX / 4;

} // namespace

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it leaks on purpose

SITE void refused() {
    try {
        keep(new char[too_much]);
    } catch (const std::bad_alloc &) {
        std::puts("caught");
    }
}

SITE void deleted() {
    for (int i = 0; i < 100; i++) {
        delete keep(new Plain);
        delete[] keep(new char[1000]);
        delete keep(new Aligned);
        delete keep(new (std::nothrow) Plain);
    }
    keep<void>(nullptr);
}

SITE void leaked() {
    keep(new Plain);
    keep(new char[1000]);
    keep(new Aligned);
    keep(new (std::nothrow) Aligned[2]);
}

// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

SITE void by_mallocx() {
    auto mallocx = reinterpret_cast<void *(*)(size_t, int)>(dlsym(RTLD_DEFAULT, "mallocx"));
    auto rallocx = reinterpret_cast<void *(*)(void *, size_t, int)>(dlsym(RTLD_DEFAULT, "rallocx"));
    auto sdallocx =
        reinterpret_cast<void (*)(void *, size_t, int)>(dlsym(RTLD_DEFAULT, "sdallocx"));
    if (mallocx && rallocx && sdallocx) {
        sdallocx(mallocx(700, 0), 700, 0);
        keep(rallocx(mallocx(50, 0), 9000000, 0));
    }
}

int main(int count, char **) {
    refused();
    deleted();
    leaked();
    if (count > 1)
        by_mallocx();
}
