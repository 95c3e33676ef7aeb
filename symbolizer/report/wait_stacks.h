/* Prints the stack of a row of waits in a few lines, innermost frame first. */
#pragma once

#include "report/wait_rows.h"

/* Unless `most` is 0, it shows at most that many user frames. It then leaves out the C library's
 * inner workings and the start of the thread, and the kernel's frames where the kind says enough.
 */
void wait_stack_print(FILE *out, const struct view *view, const struct wait_row *row, size_t most);
