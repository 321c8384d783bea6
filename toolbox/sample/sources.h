/* Filling in the fields that say where a cgroup's files have them. */
#pragma once

#include "kernel/resources/limit.h"
#include "sample/fields.h"

/* Takes what the text of one file gives, for the fields of these parts. */
void sources_parse(const struct field *fields, unsigned parts, int version, const char *file,
                   const char *text, void *object);

/*
 * Reads each file that the fields of these parts name, once. It fails if an essential field stays
 * unknown, and then still has what could be read. -EOPNOTSUPP if the controller is off.
 */
int sources_read(const struct field *fields, unsigned parts, const struct cgroup *cgroup,
                 const char *controller, void *object, struct error *err);
