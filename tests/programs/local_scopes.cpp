// Crashes inside a chain of inlined functions, to which GCC gives no linkage names.
#define INLINED __attribute__((always_inline))

volatile int *volatile nowhere;

namespace outer {
namespace {

struct Parser {
    struct Token;
    INLINED static void run() {
        *nowhere = 1;
    }
};

struct Parser::Token {
    static void run();
};

INLINED inline void Parser::Token::run() {
    Parser::run();
}

template <int N> union Writer {
    INLINED static void run() {
        Parser::Token::run();
    }
};

} // namespace

INLINED static inline void helper() {
    Writer<3>::run();
}

__attribute__((noinline)) void work() {
    struct Local {
        INLINED static void run() {
            helper();
        }
    };
    auto lambda = []() INLINED { Local::run(); };
    lambda();
}

} // namespace outer

int main() {
    outer::work();
}
