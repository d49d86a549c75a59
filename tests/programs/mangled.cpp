/* The corners of C++ that are newer than the written grammars of mangled names. */
#if __cplusplus >= 202002L

template <typename T>
concept Small = sizeof(T) <= 8;

namespace outer {
inline namespace v2 {

template <typename... Parts> struct Box {
    template <typename T> explicit operator T() const {
        return T();
    }
    static int count(Parts... parts) {
        return (static_cast<int>(parts) + ...);
    }
};

#ifndef _MSC_VER
struct [[gnu::abi_tag("tagged")]] Tagged;
#endif
struct Tagged {
    virtual int get() &&noexcept;
};

int Tagged::get() &&noexcept {
    return 1;
}

} // namespace v2
} // namespace outer

template <Small T, auto Value> auto constrained(T value) -> decltype(value + Value) {
    return value + Value;
}

int call(int (*function)() noexcept, int (outer::Tagged::*)() &&) {
    return function();
}

static int closures() {
    auto plain = [](int value) { return value; };
    auto templated = []<typename T>(T value, auto... more) { return value + sizeof...(more); };
    return plain(1) + static_cast<int>(templated(1U, 'a', 2.0));
}

int use() {
    return closures() + constrained<char, 3>('a') + outer::Box<int, char>::count(1, 'a') +
           static_cast<int>(outer::Box<int>()) + outer::Tagged().get();
}

#endif
