/* Where the leak check and the guard pages leave their files: HEAP_CHECK_DUMP_DIRECTORY. */
#pragma once

#include "heap/dump.h"

/* At load time. */
void findings_init(void);

/* Makes the file PROGRAM.PID.`suffix`, and logs either the host's command for it, with `flags`, or
 * the failure. For the service thread. */
void findings_write(const char *suffix, const char *flags, dump_writer *write, const void *what);
