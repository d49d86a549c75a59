// Throws for Microsoft's ABI. Its library is not at hand, so the few parts of it that a throw needs
// are declared here, with the layout that they have there.
// NOLINTBEGIN(misc-non-private-member-variables-in-classes)
namespace std {
class exception {
  public:
    explicit exception(const char *text) : message(text) {
    }
    virtual ~exception() {
    }
    virtual const char *what() const {
        return message ? message : "Unknown exception";
    }

  private:
    const char *message;
};

struct runtime_error : exception {
    using exception::exception;
};
} // namespace std

struct Padding {
    long long words[3] = {};
    virtual void pad() {
    }
};

template <typename T> struct Overriding : Padding, std::exception {
    Overriding() : exception("not this") {
    }
    const char *what() const override {
        return "a literal";
    }
};

void operator delete(void *, decltype(sizeof 0)) noexcept {
}

extern const void *const type_info_methods __asm__("??_7type_info@@6B@") = nullptr;

extern "C" void throw_standard() {
    throw std::runtime_error("no level castle");
}

extern "C" void throw_overriding() {
    throw Overriding<int>();
}

extern "C" void throw_pointer() {
    throw "only text";
}
// NOLINTEND(misc-non-private-member-variables-in-classes)
