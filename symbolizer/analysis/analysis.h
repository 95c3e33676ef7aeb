/* Finds the functions and frames of a module from its machine code alone. It analyses only as much
 * as it is asked about, and keeps the results. Addresses are link-time ones.
 *
 * Processors use it through methods.h and instruction_set.h. Behind it, parts.c divides stripped
 * code by its landmarks, find_functions.c decides where to look in a part, explore.c follows the
 * code with the abstract values of state.c, speculation.c undoes what proves wrong, and a frame_map
 * holds what is left. */
#pragma once

#include "analysis/instruction_set.h"
#include "unwind/methods.h"

struct analysis;

/* `module` must have a binary whose code is of `isa`. Both must outlive the result. */
struct analysis *analysis_open(const struct instruction_set *isa, struct module *module);
void analysis_close(struct analysis *analysis);

/* False unless `vaddr` is a part of an instruction that analysis finds, in that `mode`. */
bool analysis_describe(struct analysis *analysis, uint64_t vaddr, enum mode mode,
		       struct analysed *found);

/* Does the work of add_exits in struct arch. `target` has its mode bit. */
bool analysis_add_exits(struct analysis *analysis, uint64_t target, exit_list *exits);

/* These do the work of method_analysis, method_frame_pointer and method_onward. */
enum finding analysis_frame_rule(struct analysis *analysis, const struct query *query,
				 struct frame_rule *rule);
enum finding analysis_frame_pointer_rule(struct analysis *analysis, const struct query *query,
					 struct frame_rule *rule);
enum finding analysis_onward_rule(struct analysis *analysis, const struct query *query,
				  struct frame_rule *rule);
