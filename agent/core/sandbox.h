/* What is known of the process's seccomp filters.
 *
 * A filter cannot be read, and may answer a call by killing the program. So where there is one,
 * the agent leaves out every call that it can do without. With CROSSPROF_TRUST_SECCOMP, the user
 * vouches for the filters, and all of this reports none. */
#pragma once

#include <stdbool.h>

/* Once, at load time. */
void sandbox_init(void);

/* Looks at a thread, and says whether a filter binds it. The first must be the service thread
 * itself, which has the filters that the program was started with. For the service thread. */
bool sandbox_inspect(int tid);

/* Whether any look has found a filter. Signal-safe. */
bool sandbox_has_filter(void);

/* Whether any has found one that the program added while it ran. The agent could start under the
 * others, so they allow its usual calls. This one may not. Signal-safe. */
bool sandbox_has_own_filter(void);
