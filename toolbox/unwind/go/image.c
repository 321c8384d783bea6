#include "unwind/go/image.h"

#include "base/alloc.h"

/* A large program has 100 MB of tables, of which a profile needs a few pages. */
enum {
    PAGE_BYTES = 4096,
    PAGE_COUNT = 256,
    SCAN_WORDS = 8192,
};

#define SCAN_MAX_BYTES (128 * MIB)

/* The part of a page that lies in one segment. */
struct go_page {
    struct address_range range;
    uint8_t bytes[PAGE_BYTES];
};

static bool load_page(struct module *module, uint64_t address, struct go_page *page)
{
    page->range.size = 0;
    VEC_FOREACH (segment, &module->segments) {
        if (address < segment->address || address - segment->address >= segment->file_size)
            continue;
        uint64_t start = MAX(address - address % PAGE_BYTES, segment->address);
        uint64_t size =
            MIN(PAGE_BYTES - start % PAGE_BYTES, segment->file_size - (start - segment->address));
        if (!module_read(module, start, page->bytes, size))
            return false;
        page->range = (struct address_range){start, size};
        return true;
    }
    return false;
}

const uint8_t *go_image_peek(struct go_image *image, uint64_t address, size_t *length)
{
    if (!image->pages)
        image->pages = xcalloc(PAGE_COUNT, sizeof(*image->pages));
    struct go_page *page = &image->pages[address / PAGE_BYTES % PAGE_COUNT];
    if (address - page->range.start >= page->range.size && !load_page(image->module, address, page))
        return NULL;
    *length = page->range.size - (address - page->range.start);
    return page->bytes + (address - page->range.start);
}

bool go_image_read(struct go_image *image, uint64_t address, void *bytes, size_t length)
{
    if (image->space)
        return space_read(image->space, address + image->bias, bytes, length);
    for (size_t done = 0, available = 0; done < length; done += available) {
        const uint8_t *part = go_image_peek(image, address + done, &available);
        if (!part)
            return false;
        memcpy((char *)bytes + done, part, MIN(available, length - done));
    }
    return true;
}

uint64_t go_image_word(struct go_image *image, uint64_t address)
{
    uint64_t word;
    return GO_IMAGE_READ(image, address, &word) ? word : 0;
}

uint64_t go_image_pointer(struct go_image *image, uint64_t address)
{
    uint64_t word = go_image_word(image, address);
    return word ? word - image->bias : 0;
}

bool go_image_string(struct go_image *image, uint64_t header, char *text, size_t size)
{
    uint64_t length = go_image_word(image, header + sizeof(uint64_t));
    if (length == 0 || length >= size ||
        !go_image_read(image, go_image_pointer(image, header), text, length))
        return false;
    text[length] = '\0';
    for (size_t i = 0; i < length; i++) {
        if (text[i] < ' ' || text[i] > '~')
            return false;
    }
    return true;
}

uint64_t go_image_scan(struct go_image *image, struct address_range range, go_scan_test *test,
                       void *context)
{
    AUTO_FREE uint64_t *words = xcalloc(SCAN_WORDS, sizeof(*words));
    uint64_t padding = MIN(-range.start % sizeof(*words), range.size);
    uint64_t address = range.start + padding;
    uint64_t left = MIN(range.size - padding, SCAN_MAX_BYTES) / sizeof(*words);
    while (left >= GO_SCAN_WINDOW) {
        size_t count = MIN(left, SCAN_WORDS);
        if (!go_image_read(image, address, words, count * sizeof(*words)))
            return 0;
        for (size_t i = 0; i + GO_SCAN_WINDOW <= count; i++, left--, address += sizeof(*words)) {
            if (test(context, address, &words[i]))
                return address;
        }
    }
    return 0;
}

void go_image_free(struct go_image *image)
{
    free(TAKE_POINTER(image->pages));
}
