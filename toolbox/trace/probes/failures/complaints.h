/* Whether a line that a program wrote just after a call failed is about that failure. */
#pragma once

#include <stdbool.h>

/* Whether it has the usual words or the symbol for the error, in any case. */
bool line_names_error(const char *line, int error);
/* Whether it has the last name of the path as a whole word, and says that something is wrong. */
bool line_complains_of(const char *line, const char *path);
/* Whether it says that something went wrong, and names no path. */
bool line_is_plain_complaint(const char *line);
/* Whether it quotes an HTTP request for a file of that name, as a web server's log does. */
bool line_quotes_request(const char *line, const char *path);
/* Whether it says that the program can do without, as in "not found, using defaults". */
bool line_shrugs(const char *line);
/* Whether it starts an HTTP reply with the status 404. */
bool line_is_not_found_reply(const char *line);
