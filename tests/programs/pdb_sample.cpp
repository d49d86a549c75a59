// Needs no C library. Its inlined calls nest, and have parameters of many kinds of type.
#define INLINED inline __attribute__((always_inline))
#define KEPT __attribute__((noinline))

#ifdef __i386__
#define STDCALL __stdcall
#else
#define STDCALL
#endif

volatile int sink;

namespace shapes {

enum class Fill { solid };
union Bits {
    int whole;
};
struct Point {
    int x;
};

class Circle {
  public:
    INLINED void draw(const Point &at, Fill, Bits *, unsigned long long scale) const {
        sink = at.x;
        sink = radius * (int)scale;
    }
    // NOLINTNEXTLINE(misc-non-private-member-variables-in-classes): it is an aggregate
    int radius;
};

INLINED void visit(int (*callback)(void *, const char *), Point &&, const wchar_t *const *, bool,
                   int Point::*, volatile double *) {
    sink = callback != nullptr;
}

INLINED void paint() {
    sink = 1;
    Circle{sink}.draw(Point{sink}, Fill::solid, nullptr, 3);
    visit(nullptr, Point{}, nullptr, true, &Point::x, nullptr);
    sink = 2;
}

KEPT int render(int count, char) {
    for (int i = 0; i < count; i++) {
        sink = i;
        paint();
    }
    return sink;
}

} // namespace shapes

// Copies that are not inlined, whose mangled names say what the parameter lists must be.
auto draw_copy = &shapes::Circle::draw;
auto visit_copy = &shapes::visit;
auto paint_copy = &shapes::paint;

static KEPT int hidden(int value) {
    sink = value;
    return sink * 7;
}

extern "C" KEPT int STDCALL decorated(int a, int b) {
    return hidden(a) + hidden(b + sink);
}

extern "C" KEPT int twin_a() {
    return sink + 99;
}
extern "C" KEPT int twin_b() {
    return sink + 99;
}

extern "C" const char *start() {
    sink = shapes::render(sink, 'x') + decorated(sink, 2) + twin_a() + twin_b();
    return "a string constant";
}
