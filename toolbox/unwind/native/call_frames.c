#include "unwind/native/call_frames.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "base/intern.h"

enum {
    OPERATIONS_MAX = 64,
    POINTER_PC_RELATIVE_4 = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
};

/* libdw runs a function's whole program for each question, which is most of an uncached step. */
struct call_frames {
    Dwarf_CFI *tables;
    Elf *whole_file; /* only for one that has no sections */
    struct intern_pool addresses;
    VEC_OF(struct call_frame *); /* by the number of the address */
    struct intern_pool expressions;
};

static struct expression keep_expression(struct call_frames *frames, const Dwarf_Op *operations,
                                         size_t count)
{
    if (count == 0 || count > OPERATIONS_MAX)
        return (struct expression){0};
    Dwarf_Op plain[OPERATIONS_MAX];
    memset(plain, 0, count * sizeof(*plain));
    for (size_t i = 0; i < count; i++) {
        plain[i].atom = operations[i].atom;
        plain[i].number = operations[i].number;
        plain[i].number2 = operations[i].number2;
    }
    return (struct expression){intern_copy(&frames->expressions, plain, count * sizeof(*plain)),
                               count};
}

static struct call_frame *read_frame(struct call_frames *frames, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *row = NULL;
    Dwarf_Op *operations, room[3];
    size_t count;
    if (!frames->tables || dwarf_cfi_addrframe(frames->tables, address, &row) != 0 ||
        dwarf_frame_cfa(row, &operations, &count) != 0)
        return NULL;
    struct call_frame *frame = xcalloc(1, sizeof(*frame));
    frame->cfa = keep_expression(frames, operations, count);
    frame->return_register = dwarf_frame_info(row, NULL, NULL, &frame->is_signal);
    for (int number = 0; number < REGISTER_COUNT; number++) {
        if (dwarf_frame_register(row, number, room, &operations, &count) != 0)
            VEC_PUSH(frame, {.number = number});
        else if (count > 0)
            VEC_PUSH(frame, {number, keep_expression(frames, operations, count)});
        else if (operations && number == frame->return_register)
            frame->is_outermost = true;
    }
    return frame;
}

/*
 * With no section to go by, libdw has libelf read the whole file, which then forgets to free the
 * parts that it had read before. So that gets a handle of its own.
 */
static Dwarf_CFI *open_tables(struct module *module, struct call_frames *frames)
{
    struct address_range unused;
    if (module->fd < 0 || module_find_section(module, ".eh_frame", &unused))
        return dwarf_getcfi_elf(module->elf);
    if (!module_find_segment(module, PT_GNU_EH_FRAME, &unused))
        return NULL;
    frames->whole_file = elf_begin(module->fd, ELF_C_READ, NULL);
    return elf_rawfile(frames->whole_file, NULL) ? dwarf_getcfi_elf(frames->whole_file) : NULL;
}

const struct call_frame *call_frame_at(struct module *module, uint64_t address)
{
    struct call_frames *frames = module->call_frames;
    if (!frames) {
        frames = module->call_frames = xcalloc(1, sizeof(*frames));
        frames->tables = module->elf ? open_tables(module, frames) : NULL;
    }
    uint32_t number = intern(&frames->addresses, &address, sizeof(address));
    if (number == frames->count)
        VEC_PUSH(frames, read_frame(frames, address));
    return frames->items[number];
}

void call_frames_free(struct call_frames *frames)
{
    if (!frames)
        return;
    VEC_FOREACH (frame, frames) {
        if (*frame)
            free((*frame)->items);
        free(*frame);
    }
    dwarf_cfi_end(frames->tables);
    elf_end(frames->whole_file);
    intern_free(&frames->addresses);
    intern_free(&frames->expressions);
    free(frames->items);
    free(frames);
}

/* Whether its functions start with two 32-bit numbers, as those of every usual compiler do. */
static bool has_short_addresses(const Dwarf_CIE *common)
{
    const char *letters = strchr(common->augmentation, 'R');
    return letters && !strpbrk(letters, "LP") && common->augmentation_data &&
           common->augmentation_data_size > 0 &&
           common->augmentation_data[common->augmentation_data_size - 1] == POINTER_PC_RELATIVE_4;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct address_range *)a)->start,
                   ((const struct address_range *)b)->start);
}

/* libdw tells only where a row begins, and not where its function does. */
static void read_function_ranges(struct module *module)
{
    struct address_range section;
    Elf_Data *data = elf_section_bytes(module->elf, ".eh_frame");
    if (!data || !module_find_section(module, ".eh_frame", &section))
        return;
    const unsigned char *identity = (const void *)elf_getident(module->elf, NULL);
    AUTO(intern_free) struct intern_pool usable = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next;
         identity && dwarf_next_cfi(identity, data, true, at, &next, &entry) == 0; at = next) {
        int32_t numbers[2];
        if (dwarf_cfi_cie_p(&entry)) {
            if (has_short_addresses(&entry.cie))
                intern(&usable, &at, sizeof(at));
        } else if (entry.fde.end - entry.fde.start >= (ptrdiff_t)sizeof(numbers) &&
                   intern_find(&usable, &entry.fde.CIE_pointer, sizeof(at)) >= 0) {
            memcpy(numbers, entry.fde.start, sizeof(numbers));
            uint64_t here = section.start + (uint64_t)(entry.fde.start - (uint8_t *)data->d_buf);
            VEC_PUSH(&module->function_ranges, {here + (uint64_t)numbers[0], (uint32_t)numbers[1]});
        }
    }
    VEC_SORT(&module->function_ranges, compare_ranges);
}

static int compare_with_range(const void *key, const void *item)
{
    const struct address_range *range = item;
    uint64_t address = *(const uint64_t *)key;
    return address < range->start ? -1 : address - range->start >= range->size;
}

bool module_function_range(struct module *module, uint64_t address, struct address_range *range)
{
    if (!module->has_read_function_ranges)
        read_function_ranges(module);
    module->has_read_function_ranges = true;
    const struct address_range *found =
        VEC_SEARCH(&module->function_ranges, &address, compare_with_range);
    if (found)
        *range = *found;
    return found;
}
