/* Finds the names and lines to print for each address. */
#pragma once

#include "addr2line/print.h"
#include "resolve/holders.h"

struct answering {
	struct answer_style style;
	struct map shown; /* From a module's string to the form in which it is printed. */
	VECTOR(struct answered_module *) modules;
	const struct claimant *last_claimant;
	const char *last_spelling; /* Of that claimant's name. */
	struct pool pool;
};

void answering_init(struct answering *answering, struct answer_style style);

struct asked_address {
	struct module *module; /* Null if the address is in no known file. */
	uint64_t vaddr;
};

/* Prints an answer for each address, in their order. `base` is subtracted from the printed
 * addresses. */
void answering_print(struct answering *answering, const struct asked_address *asked, size_t count,
		     uint64_t base);

/* Call it before the modules are closed. */
void answering_deinit(struct answering *answering);
