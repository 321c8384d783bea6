/* `top` on a terminal: the selection, the filter and the keys. */
#pragma once

#include "applets/limits/top/ranking.h"

/* Returns when the user quits, or with the error that ends the view. */
int console_run(struct view *view, const struct ranking_order *order);
