#include "unwind/go/layout.h"

#include "base/text.h"
#include "unwind/go/places.h"

enum {
    POINTER_TYPE_TARGET = 48,
    STRUCT_TYPE_FIELDS = 56, /* a slice */
    SLICE_TO_FIELDS = 40,    /* for a type that has a name, the fields are this far behind that */
    FIELD_BYTES = 24,        /* its name, its type and its offset */
    FIELD_COUNT_MAX = 256,
    G_FIELD_COUNT_MIN = 30,
    STRING_BYTES = 16,
    CODE_SEARCH_BYTES = 64,
};

struct types {
    struct go_image *data;
    unsigned minor;
    bool is_incomplete; /* a field was not found */
};

struct field {
    uint64_t type, offset;
};

/* A name is a byte of flags, its length as a varint, and its bytes. */
static bool has_name(struct go_image *data, uint64_t field, const char *name)
{
    char bytes[32];
    size_t length = strlen(name);
    return go_image_read(data, go_image_pointer(data, field) + 1, bytes, length + 1) &&
           (size_t)bytes[0] == length && memcmp(bytes + 1, name, length) == 0;
}

static struct field field_of(struct types *types, uint64_t type, const char *name)
{
    uint64_t field = go_image_pointer(types->data, type + STRUCT_TYPE_FIELDS);
    uint64_t count = go_image_word(types->data, type + STRUCT_TYPE_FIELDS + 8);
    for (uint64_t i = 0; i < MIN(count, FIELD_COUNT_MAX); i++, field += FIELD_BYTES) {
        /* Before Go 1.19 the offset's low bit told whether the field is embedded. */
        if (has_name(types->data, field, name))
            return (struct field){go_image_pointer(types->data, field + 8),
                                  go_image_word(types->data, field + 16) >> (types->minor < 19)};
    }
    types->is_incomplete = true;
    return (struct field){0};
}

static bool is_fields_of_g(void *context, uint64_t address, const uint64_t *words)
{
    struct go_image *data = context;
    uint64_t fields = address + SLICE_TO_FIELDS;
    return words[0] - data->bias == fields && words[1] == words[2] &&
           words[1] >= G_FIELD_COUNT_MIN && has_name(data, fields, "stack") &&
           has_name(data, fields + FIELD_BYTES, "stackguard0");
}

/* It is found by the slice of its fields, which points just behind itself. */
static uint64_t find_type_of_g(const struct go_binary *binary, struct go_image *data)
{
    uint64_t slice = go_image_scan(data, binary->types, is_fields_of_g, data);
    return slice ? slice - STRUCT_TYPE_FIELDS : 0;
}

/* A p is reached through integers, so no type points to its own. */
static bool is_fields_of_p(void *context, uint64_t address, const uint64_t *words)
{
    struct go_image *data = context;
    uint64_t fields = address + SLICE_TO_FIELDS;
    return words[0] - data->bias == fields && words[1] == words[2] && words[1] >= 4 &&
           has_name(data, fields, "id") && has_name(data, fields + FIELD_BYTES, "status") &&
           has_name(data, fields + 2 * (uint64_t)FIELD_BYTES, "link") &&
           has_name(data, fields + 3 * (uint64_t)FIELD_BYTES, "schedtick");
}

/* `mov %fs:OFFSET,REGISTER`, or `mov $OFFSET,REGISTER` and then a load from %fs:(REGISTER). */
static uint64_t tls_offset_in_x86(const uint8_t *code)
{
    for (size_t at = 0; at + 9 <= CODE_SEARCH_BYTES; at++) {
        const uint8_t *bytes = code + at;
        bool is_load = bytes[0] == 0x64 && bytes[2] == 0x8b && bytes[4] == 0x25;
        bool is_constant = (bytes[0] & 0xfe) == 0x48 && bytes[1] == 0xc7 && bytes[7] == 0x64;
        if (is_load || is_constant) {
            int32_t offset;
            memcpy(&offset, bytes + (is_load ? 5 : 3), sizeof(offset));
            return (uint64_t)(int64_t)offset;
        }
    }
    return 0;
}

