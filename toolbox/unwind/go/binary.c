#include "unwind/go/binary.h"

#include "base/alloc.h"
#include "base/text.h"

enum {
    BUILD_INFO_HEADER_BYTES = 32,
    BUILD_INFO_SEARCH_BYTES = 65536,
    BUILD_INFO_IS_INLINE = 2, /* from Go 1.18 */
    WRITABLE_SEGMENTS_MAX = 4,
    TABLE_HEADER_MAX_BYTES = 256,
};

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

struct build_info {
    char magic[14];
    uint8_t pointer_size, flags;
    uint64_t version_header, modules_header; /* unless they are inline */
    uint8_t version_length;
    char version[127];
};

/* runtime.pcHeader. The offsets are from its start. */
struct table_header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, unused;
    uint64_t names, units, files, values, functions;
};

/* Words of runtime.moduledata. A slice takes three, and the end of a range follows its start. */
enum {
    MODULE_NAMES = 1,
    MODULE_UNITS = 4,
    MODULE_FILES = 7,
    MODULE_VALUES = 10,
    MODULE_FUNCTIONS = 13,
    MODULE_MAX_PC = 21,
    MODULE_TEXT = 22,
    MODULE_DATA = 26,
    MODULE_BSS = 28,
    /* Go 1.20 put two words before these. */
    MODULE_TYPES = 35,
    MODULE_FUNCTION_DATA = 38,
};

static bool is_build_info(void *context, uint64_t address, const uint64_t *words)
{
    (void)context, (void)address;
    return memcmp(words, "\xff Go buildinf:\x08", 15) == 0;
}

/* Looks at the start of each writable segment, and at the section first if there is one. */
static uint64_t find_in_data(struct go_image *image, const char *section, uint64_t max_bytes,
                             go_scan_test *test, void *context)
{
    struct address_range range;
    uint64_t found = 0;
    if (module_find_section(image->module, section, &range))
        found = go_image_scan(image, range, test, context);
    size_t tried = 0;
    for (size_t i = image->module->segments.count; !found && i-- > 0;) {
        const struct segment *segment = &image->module->segments.items[i];
        range = (struct address_range){segment->address, MIN(segment->file_size, max_bytes)};
        if (segment->flags & PF_W && tried++ < WRITABLE_SEGMENTS_MAX)
            found = go_image_scan(image, range, test, context);
    }
    return found;
}

/* A release is "go1.22.3", "go1.23rc1" or "go1.21.5 X:boringcrypto", and no "devel go1.24-abc". */
static void parse_version(struct go_binary *binary, const char *text)
{
    const char *number = text_after(text, "go1."), *shown = number ? text + strlen("go") : text;
    uint64_t minor;
    if (number && scan_u64(&number, &minor) == 0 && minor < 1000)
        binary->minor = (unsigned)minor;
    size_t length = number ? strcspn(shown, " ") : strlen(shown);
    for (size_t i = 0; i < MIN(length, sizeof(binary->version) - 1); i++)
        binary->version[i] = (char)(shown[i] >= ' ' && shown[i] <= '~' ? shown[i] : '?');
}

/* False if it is not a Go program. */
static bool read_version(struct go_binary *binary)
{
    struct go_image *image = &binary->image;
    uint64_t address =
        find_in_data(image, ".go.buildinfo", BUILD_INFO_SEARCH_BYTES, is_build_info, NULL);
    struct build_info info = {0};
    if (!address || !go_image_read(image, address, &info, BUILD_INFO_HEADER_BYTES))
        return module_find_section(image->module, ".gopclntab", &(struct address_range){0});
    bool is_read;
    if (info.flags & BUILD_INFO_IS_INLINE) {
        address += BUILD_INFO_HEADER_BYTES;
        is_read = GO_IMAGE_READ(image, address, &info.version_length) &&
                  info.version_length < sizeof(info.version) &&
                  go_image_read(image, address + 1, info.version, info.version_length);
    } else {
        is_read = go_image_string(image, info.version_header, info.version, sizeof(info.version));
    }
    if (is_read)
        parse_version(binary, info.version);
    return true;
}

