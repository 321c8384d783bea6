/* A history as charts of characters, with its events below. */
#pragma once

#include "output/output.h"
#include "store/history.h"

void draw_timeline(struct output *out, const struct history *history, size_t width, bool is_ascii);
