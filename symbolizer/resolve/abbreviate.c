#include "resolve/abbreviate.h"

#include <string.h>

#include "base/text.h"
#include "module/name_syntax.h"

/* A list of up to this length, with its brackets, is shown whole. */
#define LONGEST_WHOLE 40
/* Later items count as a part of the last. */
#define MOST_ITEMS 64
/* This bounds the work for a name that no compiler wrote. */
#define MOST_LISTS 16

/* A list of parameters or of generic arguments. Its strings are from the scratch pool. */
struct list {
	const char *text;
	string_list items; /* Each but the last ends in a comma. */
	uint64_t telling;  /* Bits, by item: it tells this list from another. */
	uint64_t scoped;   /* Likewise, but only with its namespaces. */
	bool is_inner;     /* The name goes on after it, as that of a lambda does. */
	const char *shown;
	const char *key; /* The item that it is being sorted by. */
};

/* The different lists that follow one name. */
typedef VECTOR(struct list *) family;

struct abbreviator {
	struct pool pool;
	VECTOR(family) families;
	struct map family_numbers; /* From a name to the index of its family, plus one. */
	struct map lists;          /* From a name and a list's text to its struct list. */
};

/* Walks over the lists in a name. */
struct scan {
	const char *name;
	const char *owner; /* Where the name that the list belongs to starts. */
	const char *at;
	size_t length, count;
};

static bool is_list(const char *name, const char *at, size_t length)
{
	/* Go has its receivers after a dot, and Rust its types after `impl`. */
	if (at == name || at[-1] == '.' || (at[-1] == ' ' && *at == '(') ||
	    starts_with(at, "(anonymous namespace)") || starts_with(at, "<impl "))
		return false;
	return (*at == '(' && at[length - 1] == ')') ||
	       (*at == '<' && at[length - 1] == '>' && at[-1] != ' ');
}

static bool next_list(struct scan *scan)
{
	for (scan->at += scan->length; *scan->at && scan->count < MOST_LISTS;
	     scan->at += scan->length) {
		const size_t separator = starts_with(scan->at, " [or ") ? 5
					 : starts_with(scan->at, ", ")  ? 2
									: 0;

		/* A lambda has its parameters inside braces. */
		scan->length = separator          ? separator
			       : *scan->at == '{' ? 1
						  : name_token_length(scan->name, scan->at);
		if (separator)
			scan->owner = scan->at + separator;
		else if (is_list(scan->name, scan->at, scan->length))
			return ++scan->count;
	}
	return false;
}

static void split_items(struct pool *pool, struct list *list)
{
	const char *start = list->text + 1, *end = list->text + strlen(list->text) - 1;

	for (const char *at = start; at < end && list->items.count + 1 < MOST_ITEMS;
	     at += name_token_length(list->text, at)) {
		if (!starts_with(at, ", "))
			continue;
		*PUSH(list->items) = pool_intern_bytes(pool, start, (size_t)(at + 1 - start));
		start = at + 2;
	}
	*PUSH(list->items) = pool_intern_bytes(pool, start, (size_t)(end - start));
}

/* Adds the list if it is new. */
static struct list *list_at(struct abbreviator *abbreviator, const struct scan *scan)
{
	struct pool *pool = &abbreviator->pool;
	const char *owner = pool_intern_bytes(pool, scan->owner, (size_t)(scan->at - scan->owner));
	const char *text = pool_intern_bytes(pool, scan->at, scan->length);
	union map_value *slot = map_slot(&abbreviator->lists, (uintptr_t)owner, (uintptr_t)text);

	if (slot->pointer)
		return slot->pointer;

	struct list *list = slot->pointer = pool_allocate(pool, sizeof(*list));
	union map_value *number =
		map_slot(&abbreviator->family_numbers, (uintptr_t)owner, (uint8_t)*text);

	*list = (struct list){ .text = text, .is_inner = true, .shown = text };
	split_items(pool, list);
	if (!number->number) {
		(void)PUSH(abbreviator->families);
		number->number = abbreviator->families.count;
	}
	*PUSH(abbreviator->families.at[number->number - 1]) = list;
	return list;
}

/* The position at which the lists differ most. Commas make them differ within the shortest. */
static size_t best_position(struct list **lists, size_t count)
{
	size_t positions = MOST_ITEMS, best = 0, most = 0;

	for (size_t i = 0; i < count; i++)
		positions = MIN(positions, lists[i]->items.count);
	for (size_t position = 0; position < positions; position++) {
		struct map seen = { 0 };

		for (size_t i = 0; i < count; i++)
			map_add(&seen, (uintptr_t)lists[i]->items.at[position], 0);
		best = seen.count > most ? position : best;
		most = MAX(most, seen.count);
		map_deinit(&seen);
	}
	return best;
}

