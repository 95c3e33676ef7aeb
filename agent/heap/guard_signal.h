/* Stands in front of the program's handler of SIGSEGV, unseen by the program. To that end it also
 * replaces libc's functions that set a handler. Without HEAP_GUARD, those only pass their calls on.
 */
#pragma once

/* Finds the functions that the calls go on to. The loader may allocate meanwhile. */
void guard_signal_find_functions(void);

/* Once, at load time. */
void guard_signal_install(void);

void guard_signal_after_fork(void);
