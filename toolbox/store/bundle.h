/* Reading an incident that `bundle` saved. docs/bundles.md has the format. */
#pragma once

#include "base/error.h"
#include "diagnose/incident.h"

#define BUNDLE_FORMAT "cgdbg-bundle"
#define BUNDLE_MAX_BYTES GIB

enum {
    BUNDLE_VERSION = 1
};

/* "-" is stdin. */
int bundle_load(const char *path, struct incident *incident, struct error *err);
int bundle_parse(const char *text, size_t length, struct incident *incident, struct error *err);
