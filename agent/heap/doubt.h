/* Why blocks that the leak check could not reach may still be no leaks. For the service thread. */
#pragma once

/* Takes a clause in text_format's syntax. Only the first is kept. */
void doubt_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Null if there is none. */
const char *doubt_reason(void);
