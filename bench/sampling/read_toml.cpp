// Parses TOML with cpptoml.
#include <limits> // cpptoml.h needs it first

#include <cpptoml.h>

#include "driver.h"

unsigned long process(const unsigned char *contents, size_t size) {
    std::istringstream text(std::string(contents, contents + size));
    const auto document = cpptoml::parser(text).parse();
    unsigned long sum = 0;
    for (const auto &entry : *document) sum += entry.first.size();
    return sum;
}
