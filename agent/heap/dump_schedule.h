/* The numbered dumps of one profiling run: their names, and when they are due. Under the lock,
 * unless a function says otherwise. */
#pragma once

#include "heap/dump.h"

/* `prefix` is taken from the working directory of the moment. */
void dump_schedule_begin(const char *prefix, bool add_pid);

/* For the service thread, once after that. With `clean`, it deletes an earlier run's dumps. */
void dump_schedule_open(bool clean);

/* The child's dumps are a run of their own. */
void dump_schedule_after_fork(void);

/* Asks for a dump at the next chance. Signal-safe, with no guard. */
void dump_schedule_request(void);

/* Returns whether it has begun one. */
bool dump_schedule_dump_if_due(void);

/* Without `settled`, the guard's holder was interrupted, and no table is changed. False if the
 * service thread could not be asked. */
bool dump_schedule_dump(const char *reason, bool settled);

/* A dump gets its name only in this last step, which waits for the disk and so is taken with no
 * guard. The first is for the program's threads, and the second for the service thread. */
void dump_schedule_finish_dump(void);
void dump_schedule_commit(void);

/* The text of a dump, as from dump_to_memory, or null. */
char *dump_schedule_text(size_t *size);

/* For the service thread, with no guard. Returns the microseconds until its next turn. */
uint32_t dump_schedule_tick(uint64_t now);

/* The facts that every dump of this process has. For the service thread. */
struct dump dump_schedule_describe(void);
