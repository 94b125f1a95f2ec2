// follow.py as a program. It reads one JSON object a line, and answers each with one.
//
//   g++ -O2 -o follow planners/follow.cpp
//   corner sweep --planner exec:./follow
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

// Every number under a key, flattened. It saves this example a dependency; a real planner would use a JSON library.
std::vector<double> numbers(const std::string& line, const std::string& key) {
    std::vector<double> values;
    const auto found = line.find('"' + key + "\":");
    if (found == std::string::npos) return values;
    for (const char* at = line.c_str() + found + key.size() + 3; *at && *at != '"' && *at != '}';) {
        char* end;
        const double value = std::strtod(at, &end);
        if (end != at) values.push_back(value);
        at = end != at ? end : at + 1;
    }
    return values;
}

int main() {
    enum { X, Y, VX, VY, HEADING, LENGTH, WIDTH, COLUMNS };
    double time_gap = 1.2;
    std::cout.precision(17);
    for (std::string line; std::getline(std::cin, line);) {
        if (line.find("\"type\":\"reset\"") != std::string::npos) {
            for (double given : numbers(line, "time_gap")) time_gap = given;  // from --planner-arg
            std::cout << "{}" << std::endl;  // endl flushes; without that, both sides would wait
            continue;
        }
        const auto ego = numbers(line, "ego"), others = numbers(line, "others");
        const auto edges = numbers(line, "lane_edges");
        double to_centre = INFINITY;
        for (size_t lane = 0; lane + 1 < edges.size(); ++lane) {
            const double offset = (edges[lane] + edges[lane + 1]) / 2 - ego[Y];
            if (std::abs(offset) < std::abs(to_centre)) to_centre = offset;
        }
        double acceleration = 0.5 * (numbers(line, "desired_speed")[0] - ego[VX]);
        for (size_t row = 0; row < others.size(); row += COLUMNS) {
            const double* other = &others[row];
            if (other[X] <= ego[X] || std::abs(other[Y] - ego[Y]) >= (ego[WIDTH] + other[WIDTH]) / 2 + 0.5) continue;
            const double gap = other[X] - ego[X] - (ego[LENGTH] + other[LENGTH]) / 2;
            acceleration = std::min(acceleration, 0.1 * (gap - 2 - time_gap * ego[VX]) + 0.8 * (other[VX] - ego[VX]));
        }
        const double steering = 0.002 * to_centre - 0.15 * ego[HEADING];
        std::cout << "{\"action\":[" << acceleration << "," << steering << "]}" << std::endl;
    }
}