/* `mrs x0, tpidr_el0`, and then `movz x27, #OFFSET`, or a movz of 0 and `movk x27, #OFFSET`. */
static uint64_t tls_offset_in_arm64(const uint8_t *code)
{
    uint32_t words[CODE_SEARCH_BYTES / sizeof(uint32_t)];
    memcpy(words, code, sizeof(words));
    for (size_t i = 0; i + 2 < ARRAY_LENGTH(words); i++) {
        for (size_t next = i + 1; words[i] == 0xd53bd040 && next <= i + 2; next++) {
            if ((words[next] & 0xdfe00000) == 0xd2800000)
                return words[next] >> 5 & 0xffff;
        }
    }
    return 0;
}

/* The linker chooses it, and records it only in the code that uses it. 0 if it is not found. */
static uint64_t find_tls_offset(struct go_binary *binary)
{
    uint8_t code[CODE_SEARCH_BYTES];
    uint64_t entry = go_function_named(binary, UNWIND_X86 ? "runtime.morestack" : "runtime.load_g");
    if (!entry || !GO_IMAGE_READ(&binary->image, entry, &code))
        return 0;
    return UNWIND_X86 ? tls_offset_in_x86(code) : tls_offset_in_arm64(code);
}

static uint64_t offset_in_g(struct types *types, struct go_layout *layout, uint64_t offset)
{
    types->is_incomplete |= offset > GO_G_MAX_BYTES - sizeof(uint64_t);
    layout->g_size = MAX(layout->g_size, offset + sizeof(uint64_t));
    return offset;
}

bool go_find_layout(struct go_binary *binary, struct go_image *data, struct go_layout *layout)
{
    uint64_t g = find_type_of_g(binary, data);
    uint64_t p = g ? go_image_scan(data, binary->types, is_fields_of_p, data) : 0;
    if (!p)
        return false;
    p -= STRUCT_TYPE_FIELDS;
    struct types types = {.data = data, .minor = binary->minor};
    uint64_t m = go_image_pointer(data, field_of(&types, g, "m").type + POINTER_TYPE_TARGET);
    struct field sched = field_of(&types, g, "sched");
    *layout = (struct go_layout){.g_size = GO_G_STACK_HIGH + sizeof(uint64_t)};
    struct go_plan *plan = &layout->plan;

#define IN_G(name) offset_in_g(&types, layout, field_of(&types, g, name).offset)
#define IN_SCHED(name)                                                                             \
    offset_in_g(&types, layout, sched.offset + field_of(&types, sched.type, name).offset)
    plan->g_m = IN_G("m");
    plan->g_goid = IN_G("goid");
    plan->g_sched_sp = IN_SCHED("sp");
    plan->g_sched_pc = IN_SCHED("pc");
    plan->g_sched_lr = IN_SCHED("lr");
    plan->g_syscallsp = IN_G("syscallsp");
    layout->g_sched_g = IN_SCHED("g");
    layout->g_syscallpc = IN_G("syscallpc");
    layout->g_atomicstatus = IN_G("atomicstatus");
    layout->g_waitreason = IN_G("waitreason");
    layout->g_tracking_seq = IN_G("trackingSeq");
    layout->g_startpc = IN_G("startpc");

    plan->m_g0 = field_of(&types, m, "g0").offset;
    plan->m_gsignal = field_of(&types, m, "gsignal").offset;
    plan->m_curg = field_of(&types, m, "curg").offset;
    plan->m_vdso_sp = field_of(&types, m, "vdsoSP").offset;
    plan->m_vdso_pc = field_of(&types, m, "vdsoPC").offset;

    layout->p_id = field_of(&types, p, "id").offset;
    layout->p_sudogcache = field_of(&types, p, "sudogcache").offset;
    layout->p_sudogbuf = field_of(&types, p, "sudogbuf").offset;
    plan->tls_g = find_tls_offset(binary);
    return !types.is_incomplete;
}

static bool has_text(struct go_image *data, uint64_t header, const char *wanted)
{
    char text[32];
    return go_image_string(data, header, text, sizeof(text)) && text_equal(text, wanted);
}

static bool is_wait_reasons(void *context, uint64_t address, const uint64_t *words)
{
    static const char first[] = "GC assist marking";
    return words[1] == 0 && words[3] == strlen(first) &&
           has_text(context, address + STRING_BYTES, first) &&
           has_text(context, address + 2 * (uint64_t)STRING_BYTES, "IO wait");
}

uint64_t go_find_wait_reasons(const struct go_binary *binary, struct go_image *data)
{
    return go_image_scan(data, binary->data, is_wait_reasons, data);
}
