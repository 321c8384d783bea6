#include "unwind/module.h"

#include <gelf.h>

#include "base/alloc.h"
#include "base/text.h"
#include "unwind/native/call_frames.h"

#define DELETED_MARK " (deleted)"

enum {
    HEADERS_MAX = 1024,
    BUILD_ID_MAX_BYTES = 64,
    NOTES_MAX_BYTES = 65536,
};

/* libelf would inflate a compressed one, and misalign the entries of one at an odd offset. */
static Elf_Data *contents_of(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || (header.sh_flags & SHF_COMPRESSED) ||
        header.sh_size > SYMBOL_FILE_MAX_BYTES)
        return NULL;
    bool has_entries = header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM;
    if (has_entries && header.sh_offset % sizeof(uint32_t) != 0)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

/* By name if there is one, and else by type. */
static Elf_Scn *find_section(Elf *elf, const char *name, unsigned type, GElf_Shdr *header)
{
    size_t names = 0;
    if (!elf || (name && elf_getshdrstrndx(elf, &names) < 0))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) &&
            (name ? text_equal(elf_strptr(elf, names, header->sh_name), name)
                  : header->sh_type == type))
            return section;
    return NULL;
}

Elf_Data *elf_section_bytes(Elf *elf, const char *name)
{
    GElf_Shdr header;
    return contents_of(find_section(elf, name, 0, &header));
}

bool elf_each_symbol(Elf *elf, unsigned table_type,
                     void (*visit)(void *context, const struct elf_symbol *symbol), void *context)
{
    GElf_Shdr header;
    Elf_Data *entries = contents_of(find_section(elf, NULL, table_type, &header));
    Elf_Data *strings = entries ? contents_of(elf_getscn(elf, header.sh_link)) : NULL;
    const char *last_nul = strings ? memrchr(strings->d_buf, '\0', strings->d_size) : NULL;
    if (!last_nul)
        return false;
    const char *names = strings->d_buf;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);
        if (entry.st_shndx != SHN_UNDEF && entry.st_name < (size_t)(last_nul - names))
            visit(context, &(struct elf_symbol){names + entry.st_name,
                                                {entry.st_value, entry.st_size},
                                                type == STT_FUNC || type == STT_GNU_IFUNC});
    }
    return true;
}

struct symbol_search {
    const char *text;
    void (*visit)(void *context, const char *name, struct address_range range);
    void *context;
    struct address_range range;
    bool is_found;
};

static void match_name(void *context, const struct elf_symbol *symbol)
{
    struct symbol_search *search = context;
    if (!search->is_found && *symbol->name == *search->text &&
        text_equal(symbol->name, search->text)) {
        search->range = symbol->range;
        search->is_found = true;
    }
}

bool module_find_symbol(struct module *module, const char *name, struct address_range *range)
{
    struct symbol_search search = {.text = name};
    elf_each_symbol(module->elf, SHT_DYNSYM, match_name, &search);
    if (!search.is_found)
        elf_each_symbol(module->elf, SHT_SYMTAB, match_name, &search);
    *range = search.range;
    return search.is_found;
}

static void match_prefix(void *context, const struct elf_symbol *symbol)
{
    struct symbol_search *search = context;
    if (text_after(symbol->name, search->text))
        search->visit(search->context, symbol->name, symbol->range);
}

void module_each_symbol(struct module *module, const char *prefix,
                        void (*visit)(void *context, const char *name, struct address_range range),
                        void *context)
{
    struct symbol_search search = {.text = prefix, .visit = visit, .context = context};
    elf_each_symbol(module->elf, SHT_DYNSYM, match_prefix, &search);
    elf_each_symbol(module->elf, SHT_SYMTAB, match_prefix, &search);
}

bool module_find_section(struct module *module, const char *name, struct address_range *range)
{
    GElf_Shdr header;
    if (!find_section(module->elf, name, 0, &header))
        return false;
    *range = (struct address_range){header.sh_addr, header.sh_size};
    return true;
}

bool module_find_segment(const struct module *module, unsigned type, struct address_range *range)
{
    GElf_Phdr header;
    for (int i = 0; module->elf && i < HEADERS_MAX && gelf_getphdr(module->elf, i, &header); i++) {
        if (header.p_type == type) {
            *range = (struct address_range){header.p_vaddr, header.p_memsz};
            return true;
        }
    }
    return false;
}

