/* What is known of a file's code before any of it is followed: where functions start according to
 * its symbols, its headers and its branches. */
#pragma once

#include "analysis/branch_index.h"
#include "module/module.h"

struct landmarks {
	struct code_range code;
	struct module *module;
	address_list entries;    /* Those that the headers give, with their mode bits. */
	address_list boundaries; /* See list_boundaries in struct instruction_set. In order. */
	struct branch_index branches;
};

/* `module` must outlive the landmarks, which must not be moved. */
void landmarks_init(struct landmarks *landmarks, struct code_range code, struct module *module);
void landmarks_deinit(struct landmarks *landmarks);

/* Whether the branches to `entry`, which has its mode bit, show that a function starts there: it
 * has several calls, or a prologue. */
bool landmarks_is_callee(const struct landmarks *landmarks, uint64_t entry);

/* Whether a symbol or the branches show that a function starts at `address`. */
bool landmarks_is_start(const struct landmarks *landmarks, uint64_t address);

/* The first such address in `span`, or else the span's end. */
uint64_t landmarks_first_start(const struct landmarks *landmarks, struct span span);

/* Whether it names the cold part of a function, which is entered with that function's frame. */
bool is_cold_part(const struct symbol *symbol);

static inline bool symbol_is_entry(const struct symbol *symbol)
{
	return symbol->is_function && !is_cold_part(symbol);
}
