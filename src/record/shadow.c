#include "record/shadow.h"

#include <sys/uio.h>

enum {
    MAX_FRAME_BYTES = 64 << 20, // further up the stack than this, rbp is not a frame pointer
};

void pk_shadow_start(struct pk_shadow *shadow, pid_t tid) {
    shadow->tid = tid;
    shadow->n_pages = 0;
    memset(shadow->slots, 0, sizeof shadow->slots);
}

static uint8_t *find_page(struct pk_shadow *shadow, uint64_t number) {
    size_t slot = (number * 0x9e3779b97f4a7c15 >> 32) % PK_SHADOW_SLOTS;
    for (; shadow->slots[slot]; slot = (slot + 1) % PK_SHADOW_SLOTS)
        if (shadow->page_numbers[shadow->slots[slot] - 1] == number)
            return shadow->pages[shadow->slots[slot] - 1];
    if (shadow->n_pages == PK_SHADOW_MAX_PAGES) return NULL;

    uint8_t *page = shadow->pages[shadow->n_pages];
    const struct iovec copy = {page, PK_SHADOW_PAGE_BYTES};
    const struct iovec original = {(void *)(number * PK_SHADOW_PAGE_BYTES), PK_SHADOW_PAGE_BYTES};
    if (process_vm_readv(shadow->tid, &copy, 1, &original, 1, 0) != PK_SHADOW_PAGE_BYTES) return NULL;
    shadow->page_numbers[shadow->n_pages++] = number;
    shadow->slots[slot] = (uint16_t)shadow->n_pages;
    return page;
}

/* Where the address is held, and in `*size` how many of the bytes wanted follow it there. */
static uint8_t *find_run(struct pk_shadow *shadow, uint64_t address, size_t *size) {
    uint8_t *page = find_page(shadow, address / PK_SHADOW_PAGE_BYTES);
    size_t offset = address % PK_SHADOW_PAGE_BYTES;
    *size = PK_MIN(*size, PK_SHADOW_PAGE_BYTES - offset);
    return page ? page + offset : NULL;
}

bool pk_shadow_read(struct pk_shadow *shadow, uint64_t address, void *to, size_t size) {
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done;
        const uint8_t *held = find_run(shadow, address + done, &step);
        if (!held) return false;
        memcpy((uint8_t *)to + done, held, step);
    }
    return true;
}

bool pk_shadow_write(struct pk_shadow *shadow, uint64_t address, const void *from, size_t size) {
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done;
        uint8_t *held = find_run(shadow, address + done, &step);
        if (!held) return false;
        memcpy(held, (const uint8_t *)from + done, step);
    }
    return true;
}

size_t pk_shadow_walk_frames(struct pk_shadow *shadow, uint64_t rbp, uint64_t rsp, uint64_t *frames,
                             size_t limit) {
    struct {
        uint64_t callers_rbp, return_address;
    } frame;
    size_t n = 0;
    while (n < limit && rbp - rsp < MAX_FRAME_BYTES && pk_shadow_read(shadow, rbp, &frame, sizeof frame) &&
           frame.return_address) {
        frames[n++] = frame.return_address;
        rsp = rbp + sizeof frame;
        rbp = frame.callers_rbp;
    }
    return n;
}
