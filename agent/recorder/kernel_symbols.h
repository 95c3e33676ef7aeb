/* The names of the kernel's functions, from /proc/kallsyms, kept compactly in memory. */
#pragma once

#include "shared/journal_writer.h"

struct kernel_symbols;

/*
 * Returns null if the names cannot be had, and adds the enum outside_note that says why to
 * `*notes`. Each function below accepts null, and then knows no names.
 */
struct kernel_symbols *kernel_symbols_open(uint64_t *notes);
void kernel_symbols_close(struct kernel_symbols *symbols);

/*
 * Writes the symbols that `chain` needs and the journal lacks. The chain is the interrupted pc, and
 * then return addresses. It notices modules that were loaded or unloaded, for which it needs the
 * sample's time.
 */
void kernel_symbols_introduce(struct kernel_symbols *symbols, struct journal_writer *writer,
			      const uint64_t *chain, size_t depth, uint64_t time_us);

/* The journal is a new one, and has no symbols yet. */
void kernel_symbols_forget_written(struct kernel_symbols *symbols);

/* Whether a chain of the idle task shows it handling an interrupt or a softirq. */
bool kernel_symbols_in_interrupt(const struct kernel_symbols *symbols, const uint64_t *chain,
				 size_t depth);

/* Whether a chain is inside execve, where the user registers may still be the old program's. */
bool kernel_symbols_in_exec(const struct kernel_symbols *symbols, const uint64_t *chain,
			    size_t depth);

/* Whether a chain is inside the system call futex. */
bool kernel_symbols_in_futex(const struct kernel_symbols *symbols, const uint64_t *chain,
			     size_t depth);
