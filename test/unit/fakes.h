/* Stand-ins for the parts of the agent that the tested parts call. The real service thread has no
 * libc state, so it cannot run under a sanitizer. */
#pragma once

#include "core/service.h"

/* The last line that the agent has logged. */
extern char logged_line[1024];

/* If set, service_call calls this. Otherwise it takes the step on the calling thread. */
extern bool (*fake_service_call)(service_step *step, int request);

/* If set, the next service_enter calls this first. */
extern void (*before_service_enter)(void);
