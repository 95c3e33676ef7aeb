/* The table of the process's executable mappings.
 *
 * The service thread builds it from /proc, and never asks the loader, whose locks the program may
 * hold. Signal handlers read it with no lock. One that is overtaken by two changes reads a mix of
 * tables, which is harmless: it stays in bounds, and the service thread checks each sample that
 * was taken under an older generation. */
#pragma once

#include "core/loaded_elf.h"
#include "core/sys.h"

#define MODULES_MAX 32768
#define MODULES_GRANULES 4096
#define MODULES_PAGES 8192
#define MODULES_SEVERAL UINT8_MAX
#define MODULES_WITNESSES 2

/* A word of a library that another one, loaded at the same address, is unlikely to share. */
struct witness {
	uintptr_t address;
	uint32_t value;
};

struct module {
	uintptr_t start, end, offset, inode;
	const char *path;
	uint32_t since;  /* The generation in which it appeared. */
	uint32_t number; /* The heap profiler's own. It starts as 0. */
	bool is_elf, is_program;
	bool announced; /* Whether the current file has its record. */
	uint8_t witness_count;
	struct witness witnesses[MODULES_WITNESSES];
	struct loaded_elf elf;
	uint8_t build_id[JOURNAL_MAX_BUILD_ID];
};

struct module_table {
	uint32_t generation;
	size_t count, capacity, paths_used;
	bool is_full;          /* Mappings were left out, for want of memory. */
	bool holds_unnumbered; /* A library with no build id came after the start. */
	/* Two hashed filters, of megabytes and of pages. A page has its module's place plus one. */
	uint8_t granules[MODULES_GRANULES], pages[MODULES_PAGES];
	struct module modules[]; /* Their paths follow. */
};

/* Places in a table. One that is too full to take another merely costs time. */
struct module_set {
	uint16_t count, places[23];
};

/* Once, at load time. */
void modules_init(void);

/* Starts with an empty table. Returns 0 or a negative errno. */
long modules_open(void);
void modules_close(void);

/* Goes on after a close, with the table as it was. */
long modules_reopen(void);

/* Reads the mappings again, and calls `unloaded` for each that is gone. Writable memory with no
 * file, such as a JIT's, and whatever may be data or a device, is listed only once it holds
 * `wanted`. With that set, a long list is read only as far as needed. 0 or a negative errno. */
long modules_refresh(uintptr_t wanted, void (*unloaded)(const struct module *));

/* Whether the kernel makes all readable memory executable, as it does on ARMv5. */
bool modules_all_is_executable(void);

/* The bytes that a table takes. */
size_t modules_size(size_t capacity);

/* All three are signal-safe. */
struct module_table *modules_current(void);
struct module *modules_search(struct module_table *table, uintptr_t address);

/* The same as the search, but quick. For tables that are or were current. */
static inline struct module *modules_find(struct module_table *table, uintptr_t address)
{
	unsigned place = table->pages[address / SYS_PAGE % MODULES_PAGES];

	if (!place || place == MODULES_SEVERAL)
		return place ? modules_search(table, address) : NULL;

	struct module *module = &table->modules[place - 1];

	return address >= module->start && address < module->end ? module : NULL;
}

/* A quick test that rules out most values. */
static inline bool modules_may_hold(const struct module_table *table, uintptr_t address)
{
	return table->granules[(address >> 20) % MODULES_GRANULES];
}

/* Whether the library that the table lists is still the one at its address. Signal-safe. */
bool module_is_loaded(const struct module *module);

/* For the service thread, between open and close. */
const struct peek *modules_peek(void);
