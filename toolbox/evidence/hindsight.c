#include "evidence/hindsight.h"

DEFINE_EVIDENCE(hindsight, .outlives_process = true, .is_on_request = true);
