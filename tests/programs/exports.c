/* Two exported functions, each followed by one that is not. */
#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

int start(int x);
int hidden_leaf(int x);
EXPORTED int exported_leaf(int x);
EXPORTED int exported_caller(int x);

static volatile int sink;

__attribute__((noinline)) int exported_leaf(int x) {
    while (x > sink)
        sink = x--;
    return x * 3;
}

__attribute__((noinline)) int hidden_leaf(int x) {
    return x * sink;
}

__attribute__((noinline)) int exported_caller(int x) {
    return hidden_leaf(x) + exported_leaf(x);
}

int start(int x) {
    return exported_caller(x) + 1;
}
