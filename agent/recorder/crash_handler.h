/* What the kernel runs at each crash, with the core on standard input. The launcher includes this.
 */
#pragma once

/* Its words are this and PID,FILES,BYTES, and then the directory. */
#define CRASH_HANDLER_FLAG "--crashed="
/* The name of the process that --catch-crashes lets crash, to see that the kernel runs us. */
#define CRASH_PROBE_NAME "crossprof-probe"

/* `numbers` is what follows the flag. Returns the exit status. */
int crash_handle(const char *numbers, const char *directory);
