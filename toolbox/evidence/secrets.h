/* Hiding the arguments that look like secrets. It errs on the side of hiding too much. */
#pragma once

/* Takes arguments joined by spaces. The caller frees the result. */
char *mask_secrets(const char *command);
