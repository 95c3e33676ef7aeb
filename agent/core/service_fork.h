/* Carries the service across a fork. */
#pragma once

#include <stdbool.h>

/* The three hooks of pthread_atfork. The child has no service until its first call. */
void service_before_fork(void);
void service_after_fork_in_parent(void);
void service_after_fork_in_child(void);

/* Whether a fork is under way during which no call can be served. That happens only under qemu. */
bool service_is_forking(void);
