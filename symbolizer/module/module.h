/* One program or library from the board, queried by link-time address. Its tables are read when
 * they are first needed. Strings that it returns last until it is closed. */
#pragma once

#include "dwarf/cfi.h"
#include "dwarf/debug_info.h"
#include "elf/symbols.h"
#include "elf/variables.h"
#include "go/table.h"
#include "sysroot/locate.h"

#define MODULE_MAX_INLINED MAX_SOURCE_FRAMES

struct module;

/* Takes over `files`, which may hold none. `search` and `notices` must outlive the module. */
struct module *module_open(struct module_files files, struct search *search,
			   struct notices *notices);
void module_close(struct module *module);

/* The files that were found for it, and why. */
const struct module_files *module_files(const struct module *module);

/* Null if only a debug file was found, or nothing. */
const struct elf_file *module_binary(const struct module *module);

/* The binary, else the debug file, else null. */
const struct elf_file *module_file(const struct module *module);

/* The link-time address of the start of a mapping, from which its load bias follows. `recorded` is
 * the address that the agent saw, or null. */
uint64_t module_mapping_vaddr(const struct module *module, uint64_t offset, uint64_t size,
			      const uint64_t *recorded);

/* Null unless its binary has Go code. */
const struct go_table *module_go_table(struct module *module);

const struct symbols *module_symbols(struct module *module);

/* The variable that holds `vaddr`, or null. */
const struct variable *module_variable_at(struct module *module, uint64_t vaddr);

/* Adds every function symbol to `all`, aliases included. The module must have a binary. */
void module_list_aliases(struct module *module, struct symbols *all);

/* Finds the extent of the function, or the part of a function, that holds `vaddr`. It comes from a
 * frame table or a symbol. */
bool module_function_span(struct module *module, uint64_t vaddr, struct span *span);

/* See symbols_list_marks. */
void module_code_marks(const struct module *module, struct span span, code_mark_list *marks);

bool module_frame_rule(struct module *module, uint64_t vaddr, struct frame_rule *rule);

/* What the loader puts in the word at `slot`, or null. The module must have a binary. */
const struct import *module_import_at(struct module *module, uint64_t slot);

/* Whether `vaddr` is in a PLT stub. `*name` is what it leads to, or null if that is not known. */
bool module_plt_stub(struct module *module, uint64_t vaddr, uint64_t *start, const char **name);

/* Adds the address, with its Thumb bit, of each version of the exported function `name`. Returns
 * false if the name is an ifunc, which may resolve to any function. */
bool module_exports(struct module *module, const char *name, address_list *addresses);

/* Null if it has no DWARF. Stores what to add to an address of the module to get DWARF's. */
struct debug_info *module_debug_info(struct module *module, uint64_t *shift);

/* See debug_info_prepare(). */
void module_prepare_dwarf(struct module *module);

/* These wrap debug_info_prefetch(), debug_info_stop_workers() and debug_info_frames(). The prefetch
 * overwrites the list. Go code that has no DWARF gets its frames from Go's own table. */
void module_prefetch(struct module *module, address_list vaddrs, bool with_lines);
void module_stop_workers(struct module *module);
size_t module_source_frames(struct module *module, uint64_t vaddr,
			    struct source_frame frames[MODULE_MAX_INLINED]);

struct module_contents {
	bool exports, symbols, lines, debug_frame, eh_frame, exidx;
};

/* Reads every table. Afterwards, module_files() lists every file that the module needs. */
struct module_contents module_survey(struct module *module);
