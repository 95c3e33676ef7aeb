/* Prints what is at an address, as GNU addr2line does. */
#pragma once

#include "module/module.h"

/* Set the flags, and zero the rest. */
struct answering {
	bool addresses, functions, inlines, demangle, basenames, pretty;
	struct map shown; /* From a string of a module's to how it is printed. */
	struct pool pool;
};

/* `module` is null if the address is in no known file. The address is printed less `base`. */
void answer_print(struct answering *answering, struct module *module, uint64_t vaddr,
		  uint64_t base);

void answering_deinit(struct answering *answering);
