// For each line of the input, which is a number of rounds, each of two threads makes up lines of
// words, indexes them and drops the index so many times. It prints the seconds that this took.
#include <chrono>
#include <cstdio>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Index = std::map<std::string, std::vector<int>>;

std::string make_line(std::minstd_rand &random) {
    std::string line;
    for (int word = 0; word < 12; word++)
        line += "a_rather_long_word_" + std::to_string(random() % 3000) + " ";
    return line;
}

void add_line(Index &index, const std::string &line, int number) {
    std::istringstream words(line);
    for (std::string word; words >> word;)
        index[word].push_back(number);
}

void work(long rounds, unsigned seed) {
    std::minstd_rand random(seed);
    size_t words = 0;
    for (long round = 0; round < rounds; round++) {
        Index index;
        for (int number = 0; number < 1000; number++)
            add_line(index, make_line(random), number);
        words += index.size();
    }
    std::printf("%zu\n", words);
}

} // namespace

int main() {
    for (long rounds; std::cin >> rounds;) {
        auto started = std::chrono::steady_clock::now();
        std::thread other(work, rounds, 1);
        work(rounds, 2);
        other.join();
        std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
        std::printf("seconds %f\n", taken.count());
        std::fflush(stdout);
    }
}
