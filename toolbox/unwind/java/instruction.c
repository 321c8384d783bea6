#include "unwind/java/instruction.h"

#include <string.h>

/*
 * What follows each opcode, 16 to a line:
 *   .  nothing          m  ModRM                  x  not valid, or not used by HotSpot
 *   b  1 byte           B  ModRM and 1 byte       w  2 bytes      d  4 bytes     q  8 bytes
 *   z  2 or 4 bytes     Z  ModRM and 2 or 4       v  2, 4 or 8 bytes
 *   t, T  ModRM, and for `test` alone what b or z has
 */
static const char basic_operands[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "xxxxxxxxxxxxxxxx"
                                     "................"
                                     "xxxmxxxxzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "qqqq....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZx.xx.bxx"
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbbbbbddxb...."
                                     "xxxx..tT......mm";

static const char extended_operands[] = "mmmmx.....x.xmxx"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmxxxxmmmmmmmm"
                                        "......x.xxxxxxxx"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "BBBBmmm.mmmmmmmm"
                                        "dddddddddddddddd"
                                        "mmmmmmmmmmmmmmmm"
                                        "...mBmxx...mBmmm"
                                        "mmmmmmmmmmBmmmmm"
                                        "mmBmBBBm........"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm"
                                        "mmmmmmmmmmmmmmmm";

enum opcode_map {
    MAP_BASIC,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
};

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

struct reader {
    const uint8_t *bytes;
    size_t size, at; /* `at` passes `size` if the bytes run out */
    uint8_t rex;
    bool is_narrow;
    bool is_vector; /* it has a VEX or EVEX prefix */
};

static uint8_t take(struct reader *reader)
{
    return reader->at++ < reader->size ? reader->bytes[reader->at - 1] : 0;
}

static int64_t take_signed(struct reader *reader, unsigned size)
{
    uint64_t value = 0, sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)take(reader) << (8 * i);
    return (int64_t)((value ^ sign) - sign);
}

/* Reads the prefixes and the opcode, and returns its map. */
static unsigned take_opcode(struct reader *reader, uint8_t *opcode)
{
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                       0x66, 0x67, 0xf0, 0xf2, 0xf3};
    uint8_t byte;
    while (byte = take(reader), memchr(prefixes, byte, sizeof(prefixes)))
        reader->is_narrow |= byte == 0x66;
    if ((byte & 0xf0) == 0x40) {
        reader->rex = byte;
        byte = take(reader);
    }
    unsigned map = MAP_BASIC;
    if (byte == 0x0f) {
        byte = take(reader);
        map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        if (map != MAP_0F)
            byte = take(reader);
    } else if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) {
        uint8_t first = take(reader);
        map = byte == 0xc5 ? MAP_0F : first & 7;
        reader->at += byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2;
        reader->is_vector = true;
        byte = take(reader);
    }
    *opcode = byte;
    return map;
}

static char operands_of(const struct reader *reader, unsigned map, uint8_t opcode)
{
    switch (map) {
    case MAP_BASIC:
        return reader->is_vector ? 'x' : basic_operands[opcode];
    case MAP_0F:
        return extended_operands[opcode];
    case MAP_0F3A:
        return 'B';
    default:
        return 'm';
    }
}

static void take_modrm(struct reader *reader, struct instruction *instruction)
{
    uint8_t modrm = take(reader), mode = modrm >> 6, base = modrm & 7;
    instruction->reg = (modrm >> 3 & 7) | (reader->rex & REX_R ? 8 : 0);
    instruction->is_memory = mode != 3;
    if (mode != 3 && base == X86_RSP) {
        uint8_t sib = take(reader), index = (sib >> 3 & 7) | (reader->rex & REX_X ? 8 : 0);
        instruction->index = index == X86_RSP ? X86_NO_REGISTER : index;
        instruction->scale_shift = sib >> 6;
        base = sib & 7;
    }
    bool has_base = mode != 0 || base != X86_RBP;
    if (has_base)
        instruction->base = base | (reader->rex & REX_B ? 8 : 0);
    instruction->displacement = take_signed(reader, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
}

static unsigned immediate_size(const struct reader *reader, char operands, uint8_t reg)
{
    unsigned usual = reader->is_narrow && !(reader->rex & REX_W) ? 2 : 4;
    switch (operands) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'd':
        return 4;
    case 'q':
        return 8;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return reader->rex & REX_W ? 8 : usual;
    case 't':
        return (reg & 7) < 2;
    case 'T':
        return (reg & 7) < 2 ? usual : 0;
    default:
        return 0;
    }
}

static enum flow basic_flow(uint8_t opcode, uint8_t extension)
{
    switch (opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return FLOW_BRANCH;
    case 0xe8:
        return FLOW_CALL;
    case 0xe9:
    case 0xeb:
        return FLOW_JUMP;
    case 0xc2:
    case 0xc3:
        return FLOW_RETURN;
    case 0xcc:
    case 0xf4:
        return FLOW_TRAP;
    case 0xff:
        return extension == 2 ? FLOW_CALL : extension == 4 ? FLOW_JUMP_INDIRECT : FLOW_NEXT;
    default:
        return FLOW_NEXT;
    }
}

bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    struct reader reader = {.bytes = bytes, .size = MIN(size, INSTRUCTION_MAX_BYTES)};
    *instruction = (struct instruction){.base = X86_NO_REGISTER, .index = X86_NO_REGISTER};
    unsigned map = take_opcode(&reader, &instruction->opcode);
    uint8_t opcode = instruction->opcode;
    char operands = operands_of(&reader, map, opcode);
    if (strchr("mBZtT", operands))
        take_modrm(&reader, instruction);
    else
        instruction->reg = (opcode & 7) | (reader.rex & REX_B ? 8 : 0);
    instruction->immediate =
        take_signed(&reader, immediate_size(&reader, operands, instruction->reg));
    instruction->length = reader.at;
    instruction->is_basic = map == MAP_BASIC;
    instruction->is_wide = reader.rex & REX_W;
    if (map == MAP_BASIC)
        instruction->flow = basic_flow(opcode, instruction->reg & 7);
    else if (map == MAP_0F && !reader.is_vector)
        instruction->flow = operands == 'd' ? FLOW_BRANCH : opcode == 0x0b ? FLOW_TRAP : FLOW_NEXT;
    return operands != 'x' && reader.at <= reader.size;
}
