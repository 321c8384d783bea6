#include "applets/common/account_names.h"

#include "output/output.h"

void accounts_warn_if_unusable(const struct accounts *accounts)
{
    if (accounts->problem.status)
        output_warn("owners are shown as numbers: %s", accounts->problem.message);
}

void accounts_load_or_warn(const struct target *target, struct accounts *accounts)
{
    accounts_load(target, accounts);
    accounts_warn_if_unusable(accounts);
}
