/* The table of the process's executable mappings.
 *
 * The service thread builds it from /proc, and never asks the loader, whose locks the program may
 * hold. Signal handlers read it with no lock. If the table is replaced twice while a handler runs,
 * that handler reads a mix of tables. This is harmless: it stays in bounds, and the service thread
 * checks each sample that was taken under an older generation. */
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
	uintptr_t start, end, inode;
	uintptr_t offset; /* For a copy of a file's code, this and the path are the original's. */
	const char *path;
	uint32_t since;  /* The generation in which it appeared. */
	uint32_t number; /* Its number in heap/libraries.h, or 0. */
	bool is_elf, is_copy, is_program;
	bool is_recorded;      /* Whether the current file has its record. */
	bool is_in_doubt;      /* Never in a current table. */
	uint8_t witness_count; /* 0 if it cannot be unloaded. */
	struct witness witnesses[MODULES_WITNESSES];
	struct loaded_elf elf;
	uint8_t build_id[JOURNAL_MAX_BUILD_ID];
};

struct module_table {
	uint32_t generation;
	size_t count, capacity, paths_used;
	bool is_full;        /* Mappings were left out, for want of memory. */
	bool lacks_build_id; /* A library with no build id was loaded after the start. */
	/* Two hash tables for quick look-ups. `granules` is nonzero for each megabyte that holds
	 * code. `pages` has 0 for a page with no module, MODULES_SEVERAL where a search must
	 * decide, and otherwise the module's index plus one. */
	_Alignas(size_t) uint8_t granules[MODULES_GRANULES], pages[MODULES_PAGES];
	struct module modules[]; /* Their paths follow. */
};

/* Indices into a module table. If a set overflows, its modules are only checked more often. */
struct module_set {
	uint16_t count, indices[23];
};

/* Once, at load time. */
void modules_init(void);

/* Starts with an empty table. Returns 0 or a negative errno. */
long modules_open(void);
void modules_close(void);

/* Goes on after a close, with the table as it was. */
long modules_reopen(void);

/* Reads the mappings again, and calls `unloaded` for each module that is gone. Returns 0 or a
 * negative errno.
 *
 * `wanted` is an address that the program has run, or 0. A mapping that may be data or a device, or
 * is writable and has no file, like a JIT's, is listed only once it holds `wanted`. With `wanted`
 * set, a long list is read only as far as needed. */
long modules_refresh(uintptr_t wanted, void (*unloaded)(const struct module *));

/* Whether the kernel makes all readable memory executable, as it does on ARMv5. */
bool modules_all_is_executable(void);

/* The bytes that a table takes. */
size_t modules_size(size_t capacity);

/* These two and modules_find are signal-safe. */
struct module_table *modules_current(void);
struct module *modules_search(struct module_table *table, uintptr_t address);

/* 0 if no module is at the address. */
inline unsigned modules_page_entry(const struct module_table *table, uintptr_t address)
{
	return table->pages[address / SYS_PAGE % MODULES_PAGES];
}

/* A faster modules_search, for a table that is or was current. */
inline struct module *modules_find(struct module_table *table, uintptr_t address)
{
	unsigned entry = modules_page_entry(table, address);

	if (!entry || entry == MODULES_SEVERAL)
		return entry ? modules_search(table, address) : NULL;

	struct module *module = &table->modules[entry - 1];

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
