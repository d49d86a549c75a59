// Allocates through new and delete, from a member of a template. It needs no C++ library.
#include <stdlib.h>

void *operator new(size_t size) {
    return malloc(size);
}

void operator delete(void *block) noexcept {
    free(block);
}

namespace shapes {
template <int Size> struct Box {
    char contents[Size];

    __attribute__((noinline)) static Box *make() {
        static Box *volatile latest;
        latest = new Box; // line: makes
        return latest;
    }
};
} // namespace shapes

int main() {
    for (int i = 0; i < 10; i++) {
        shapes::Box<100>::make();
        delete shapes::Box<3000>::make(); // NOLINT(clang-analyzer-unix.MismatchedDeallocator)
    }
    return 7;
}
