/* The numbered dumps of one profiling run: their names, and when they are due. Under the lock,
 * unless a function says otherwise. */
#pragma once

#include "heap/dump.h"

/* Once, at load time. */
void dump_schedule_init(void);

/* A relative `prefix` is resolved against the present working directory. */
void dump_schedule_begin(const char *prefix, bool add_pid);

/* For the service thread, once after dump_schedule_begin. With `clean`, it deletes an earlier run's
 * dumps. */
void dump_schedule_open(bool clean);

/* The child's dumps are a run of their own. */
void dump_schedule_after_fork(void);

/* Asks for a dump at the next chance. Signal-safe, and needs no lock. */
void dump_schedule_request(void);

/* A quick test for each allocation. If false, no dump is due and the lease has not ended. */
bool dump_schedule_has_news(void);

/* Returns whether it wrote a dump, which dump_schedule_finish_dump must then finish. */
bool dump_schedule_dump_if_due(void);

/* Writes a dump. `holds_lock` is false in a signal handler that has interrupted the lock's holder,
 * and then no table is changed. Returns false if the service thread did not do the work. */
bool dump_schedule_dump(const char *reason, bool holds_lock);

/* A dump gets its name only in this last step, which waits for the disk and so runs without the
 * lock. The first function is for the program's threads, and the second for the service thread. */
void dump_schedule_finish_dump(void);
void dump_schedule_commit(void);

/* The text of a dump, as from dump_to_memory, or null. */
char *dump_schedule_text(size_t *size);

/* Whether the lease has ended, and any last dump has been written. */
bool dump_schedule_has_ended(void);

/* For the service thread, without the lock. Returns the microseconds until its next turn. */
uint32_t dump_schedule_tick(uint64_t now);

/* The facts that every dump of this process has. For the service thread. */
struct dump dump_schedule_describe(void);
struct process_record dump_schedule_describe_process(void);
