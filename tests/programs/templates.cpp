// Functions in all the places where C++ compilers put their debug entries.
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace shop {
namespace {

class Basket {
    std::map<std::string, int> items;

  public:
    __attribute__((noinline)) int add(const std::string &name) {
        return ++items[name];
    }
};

} // namespace

int count(std::vector<std::string> names) {
    struct Local {
        __attribute__((noinline)) static int twice(int value) {
            return value * 2;
        }
    };
    Basket basket;
    std::function<int(const std::string &)> add = [&](const auto &name) {
        return basket.add(name);
    };
    std::sort(names.begin(), names.end(), [](auto &a, auto &b) { return a.size() < b.size(); });
    return Local::twice(add(names.at(0)));
}

} // namespace shop

int main(int count, char **words) {
    return shop::count({words, words + count}) == 0;
}
