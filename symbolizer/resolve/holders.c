#include "resolve/holders.h"

const struct holder *holders_find(struct holders *holders, uint64_t vaddr,
				  const struct source_frame *source)
{
	struct module *module = holders->code->module;
	const struct symbol *symbol = symbols_find(module_symbols(module), vaddr);

	if (!symbol && !source->name)
		symbol = labels_find(&holders->labels, holders->code, vaddr);
	if (!symbol)
		return NULL;

	/* DWARF may leave out the edges of a function, such as its literal pool. */
	union map_value *slot = map_slot(&holders->by_start, symbol->start, !source->name);

	if (!slot->pointer) {
		struct holder *holder = pool_allocate(holders->pool, sizeof(*holder));

		holder->symbol = symbol;
		claimants_find(module, symbol, vaddr, source, holders->pool, &holder->claimants);
		slot->pointer = *PUSH(holders->list) = holder;
	}
	return slot->pointer;
}

void holders_deinit(struct holders *holders)
{
	EACH (holder, holders->list)
		RELEASE((*holder)->claimants);
	RELEASE(holders->list);
	labels_deinit(&holders->labels);
	map_deinit(&holders->by_start);
}
