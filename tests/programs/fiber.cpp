// Crashes in a fiber of Boost.Context.
#include <boost/context/fiber.hpp>

static int *volatile nowhere = reinterpret_cast<int *>(16);

extern "C" __attribute__((noinline)) void fault() {
    *nowhere = 1;
}

int main() {
    boost::context::fiber fiber{[](boost::context::fiber &&caller) {
        fault();
        return std::move(caller);
    }};
    fiber = std::move(fiber).resume();
}