struct module_search {
    struct go_image *image;
    uint32_t magic;
    struct table_header header;
};

/* It starts with the header's address, and then the slice of the names, which follow the header. */
static bool is_module_data(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct module_search *search = context;
    uint64_t distance = words[1] - words[0];
    return distance >= sizeof(search->header) && distance <= TABLE_HEADER_MAX_BYTES &&
           words[2] == words[3] &&
           GO_IMAGE_READ(search->image, words[0] - search->image->bias, &search->header) &&
           search->header.magic == search->magic && search->header.names == distance;
}

static struct address_range slice_at(const uint64_t *words, uint64_t bias, size_t item_size)
{
    return (struct address_range){words[0] - bias, words[1] * item_size};
}

static struct address_range range_at(const uint64_t *words, uint64_t bias)
{
    return (struct address_range){words[0] - bias, words[1] > words[0] ? words[1] - words[0] : 0};
}

static bool find_tables(struct go_binary *binary, struct go_image *image)
{
    bool is_old = binary->minor < 20;
    struct module_search search = {.image = image, .magic = is_old ? MAGIC_GO_1_18 : MAGIC_GO_1_20};
    uint64_t address = find_in_data(image, binary->minor < 26 ? ".noptrdata" : ".go.module",
                                    UINT64_MAX, is_module_data, &search);
    uint64_t words[MODULE_FUNCTION_DATA + 3], bias = image->bias;
    if (!address || !GO_IMAGE_READ(image, address, &words))
        return false;

    /* The index ends with the end of the code, unless the linker had to split the code up. */
    uint64_t count = search.header.function_count;
    struct address_range functions = slice_at(&words[MODULE_FUNCTIONS], bias, 1);
    uint32_t end;
    if (search.header.instruction_size != (UNWIND_X86 ? 1 : 4) || count == 0 ||
        count >= MIN(functions.size, UINT32_MAX) / 8 ||
        !GO_IMAGE_READ(image, functions.start + 8 * count, &end) ||
        words[MODULE_TEXT] + end != words[MODULE_MAX_PC])
        return false;

    const uint64_t *later = words + (is_old ? 0 : 2);
    binary->text = (struct address_range){words[MODULE_TEXT] - bias, end};
    binary->data = range_at(&words[MODULE_DATA], bias);
    binary->bss = range_at(&words[MODULE_BSS], bias);
    binary->types = range_at(&later[MODULE_TYPES], bias);
    binary->names = slice_at(&words[MODULE_NAMES], bias, 1);
    binary->units = slice_at(&words[MODULE_UNITS], bias, sizeof(uint32_t));
    binary->files = slice_at(&words[MODULE_FILES], bias, 1);
    binary->values = slice_at(&words[MODULE_VALUES], bias, 1);
    binary->functions = functions;
    binary->function_count = count;
    binary->function_data = later[MODULE_FUNCTION_DATA] - bias;
    return true;
}

struct go_binary *go_binary_open(struct module *module, struct space *space, uint64_t bias)
{
    struct go_binary *binary = xcalloc(1, sizeof(*binary));
    binary->image.module = module;
    if (!read_version(binary)) {
        go_binary_close(binary);
        return NULL;
    }
    if (go_is_supported(binary)) {
        struct go_image process = {.module = module, .space = space, .bias = bias};
        binary->has_pointers = find_tables(binary, &binary->image);
        binary->has_tables = binary->has_pointers || (space && find_tables(binary, &process));
    }
    return binary;
}

void go_binary_close(struct go_binary *binary)
{
    go_image_free(&binary->image);
    intern_free(&binary->texts);
    intern_free(&binary->place_keys);
    VEC_FREE(&binary->places);
    VEC_FREE(&binary->calls);
    free(binary);
}
