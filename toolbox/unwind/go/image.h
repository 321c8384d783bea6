/* Reads of a Go program's constant data, by the file's own addresses. */
#pragma once

#include "unwind/space.h"

/* Start from {.module}, and end with go_image_free(). */
struct go_image {
    struct module *module;
    /*
     * Some linkers leave the pointers of a position-independent program as 0 in the file. For such
     * a file this is set, and the process is read in its place.
     */
    struct space *space;
    uint64_t bias;
    struct go_page *pages; /* of the file */
};

bool go_image_read(struct go_image *image, uint64_t address, void *bytes, size_t length);
#define GO_IMAGE_READ(image, address, object)                                                      \
    go_image_read(image, address, object, sizeof(*(object)))
/* These give 0 for what cannot be read. */
uint64_t go_image_word(struct go_image *image, uint64_t address);
uint64_t go_image_pointer(struct go_image *image, uint64_t address);
/* The bytes from there to the end of a page, which last until the next read. NULL on failure. */
const uint8_t *go_image_peek(struct go_image *image, uint64_t address, size_t *length);

/* Reads a Go string by the address of its header. False unless it fits and is printable ASCII. */
bool go_image_string(struct go_image *image, uint64_t header, char *text, size_t size);

enum {
    GO_SCAN_WINDOW = 4
};

/* It gets the GO_SCAN_WINDOW words that start at the address. Pointers among them hold the bias. */
typedef bool go_scan_test(void *context, uint64_t address, const uint64_t *words);
/* The first aligned address that passes the test, or 0. Only the first 128 MiB are searched. */
uint64_t go_image_scan(struct go_image *image, struct address_range range, go_scan_test *test,
                       void *context);

void go_image_free(struct go_image *image);
