#include "base/map.h"

#include <string.h>

#include "os/memory.h"

bool pk_map_reserve(struct pk_map *map, size_t count) {
    if (count > SIZE_MAX / 8 / sizeof *map->slots) return false;
    struct pk_map grown = {.capacity = 16, .count = map->count};
    while (count * 3 >= grown.capacity * 2) grown.capacity *= 2;
    if (grown.capacity <= map->capacity) return true;
    grown.slots = pk_pages_alloc(grown.capacity * sizeof *grown.slots);
    if (!grown.slots) return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value) *pk_map_probe(&grown, map->slots[i].key) = map->slots[i];
    pk_map_deinit(map);
    *map = grown;
    return true;
}

void pk_map_clear(struct pk_map *map) {
    if (map->count) memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void pk_map_deinit(struct pk_map *map) {
    pk_pages_free(map->slots, map->capacity * sizeof *map->slots);
    *map = (struct pk_map){0};
}
