/* Gets the agent going, at the first call to the allocator or else in its constructor. */
#pragma once

#include <stdbool.h>

/* Finds the allocator, and starts what the environment asks for. Every hook calls it, since other
 * libraries allocate before our constructor runs. */
void startup_load(void);

/* For the agent's constructor. */
void startup_construct(void);
bool startup_is_constructed(void);

/* Whether the program's calls come to the agent. If they do not, it says so. */
bool startup_is_in_front(void);
