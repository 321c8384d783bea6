/* Familiar tools whose job an applet does under another name. */
#pragma once

/* These are not aliases, since the applets do not take those tools' flags. */
struct counterpart {
    const char *tools;   /* separated by spaces */
    const char *command; /* the applet, and the arguments that make it do that job */
};

/* Ends with a zeroed one. */
extern const struct counterpart counterparts[];

/* The command to use in place of that tool, or NULL. */
const char *counterpart_of(const char *tool);
