/* Prints where an exception was thrown, although the code that throws knows nothing of unspool:
 *     c++ -g exceptions.cpp $(pkg-config --cflags --libs unspool) */
#define UNSPOOL_TRACE_THROWS
#include <unspool/unspool.hpp>

#include <iostream>
#include <map>

static int read_port(const std::map<std::string, std::string> &settings) {
    return std::stoi(settings.at("port"));
}

static void start_server(const std::map<std::string, std::string> &settings) {
    int port = read_port(settings);
    std::cout << "Listening on port " << port << '\n';
}

int main() { /* NOLINT(bugprone-exception-escape): naming a trace may run out of memory */
    try {
        start_server({{"port", "eighty"}});
    } catch (const std::exception &problem) {
        std::cout << "Cannot start: " << problem.what() << '\n'
                  << unspool::trace::of_current_exception();
    }
    for (const usp_trace_frame &frame : unspool::trace::current())
        if (frame.function && frame.frame_index == 0)
            std::cout << "Recovered in " << frame.function << ", line " << frame.line << '\n';
}
