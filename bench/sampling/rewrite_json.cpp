// Parses JSON with nlohmann's library, and writes it again.
#include <nlohmann/json.hpp>

#include "driver.h"

unsigned long process(const unsigned char *contents, size_t size) {
    const auto document = nlohmann::json::parse(contents, contents + size, nullptr, false);
    return document.is_discarded() ? 0 : document.dump().size();
}
