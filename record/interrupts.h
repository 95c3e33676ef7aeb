/* What ends a wait: our signals, and the clock. */
#pragma once

/* From now on, SIGINT, SIGTERM and SIGHUP are only counted. A write to a closed pipe only fails. */
void interrupts_catch(void);
unsigned interrupts_count(void);

/* Seconds on the monotonic clock. */
double seconds_now(void);
