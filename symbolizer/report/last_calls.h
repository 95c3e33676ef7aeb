/* Knows the functions by which libc and the C++ runtime end a program. */
#pragma once

#include "profile/profile.h"

/* A sentence on what the names of a crashed thread's frames prove, or null if they prove nothing.
 * None of these functions returns, so a frame of one is never stale. */
const char *last_call_explain(const struct profile *profile, const struct trace *trace);
