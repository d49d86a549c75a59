// The part of windows_crashes.c that throws.
#include <stdexcept>

extern "C" void throw_error() {
    throw std::out_of_range("no such shelf");
}
