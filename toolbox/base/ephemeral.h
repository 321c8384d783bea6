#pragma once

#include <stdlib.h>

#include "base/text.h"

/* Whether cgdbg runs in a pod whose files will be lost, so that nothing may be saved there. */
static inline bool host_is_ephemeral(void)
{
    return text_equal(getenv("CGDBG_EPHEMERAL"), "1");
}
