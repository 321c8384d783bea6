/* A code object's table of line numbers, in the formats of 3.9, of 3.10, and of later releases. */
#pragma once

#include "base/vec.h"

struct python_line_run {
    uint32_t end;  /* the offset in the bytecode that follows the run */
    uint32_t line; /* 0 for instructions that belong to no line */
};

struct python_lines {
    VEC_OF(struct python_line_run);
};

/* Adds the runs, up to the first entry that is damaged. */
void python_lines_decode(unsigned minor, const uint8_t *table, size_t size, int32_t first_line,
                         struct python_lines *lines);
/* 0 if the table does not say. */
uint32_t python_line_at(const struct python_lines *lines, uint32_t offset);
