/* Reads of a process's memory, through /proc/PID/mem and a cache of pages. */
#include "base/alloc.h"
#include "unwind/spaces.h"

/* A longer read would only push other pages out of the cache. */
enum {
    CACHED_READ_MAX_BYTES = 4 * MEMORY_PAGE_BYTES
};

static bool read_uncached(const struct space *space, uint64_t address, void *bytes, size_t length)
{
    return pread(space->memory_fd, bytes, length, (off_t)address) == (ssize_t)length;
}

static const struct cached_page *page_at(struct space *space, uint64_t address)
{
    struct spaces *all = space->all;
    if (!all->pages)
        all->pages = xcalloc(CACHED_PAGES, sizeof(*all->pages));
    /* Threads' stacks lie a power of two apart, so the low bits alone would all collide. */
    uint64_t slot = (address / MEMORY_PAGE_BYTES * 0x9e3779b97f4a7c15) >> 32;
    struct cached_page *page = &all->pages[slot % CACHED_PAGES];
    if (page->address != address || page->generation != all->generation) {
        page->address = address;
        page->generation = all->generation;
        page->is_readable = read_uncached(space, address, page->bytes, sizeof(page->bytes));
    }
    return page->is_readable ? page : NULL;
}

bool space_read(struct space *space, uint64_t address, void *bytes, size_t length)
{
    if (address + length < address)
        return false;
    if (length > CACHED_READ_MAX_BYTES)
        return read_uncached(space, address, bytes, length);
    for (size_t done = 0; done < length;) {
        size_t within = (address + done) % MEMORY_PAGE_BYTES;
        const struct cached_page *page = page_at(space, address + done - within);
        if (!page)
            return false;
        size_t part = MIN(length - done, MEMORY_PAGE_BYTES - within);
        memcpy((char *)bytes + done, page->bytes + within, part);
        done += part;
    }
    return true;
}

uint64_t space_word(struct space *space, uint64_t address)
{
    uint64_t word;
    return SPACE_READ(space, address, &word) ? word : 0;
}

bool space_read_text(struct space *space, uint64_t address, char *text, size_t size)
{
    /* A page at a time, since the one after the text's end may not be mapped. */
    for (size_t done = 0; done < size;) {
        size_t part = MIN(size - done, MEMORY_PAGE_BYTES - (address + done) % MEMORY_PAGE_BYTES);
        if (!space_read(space, address + done, text + done, part))
            break;
        if (memchr(text + done, '\0', part))
            return true;
        done += part;
    }
    if (size > 0)
        *text = '\0';
    return false;
}

void space_forget_pages(struct space *space)
{
    space->all->generation++;
}
