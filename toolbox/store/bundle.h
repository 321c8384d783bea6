/* Saving an incident as JSON, and reading it back. docs/bundles.md has the format. */
#pragma once

#include "base/error.h"
#include "evidence/incident.h"
#include "output/output.h"
#include "output/value.h"

#define BUNDLE_FORMAT "cgdbg-bundle"
#define BUNDLE_MAX_BYTES GIB

enum {
    BUNDLE_VERSION = 1
};

/* "-" is stdin. */
int bundle_load(const char *path, struct incident *incident, struct error *err);
int bundle_parse(const char *text, size_t length, struct incident *incident, struct error *err);

/* Whether the bundle that it was loaded from has no such key, as an older one may not. */
bool bundle_lacks(const struct incident *incident, const struct field *field);

/* Writes the format's name and version, and all the evidence, into the open record. */
void bundle_record(struct output *out, const struct incident *incident);

/* Of a figure or a text, as a bundle has it. */
struct value field_value(const void *object, const struct field *field);
