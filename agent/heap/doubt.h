/* A reason why the blocks that the leak check could not reach might not be leaks. For the service
 * thread. */
#pragma once

/* Takes a clause in text_format's syntax. Only the first is kept. */
void doubt_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Null if there is none. */
const char *doubt_reason(void);
