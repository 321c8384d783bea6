#include "output/tar.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

enum {
    BLOCK_BYTES = 512,
    TYPE_FILE = '0',
    TYPE_FOLDER = '5',
    TYPE_LONG_NAME = 'L', /* its content is the name of the next entry */
};

struct header {
    char name[100], mode[8], uid[8], gid[8], size[12], modified[12], checksum[8];
    char type;
    char link[100], magic[8];
    char unused[247];
};

_Static_assert(sizeof(struct header) == BLOCK_BYTES, "a header is one block");

static const char zeros[BLOCK_BYTES];

/* In octal where that fits, and otherwise in binary with the top bit set. */
static void set_number(char *field, size_t length, uint64_t number)
{
    bool fits = number >> (3 * (length - 1)) == 0;
    for (size_t i = length - fits; i-- > 0; number >>= fits ? 3 : 8)
        field[i] = (char)(fits ? '0' + (number & 7) : number & 0xff);
    if (!fits)
        field[0] = (char)0x80;
}

static void write_header(struct output *out, char type, const struct tar_entry *entry)
{
    struct header header = {.type = type, .magic = "ustar  "};
    memcpy(header.name, entry->path, MIN(strlen(entry->path), sizeof(header.name)));
    set_number(header.mode, sizeof(header.mode), entry->mode & ACCESSPERMS);
    set_number(header.uid, sizeof(header.uid), 0);
    set_number(header.gid, sizeof(header.gid), 0);
    set_number(header.size, sizeof(header.size), entry->size);
    set_number(header.modified, sizeof(header.modified), (uint64_t)MAX(entry->modified_sec, 0));
    memset(header.checksum, ' ', sizeof(header.checksum));
    uint64_t sum = 0;
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const uint8_t *)&header)[i];
    set_number(header.checksum, sizeof(header.checksum), sum);
    header.checksum[sizeof(header.checksum) - 1] = '\0';
    output_raw(out, &header, sizeof(header));
}

void tar_begin_entry(struct output *out, const struct tar_entry *entry)
{
    AUTO_FREE char *path = xasprintf("%s%s", entry->path, S_ISDIR(entry->mode) ? "/" : "");
    struct tar_entry name = {.path = "././@LongLink", .size = strlen(path) + 1};
    if (name.size > sizeof((struct header){0}.name)) {
        write_header(out, TYPE_LONG_NAME, &name);
        output_raw(out, path, name.size);
        tar_end_entry(out, &name);
    }
    struct tar_entry named = *entry;
    named.path = path;
    write_header(out, S_ISDIR(entry->mode) ? TYPE_FOLDER : TYPE_FILE, &named);
}

void tar_end_entry(struct output *out, const struct tar_entry *entry)
{
    output_raw(out, zeros, (BLOCK_BYTES - entry->size % BLOCK_BYTES) % BLOCK_BYTES);
}

void tar_end(struct output *out)
{
    output_raw(out, zeros, sizeof(zeros));
    output_raw(out, zeros, sizeof(zeros));
}
