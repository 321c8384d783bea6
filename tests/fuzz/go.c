/* The input is the one segment of a Go program. */
#include "fuzz.h"
#include "unwind/frame.h"
#include "unwind/go/layout.h"
#include "unwind/go/places.h"

enum {
    SEGMENT_ADDRESS = 0x1000,
    PLACES_TRIED = 64,
};

static struct module *module_of(const struct buffer *segment)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segment;
    } headers = {{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                  .e_type = ET_EXEC,
                  .e_machine = UNWIND_X86 ? EM_X86_64 : EM_AARCH64,
                  .e_version = EV_CURRENT,
                  .e_phoff = sizeof(Elf64_Ehdr),
                  .e_ehsize = sizeof(Elf64_Ehdr),
                  .e_phentsize = sizeof(Elf64_Phdr),
                  .e_phnum = 1},
                 {.p_type = PT_LOAD,
                  .p_flags = PF_R | PF_W | PF_X,
                  .p_offset = sizeof(headers),
                  .p_vaddr = SEGMENT_ADDRESS,
                  .p_filesz = segment->length,
                  .p_memsz = segment->length}};
    AUTO_BUFFER struct buffer file = {0};
    buffer_add(&file, &headers, sizeof(headers));
    buffer_add(&file, buffer_text(segment), segment->length);
    return module_from_bytes("/shop", file.data, file.length);
}

static void check_place(struct go_binary *binary, uint64_t address, bool is_after_call)
{
    struct go_place place = go_place_at(binary, address, is_after_call);
    for (size_t i = 0; i < place.call_count; i++) {
        const struct go_call *call = &go_calls_of(binary, place)[i];
        REQUIRE(*call->function && strlen(call->function) <= FRAME_TEXT_MAX);
        REQUIRE(call->file ? strlen(call->file) <= FRAME_TEXT_MAX : call->line == 0);
    }
}

FUZZ_TARGET(go)
{
    struct module *module = module_of(input);
    struct go_binary *binary = go_binary_open(module, NULL, 0);
    if (binary) {
        REQUIRE(!binary->has_tables || go_is_supported(binary));
        for (uint64_t offset = 0; offset < PLACES_TRIED; offset += 3)
            check_place(binary, binary->text.start + offset, offset % 2);
        struct go_layout layout;
        if (go_find_layout(binary, &binary->image, &layout))
            REQUIRE(layout.g_size <= GO_G_MAX_BYTES && layout.g_startpc < layout.g_size);
        go_find_wait_reasons(binary, &binary->image);
        go_binary_close(binary);
    }
    module_close(module);
}
