/* Which processor a perf.data is from, and how perf numbers that processor's registers. */
#pragma once

#include "perf/records.h"
#include "shared/snapshot.h"

/* Machines are ELF's numbers, and 0 is one that is not known. */

/* `name` is as from `uname -m`. */
uint16_t perf_machine_called(const char *name);

/* The machine that a sample's registers prove. */
uint16_t perf_machine_by_registers(const struct perf_sample *sample);

/* The machine that a mapping's path proves. */
uint16_t perf_machine_by_path(const char *path);

/* The machine of a process with words of that size, if any process or the kernel is `machine`. */
uint16_t perf_machine_of_process(uint16_t machine, uint8_t word_size);

/* Fills in the pc, sp and registers. Returns false if the sample lacks one of the first two. */
bool perf_machine_registers(uint16_t machine, const struct perf_sample *sample,
			    struct snapshot *snapshot);

/* The link register, or 0. */
uint64_t perf_machine_link(uint16_t machine, const struct perf_sample *sample);

/* Whether the registers may be those with which a thread has called execve or execveat. Without
 * the register that would tell, they may. */
bool perf_machine_may_exec(uint16_t machine, const struct perf_sample *sample);
