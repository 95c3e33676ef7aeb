/* Prints what is at an address, as GNU addr2line does. */
#pragma once

#include "resolve/holders.h"

struct answer_style {
	bool addresses, functions, inlines, demangle, basenames, pretty;
};

struct answering {
	struct answer_style style;
	struct map shown; /* From a module's string to the form in which it is printed. */
	VECTOR(struct answered_module *) modules;
	struct pool pool;
};

void answering_init(struct answering *answering, struct answer_style style);

/* `module` is null if the address is in no known file. `base` is subtracted from the printed
 * address. */
void answer_print(struct answering *answering, struct module *module, uint64_t vaddr,
		  uint64_t base);

/* Call it before the modules are closed. */
void answering_deinit(struct answering *answering);
