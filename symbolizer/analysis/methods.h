/* The members of struct arch that code analysis provides, for a processor that has an
 * `instruction_set`. They keep a struct analysis in `code->analysis`. */
#pragma once

#include "unwind/methods.h"

unwind_method method_analysis;

/* Goes by the frame pointer, so it serves where sp is not known. */
unwind_method method_frame_pointer;

/* Follows the code onward to a return. It serves where no function was found, and for assembly that
 * is entered with its return address in another register already. */
unwind_method method_onward;

/* For a PLT stub, which leaves the stack and the link register alone. */
unwind_method method_plt_stub;

bool analyse_code(struct code *code, uint64_t vaddr, enum mode mode, struct analysed *found);
bool analyse_exits(struct code *code, uint64_t target, exit_list *exits);
void end_code_analysis(struct code *code);
