#include "dwarf/folding.h"

#include <string.h>

#include "base/text.h"
#include "dwarf/calls.h"

struct found {
	struct unit *unit;
	struct scope function;
	struct source_frame described;
};

typedef VECTOR(struct found) found_list;

/* The names of the functions whose definitions are wanted, and their keys. */
struct sought {
	string_list symbols;
	address_list keys;
};

static bool same_text(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

/* Many units may have a copy of one inline function, and each may spell its header's path anew. */
static bool same_function(const struct source_frame *a, const struct source_frame *b)
{
	if (!same_text(a->name, b->name) || !same_text(a->qualified, b->qualified))
		return false;
	if (!a->declared_in || !b->declared_in)
		return true;
	return a->declared_at == b->declared_at &&
	       same_text(path_name(a->declared_in), path_name(b->declared_in));
}

static void add_distinct(found_list *list, struct unit *unit, const struct scope *function)
{
	const struct found found = {
		unit, *function, describe_function(&unit->scopes, unit->files, function->named)
	};

	EACH (earlier, *list)
		if (same_function(&earlier->described, &found.described))
			return;
	*PUSH(*list) = found;
}

/* Stops once it has `wanted` functions. */
static found_list find_covering(struct units *units, uint64_t vaddr, uint64_t wanted)
{
	unit_list claiming = units_claiming(units, vaddr);
	found_list list = { 0 };

	for (size_t i = 0; i < claiming.count && list.count < wanted; i++) {
		struct unit *unit = claiming.at[i];
		size_t count;

		units_load(units, unit, false);

		const struct scope *functions = scopes_functions_at(&unit->scopes, vaddr, &count);

		for (size_t j = 0; j < count; j++)
			add_distinct(&list, unit, &functions[j]);
	}
	RELEASE(claiming);
	return list;
}

/* gcc gives no mangled name to a function with internal linkage, but its symbol holds its name. */
static bool may_be_called(const char *name, string_list symbols)
{
	EACH (symbol, symbols)
		if (strcmp(*symbol, name) == 0 ||
		    (starts_with(*symbol, "_Z") && !starts_with(name, "_Z") &&
		     memmem(*symbol, strlen(*symbol), name, strcspn(name, "<"))))
			return true;
	return false;
}

/* A name's hash, whose lowest bit says whether it is mangled. */
static uint64_t key_of(const char *name)
{
	return hash_bytes(name, strlen(name)) << 1 | starts_with(name, "_Z");
}

/* A quick test that passes every name that may_be_called() does. */
static bool key_fits(uint64_t key, address_list symbol_keys)
{
	EACH (symbol, symbol_keys)
		if (*symbol == key || (*symbol & ~key & 1))
			return true;
	return false;
}

/* A `size` other than 0 asks only for the functions whose code, of that size, a linker dropped.
 * After link-time optimization every function is searched for each question, so the keys are kept.
 */
static void find_codeless(struct unit *unit, uint64_t size, struct sought sought, found_list *list)
{
	const scope_list *functions = scopes_codeless(&unit->scopes);
	address_list *keys = &unit->codeless_keys;

	for (size_t i = keys->count; !size && i < functions->count; i++) {
		const char *name = describe_name(&unit->scopes, functions->at[i].named);

		*PUSH(*keys) = name ? key_of(name) : 0;
	}
	EACH (function, *functions) {
		const bool fits = size ? function->end - function->start == size
				       : key_fits(keys->at[function - functions->at], sought.keys);
		const char *name = fits ? describe_name(&unit->scopes, function->named) : NULL;

		if (name && may_be_called(name, sought.symbols))
			add_distinct(list, unit, function);
	}
}

static void find_definitions(struct units *units, string_list symbols, found_list *list)
{
	const struct found kept = *list->at;
	const bool is_link_time = kept.unit->is_link_time;
	struct sought sought = { .symbols = symbols };
	unit_list all = { 0 };

	EACH (symbol, symbols)
		*PUSH(sought.keys) = key_of(*symbol);
	find_codeless(kept.unit, 0, sought, list);
	if (is_link_time || units_linker(units) == LINKER_LLD)
		all = units_all(units);
	EACH (unit, all) {
		units_load(units, *unit, false);
		find_codeless(*unit, is_link_time ? 0 : kept.function.end - kept.function.start,
			      sought, list);
	}
	RELEASE(all);
	RELEASE(sought.keys);
}

/* lld leaves the line table of a folded function in place, but not the extents of the calls that
 * were inlined into it. Elsewhere, only the line of its definition is known to be its own. */
static struct source_frame codeless_frame(struct units *units, const struct found *found,
					  uint64_t vaddr, bool is_in_inlined_code)
{
	struct source_frame frame = found->described;

	if (found->function.end && !is_in_inlined_code) {
		units_load(units, found->unit, true);
		if (unit_set_line(found->unit, vaddr, &frame))
			return frame;
	}
	frame.file = frame.declared_in;
	frame.line = frame.declared_at;
	return frame;
}

void folding_list_sharers(struct units *units, uint64_t vaddr, string_list symbols,
			  struct answer_sink sink)
{
	found_list list = find_covering(units, vaddr, UINT64_MAX);
	const size_t covering = list.count;
	struct source_frame frames[MAX_SOURCE_FRAMES];
	size_t depth = 0;

	if (covering && symbols.count)
		find_definitions(units, symbols, &list);
	for (size_t i = 0; i < covering; i++) {
		units_load(units, list.at[i].unit, true);
		depth = unit_frames(list.at[i].unit, &list.at[i].function, vaddr, frames);
		sink.put(sink.arg, (struct answer_head){ vaddr, ANSWER_HAS_CODE }, frames, depth);
	}
	for (size_t i = covering; i < list.count; i++) {
		*frames = codeless_frame(units, &list.at[i], vaddr, depth > 1);
		sink.put(sink.arg, (struct answer_head){ vaddr, 0 }, frames, 1);
	}
	RELEASE(list);
}

static struct calling_function calling(const struct found *found)
{
	return (struct calling_function){ &found->unit->scopes, found->unit->files,
					  &found->function };
}

void folding_list_calls(struct units *units, uint64_t vaddr, uint64_t sharer, const char *twin,
			struct answer_sink sink)
{
	found_list list = find_covering(units, vaddr, sharer + 1);
	const size_t covering = list.count;

	if (covering && *twin)
		find_definitions(units, (string_list){ &twin, 1, 1 }, &list);
	if (sharer < covering && !*twin)
		calls_list(calling(&list.at[sharer]), calling(&list.at[sharer]), vaddr, sink);
	else if (list.count == covering + 1 && list.at[covering].function.end)
		calls_list(calling(list.at), calling(&list.at[covering]), vaddr, sink);
	RELEASE(list);
}