static int by_key(const void *left, const void *right)
{
	struct list *const *a = left, *const *b = right;

	return strcmp((*a)->key, (*b)->key);
}

static void mark_position(struct pool *pool, struct list **lists, size_t count, size_t position)
{
	struct map first = { 0 }, ambiguous = { 0 }; /* Both are keyed by an item with no scopes. */

	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < count; i++) {
			const char *item = lists[i]->key = lists[i]->items.at[position];
			const uintptr_t plain = (uintptr_t)name_without_scopes(pool, item);
			union map_value *seen = map_slot(&first, plain, 0);

			seen->pointer = seen->pointer ? seen->pointer : (void *)item;
			if (seen->pointer != item)
				map_add(&ambiguous, plain, 0);
			lists[i]->telling |= 1ull << position;
			lists[i]->scoped |= map_find(&ambiguous, plain, 0) ? 1ull << position : 0;
		}
	}
	map_deinit(&first);
	map_deinit(&ambiguous);
}

/* Marks one item in all the lists, and then more in those that it does not tell apart. No position
 * is used twice, so it recurs at most MOST_ITEMS times. */
static void tell_apart(struct pool *pool, struct list **lists, size_t count)
{
	if (count < 2)
		return;
	mark_position(pool, lists, count, best_position(lists, count));
	qsort(lists, count, sizeof(*lists), by_key);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && lists[end]->key == lists[first]->key)
			end++;
		if (end - first < count)
			tell_apart(pool, lists + first, end - first);
	}
}

static const char *abridge(struct pool *pool, const struct list *list)
{
	/* As a regular expression, a name that ended in (..) would match too much. */
	const uint64_t telling = list->telling ? list->telling : !list->is_inner;
	const char *text = "";

	for (size_t i = 0; i < list->items.count; i++) {
		const char *item = list->items.at[i];

		if (telling >> i & 1)
			item = list->scoped >> i & 1 ? item : name_without_scopes(pool, item);
		else if (i + 1 == list->items.count)
			item = NAME_GAP;
		else if (telling >> (i + 1) & 1)
			item = NAME_GAP ",";
		else
			continue;
		text = pool_format(pool, "%s%s%s", text, *text ? " " : "", item);
	}
	return pool_format(pool, "%c%s%s", *list->text, text, strchr(list->text, '\0') - 1);
}

static void abridge_family(struct pool *pool, family lists)
{
	struct map shown = { 0 };

	tell_apart(pool, lists.at, lists.count);
	EACH (list, lists) {
		if (strlen((*list)->text) > LONGEST_WHOLE)
			(*list)->shown = abridge(pool, *list);
		map_add(&shown, (uintptr_t)(*list)->shown, 0);
	}
	/* A gap does not say how many items it stands for, so two lists may yet look alike. */
	if (shown.count < lists.count)
		EACH (list, lists)
			(*list)->shown = (*list)->text;
	map_deinit(&shown);
}

static void collect(struct abbreviator *abbreviator, const char *name)
{
	for (struct scan scan = { name, name, name, 0, 0 }; next_list(&scan);)
		list_at(abbreviator, &scan)->is_inner &= !strchr(" @", scan.at[scan.length]);
}

static const char *rewrite(struct abbreviator *abbreviator, struct pool *pool, const char *name)
{
	const char *start = "", *rest = name;

	for (struct scan scan = { name, name, name, 0, 0 }; next_list(&scan);) {
		const struct list *list = list_at(abbreviator, &scan);

		if (list->shown == list->text)
			continue;
		start = pool_format(&abbreviator->pool, "%s%.*s%s", start, (int)(scan.at - rest),
				    rest, list->shown);
		rest = scan.at + scan.length;
	}
	return rest == name ? name : pool_format(pool, "%s%s", start, rest);
}

void abbreviate_names(struct profile *profile)
{
	struct abbreviator abbreviator = { 0 };

	EACH (function, profile->functions)
		collect(&abbreviator, function->name);
	EACH (lists, abbreviator.families)
		abridge_family(&abbreviator.pool, *lists);
	EACH (function, profile->functions) {
		const char *name = rewrite(&abbreviator, &profile->pool, function->name);

		function->unabridged = name == function->name ? NULL : function->name;
		function->name = name;
		function->brief = rewrite(&abbreviator, &profile->pool, function->brief);
	}
	EACH (lists, abbreviator.families) {
		EACH (list, *lists)
			RELEASE((*list)->items);
		RELEASE(*lists);
	}
	RELEASE(abbreviator.families);
	map_deinit(&abbreviator.family_numbers);
	map_deinit(&abbreviator.lists);
	pool_deinit(&abbreviator.pool);
}
