/* The functions in a module's code: where each starts, and which others it can reach by tail calls.
 * Code is analysed on demand. Addresses are link-time ones. */
#pragma once

#include "module/module.h"

struct code {
	struct module *module;
	/* The rest is private. */
	void *analysis; /* Belongs to the architecture's analysis. */
	struct map reached;
	struct map exits_of; /* From a target to the index of its exits in `exit_sets`, plus one. */
	VECTOR(struct exit_set {
		exit_list exits;
		bool is_whole;
	})
	exit_sets;
	struct map callee_at; /* The same, from the address after a call to what DWARF says it
				 calls. */
	VECTOR(struct source_frame) callees;
	code_mark_list marks;
	bool has_marks;
};

/* `module` must outlive the result, which code_deinit() frees. */
static inline struct code code_of(struct module *module)
{
	return (struct code){ .module = module };
}

void code_deinit(struct code *code);

/* Returns false unless analysis finds an instruction that covers `vaddr`. */
bool code_analyse(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found);

/* Whether the instruction at `vaddr` is ARM or Thumb code. MODE_UNKNOWN if the file does not show
 * it.
 */
enum mode code_mode_at(struct code *code, uint64_t vaddr);

/* Where the function that holds `vaddr` starts, or 0 if that is not known. */
uint64_t code_function_start(struct code *code, uint64_t vaddr, enum mode mode);

/* Adds the exits of the function at `target`, which has its Thumb bit. Returns false if they are
 * not all known, as for a PLT stub. */
bool code_add_exits(struct code *code, uint64_t target, exit_list *exits);

#define CODE_ELSEWHERE 0

/* Whether a call of `target` can end up in the function that starts at `callee`, directly or
 * through tail calls. CODE_ELSEWHERE as the callee stands for any function in another module.
 * Returns true when in doubt. `target` has its Thumb bit. */
bool code_reaches(struct code *code, uint64_t target, uint64_t callee);

/* Whether start-up code gets to `function` by jumps alone, so that it has no caller. That is how
 * musl starts on aarch64. With `has_entry`, a process may begin at the module's entry point. */
bool code_begins_process(struct code *code, uint64_t function, bool has_entry);
