/* What is known of the process's seccomp filters.
 *
 * A filter cannot be read, and may answer a call by killing the program. So where there is one,
 * the agent leaves out every call that it can do without. With CROSSPROF_TRUST_SECCOMP, the user
 * vouches for the filters, and all of this reports none. */
#pragma once

#include <stdbool.h>

/* Once, at load time. */
void sandbox_init(void);

/* Returns whether a filter binds a thread. The first call must be about the service thread itself,
 * which has the filters that the program was started with. For the service thread. */
bool sandbox_inspect(int tid);

/* Whether any inspection has found a filter. Signal-safe. */
bool sandbox_has_filter(void);

/* Whether any inspection has found a filter that the program added while it ran. The inherited
 * filters must allow the agent's usual calls, since it has started under them, but a later filter
 * may not. Signal-safe. */
bool sandbox_has_own_filter(void);
