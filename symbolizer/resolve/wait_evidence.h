/* What the name of a function or a system call says about a wait in it. */
#pragma once

#include "profile/waits.h"

/* Whether it is one of the kernel's functions that every wait passes through. */
bool evidence_is_scheduler(const char *name);

/* Whether it is the kernel's entry for a system call, or for an interrupt or a fault. */
bool evidence_is_call_entry(const char *name);
bool evidence_is_other_entry(const char *name);

/* The system call that this kernel function implements, as a part of `name`. Empty if none. */
struct bytes evidence_call_in(const char *name);

/* Each is WAIT_KIND_UNKNOWN if the name says nothing. */
enum wait_kind evidence_of_kernel_function(const char *name);
enum wait_kind evidence_of_user_function(const char *name); /* For a futex wait inside it. */
enum wait_kind evidence_of_call(const char *call);

/* Whether the call's first argument is a descriptor, whose type tells what it waits for. */
bool evidence_takes_descriptor(const char *call);

/* Whether it is a select or a poll that was given no descriptor, by these enum wait_flag. */
bool evidence_is_empty_poll(const char *call, uint32_t flags);
