/* Call frame information: .debug_frame and .eh_frame (DWARF 5, section 6.4).
 * It is read here, since libdwarf's interface to it differs between its versions. */
#pragma once

#include "dwarf/frame_rule.h"
#include "elf/file.h"

struct cfi;

/* Indexes every table that `file` has. Null if it has none. `file` must outlive the result. */
struct cfi *cfi_open(struct elf_file *file, struct notices *notices);
void cfi_close(struct cfi *cfi);

/* Whether it has .debug_frame, and not only the tables that exceptions need. */
bool cfi_has_debug_frame(const struct cfi *cfi);

/* The extent of the function, or of the part of one, that holds `vaddr`. `cfi` may be null. */
bool cfi_function(const struct cfi *cfi, uint64_t vaddr, struct span *span);

/* False if no entry covers `vaddr`, or if expression.h cannot reduce its CFA. `cfi` may be null. */
bool cfi_rule(const struct cfi *cfi, uint64_t vaddr, struct frame_rule *rule);
