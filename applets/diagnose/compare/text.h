/* The changes for people: the important ones first, and the small ones only on request. */
#pragma once

#include "applets/diagnose/compare/changes.h"
#include "output/output.h"

void changes_print(struct output *out, const struct changes *changes, bool shows_all);
