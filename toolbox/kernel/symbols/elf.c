#include <gelf.h>

#include "kernel/symbols/symbols.h"

enum {
    CODE_SEGMENTS_MAX = 64
};

struct segments {
    GElf_Phdr items[CODE_SEGMENTS_MAX];
    size_t count;
};

/* Returns whether they all fit. */
static bool read_code_segments(Elf *elf, struct segments *segments)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
            continue;
        if (segments->count == CODE_SEGMENTS_MAX)
            return false;
        segments->items[segments->count++] = header;
    }
    return true;
}

static bool file_offset_of(const struct segments *segments, uint64_t address, uint64_t *offset)
{
    for (size_t i = 0; i < segments->count; i++) {
        const GElf_Phdr *segment = &segments->items[i];
        if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz) {
            *offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

static Elf_Data *contents_of(Elf_Scn *section, unsigned type, struct symbol_table *table)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_type != type ||
        (header.sh_flags & SHF_COMPRESSED))
        return NULL;
    table->is_incomplete |= header.sh_size > SYMBOL_FILE_MAX_BYTES;
    if (table->is_incomplete)
        return NULL;
    /* libelf would hand out a pointer that is not aligned for the entries. */
    if (type != SHT_STRTAB && header.sh_offset % sizeof(uint32_t) != 0)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

static void add_functions(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
                          const struct segments *segments, struct symbol_table *table)
{
    Elf_Data *entries = contents_of(section, header->sh_type, table);
    Elf_Data *strings = contents_of(elf_getscn(elf, header->sh_link), SHT_STRTAB, table);
    GElf_Sym symbol;
    for (int i = 0; entries && strings && gelf_getsym(entries, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        uint64_t offset;
        /* One without a size would lend its name to all the stripped code after it. */
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_size == 0 || symbol.st_name >= strings->d_size ||
            !file_offset_of(segments, symbol.st_value, &offset))
            continue;
        const char *name = (const char *)strings->d_buf + symbol.st_name;
        size_t room = MIN(strings->d_size - symbol.st_name, SYMBOL_NAME_MAX);
        symbols_add(table, offset, symbol.st_size, name, strnlen(name, room));
    }
}

int symbols_parse_elf(void *bytes, size_t length, struct symbol_table *table)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(bytes, length);
    if (!elf || elf_kind(elf) != ELF_K_ELF) {
        elf_end(elf);
        return -ENOEXEC;
    }
    struct segments segments = {0};
    table->is_incomplete |= !read_code_segments(elf, &segments);
    /* One of each, as ELF allows. The exported name is the better known of two for one function. */
    static const unsigned types[] = {SHT_SYMTAB, SHT_DYNSYM};
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        GElf_Shdr header;
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
            if (gelf_getshdr(section, &header) && header.sh_type == types[i]) {
                add_functions(elf, section, &header, &segments, table);
                break;
            }
        }
    }
    elf_end(elf);
    symbols_sort(table);
    return 0;
}