static bool find_offset(const struct module *module, uint64_t address, uint64_t length,
                        uint64_t *offset)
{
    VEC_FOREACH (segment, &module->segments) {
        uint64_t within = address - segment->address;
        if (address >= segment->address && within <= segment->file_size &&
            length <= segment->file_size - within) {
            *offset = segment->offset + within;
            return true;
        }
    }
    return false;
}

bool module_read(struct module *module, uint64_t address, void *bytes, size_t length)
{
    uint64_t offset;
    if (!find_offset(module, address, length, &offset))
        return false;
    if (module->fd >= 0)
        return pread(module->fd, bytes, length, (off_t)offset) == (ssize_t)length;
    if (offset > module->image.length || length > module->image.length - offset)
        return false;
    memcpy(bytes, buffer_text(&module->image) + offset, length);
    return true;
}

const void *module_load(struct module *module, uint64_t address, uint64_t length)
{
    uint64_t offset;
    if (length > SYMBOL_FILE_MAX_BYTES || !find_offset(module, address, length, &offset))
        return NULL;
    AUTO_FREE char *bytes = xcalloc(1, length + 1);
    if (!module_read(module, address, bytes, length))
        return NULL;
    VEC_PUSH(&module->loaded, bytes);
    return TAKE_POINTER(bytes);
}

static char *build_id_in(Elf_Data *notes)
{
    GElf_Nhdr note;
    size_t name, contents;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &contents));) {
        const unsigned char *bytes = notes->d_buf;
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
            memcmp(bytes + name, ELF_NOTE_GNU, note.n_namesz) != 0 || note.n_descsz < 2 ||
            note.n_descsz > BUILD_ID_MAX_BYTES)
            continue;
        struct buffer hex = {0};
        for (size_t i = 0; i < note.n_descsz; i++)
            buffer_printf(&hex, "%02x", bytes[contents + i]);
        return buffer_take(&hex);
    }
    return NULL;
}

/* A debug file keeps its notes, but its program headers may no longer say where they are. */
static char *read_build_id(Elf *elf)
{
    char *id = NULL;
    for (Elf_Scn *section = NULL; !id && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
            header.sh_size <= NOTES_MAX_BYTES && header.sh_offset % sizeof(uint32_t) == 0)
            id = build_id_in(contents_of(section));
    }
    return id;
}

static struct module *module_named(const char *path)
{
    elf_version(EV_CURRENT);
    struct module *module = xcalloc(1, sizeof(*module));
    module->path =
        xstrndup(path, strlen(path) - text_ends_with(path, DELETED_MARK) * strlen(DELETED_MARK));
    const char *slash = strrchr(module->path, '/');
    module->name = slash ? slash + 1 : module->path;
    module->fd = -1;
    return module;
}

static struct module *read_headers(struct module *module, Elf *elf)
{
    if (!elf || elf_kind(elf) != ELF_K_ELF) {
        elf_end(elf);
        return module;
    }
    module->elf = elf;
    GElf_Phdr header;
    for (int i = 0; i < HEADERS_MAX && gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_LOAD)
            VEC_PUSH(&module->segments, {header.p_vaddr, header.p_memsz, header.p_offset,
                                         header.p_filesz, header.p_flags});
    module->build_id = read_build_id(elf);
    return module;
}

struct module *module_open(const char *path, int fd)
{
    struct module *module = module_named(path);
    module->fd = fd;
    /* Not mmap(): the container could truncate the file, and that raises SIGBUS. */
    return read_headers(module, fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL));
}

struct module *module_from_bytes(const char *path, const void *bytes, size_t length)
{
    struct module *module = module_named(path);
    buffer_add(&module->image, bytes, length);
    return read_headers(module, length ? elf_memory(module->image.data, length) : NULL);
}

void module_close(struct module *module)
{
    if (!module)
        return;
    call_frames_free(module->call_frames);
    elf_end(module->elf);
    close_fd(&module->fd);
    VEC_FOREACH (bytes, &module->loaded)
        free(*bytes);
    VEC_FREE(&module->loaded);
    VEC_FREE(&module->segments);
    VEC_FREE(&module->function_ranges);
    symbols_free(&module->functions);
    buffer_free(&module->image);
    free(module->build_id);
    free(module->path);
    free(module);
}
