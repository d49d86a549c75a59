// Ends by an exception, or beside one, in the way that its argument names. With ONLY_ABI it uses
// nothing of the C++ library but its ABI, so that it can be linked with LLVM's.
// NOLINTBEGIN(misc-non-private-member-variables-in-classes)
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#ifndef ONLY_ABI
#include <stdexcept>
#include <string>
#endif
#if !defined(ONLY_ABI) && !defined(_WIN32)
#include <thread>
#endif

#define WAY(name) __attribute__((noinline)) static void name()

namespace game {
struct Literal : std::exception {
    const char *what() const noexcept override {
        return "a literal";
    }
};

struct Padding {
    virtual ~Padding() = default;
    long words[3] = {};
};

template <typename T> struct Member : Padding, virtual std::exception {
    const char *text = strdup("a member");
    const char *what() const noexcept override {
        return text;
    }
};

struct Plain {};
} // namespace game

WAY(literal) {
    throw game::Literal();
}

WAY(member) {
    throw game::Member<int>();
}

WAY(plain) {
    throw game::Plain();
}

WAY(pointer) {
    throw "only\ntext";
}

WAY(no_memory) {
    throw std::bad_alloc();
}

static void (*volatile hidden_literal)() = literal;

__attribute__((noinline)) static void promises() noexcept {
    hidden_literal();
}

WAY(own_handler) {
    std::set_terminate([] { abort(); });
    literal();
}

WAY(second) {
    try {
        plain();
    } catch (...) {
        literal();
    }
}

WAY(while_handling) {
    try {
        literal();
    } catch (...) {
        abort();
    }
}

WAY(after_handling) {
    try {
        literal();
    } catch (...) {
    }
    std::terminate();
}

#ifndef ONLY_ABI
struct Overriding : std::runtime_error {
    std::string text = "a string that is too long to be kept inline";
    Overriding() : std::runtime_error("not this") {
    }
    const char *what() const noexcept override {
        return text.c_str();
    }
};

struct Computing : std::runtime_error {
    using std::runtime_error::runtime_error;
    const char *what() const noexcept override {
        return getenv("HOME") ? "one" : "another";
    }
};

static std::exception_ptr kept;

WAY(standard) {
    throw std::out_of_range(std::string("no level ") + "castle");
}

WAY(overriding) {
    throw Overriding();
}

WAY(computing) {
    throw Computing("not this");
}

WAY(keep) {
    try {
        standard();
    } catch (...) {
        kept = std::current_exception();
    }
}

WAY(rethrown) {
    keep();
    std::rethrow_exception(kept);
}

WAY(after_keeping) {
    keep();
    std::terminate();
}
#endif

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*end)();
    } ways[] = {
        {"literal", literal},
        {"member", member},
        {"plain", plain},
        {"pointer", pointer},
        {"no_memory", no_memory},
        {"noexcept", promises},
        {"own_handler", own_handler},
        {"second", second},
        {"while_handling", while_handling},
        {"after_handling", after_handling},
#ifndef ONLY_ABI
        {"standard", standard},
        {"overriding", overriding},
        {"computing", computing},
        {"rethrown", rethrown},
        {"after_keeping", after_keeping},
#endif
#if !defined(ONLY_ABI) && !defined(_WIN32)
        {"thread", [] { std::thread(standard).join(); }},
#endif
    };
    for (const auto &way : ways)
        if (strcmp(argv[argc - 1], way.name) == 0)
            way.end();
    return 2;
}
// NOLINTEND(misc-non-private-member-variables-in-classes)
