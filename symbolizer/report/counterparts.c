#include "report/counterparts.h"

#include <string.h>

#include "base/text.h"

#define RUST_HASH "::h"
#define RUST_HASH_DIGITS 16

enum {
	IN_BASE = 1 << 0,
	IN_NEW = 1 << 1,
};

/* The rows with one stem that only one side has. */
struct family {
	uint32_t first;
	unsigned sides;
	const char *build;
	bool has_other_build; /* Or one that is not known. */
};

/* Returns the sides on which each row has samples. The caller frees the array. */
static uint8_t *find_sides(const struct tree *tree)
{
	const struct view *view = tree->view;
	uint8_t *of_nodes = allocate(tree->nodes.count, 1), *sides = allocate(tree->rows.count, 1);

	EACH (entry, view->entries)
		of_nodes[tree->step_nodes[entry->step]] |=
			view->profile->recordings.at[entry->sample->recording].is_base ? IN_BASE
										       : IN_NEW;
	for (size_t i = tree->nodes.count; i--;) {
		const struct node *node = &tree->nodes.at[i];

		sides[node->row] |= of_nodes[i];
		if (node->parent != NO_NODE)
			of_nodes[node->parent] |= of_nodes[i];
	}
	free(of_nodes);
	return sides;
}

static const struct location *location_of(const struct tree *tree, const struct row *row)
{
	return &tree->view->profile->locations.at[row->frame->location];
}

static const char *module_of(const struct tree *tree, const struct row *row)
{
	const uint32_t mapping = location_of(tree, row)->mapping;

	return mapping == NO_MAPPING
		       ? NULL
		       : profile_module_name(profile_compared_path(tree->view->profile, mapping));
}

/* The brief name of a converted profile's function still has the marks that it was given. */
static size_t length_without_marks(const char *name)
{
	const char *mark = strchr(name, '@'), *colon = strrchr(name, ':');
	const size_t length = strlen(name), hash = strlen(RUST_HASH) + RUST_HASH_DIGITS;

	if (mark && mark != name && strcmp(mark, "@plt") != 0)
		return (size_t)(mark - name);
	if (length > hash && starts_with(name + length - hash, RUST_HASH) &&
	    strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") == RUST_HASH_DIGITS)
		return length - hash;
	if (colon && colon != name && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")])
		return (size_t)(colon - name);
	return length;
}

static const char *stem_of(struct tree *tree, const struct row *row)
{
	const struct function *function = tree_function(tree, row);
	const char *name = function->brief, *module = module_of(tree, row);
	const char *offset = strrchr(name, '+');

	if (!function->unnamed)
		return pool_intern_bytes(&tree->pool, name, length_without_marks(name));
	if (!module && offset)
		module = pool_intern_bytes(&tree->pool, name, (size_t)(offset - name));
	return pool_format(&tree->pool, "[unnamed code%s%s]", module ? " in " : "",
			   module ? module : "");
}

static void add_member(struct family *family, uint32_t row, unsigned side, const char *build)
{
	if (!family->sides)
		*family = (struct family){ .first = row, .build = build };
	family->sides |= side;
	family->has_other_build |= !build || build != family->build;
}

struct counterpart *counterparts_find(struct tree *tree)
{
	struct counterpart *found = allocate(tree->rows.count, sizeof(*found));
	struct family *families = allocate(tree->rows.count, sizeof(*families));
	const char **stems = allocate(tree->rows.count, sizeof(*stems));
	uint8_t *sides = find_sides(tree);
	struct map by_stem = { 0 };

	for (uint32_t i = 0; i < tree->rows.count; i++) {
		const struct row *row = &tree->rows.at[i];

		found[i] = (struct counterpart){ .row = i, .label = row->label };
		if (sides[i] != IN_BASE && sides[i] != IN_NEW)
			continue;
		stems[i] = stem_of(tree, row);

		union map_value *slot = map_slot(&by_stem, (uintptr_t)stems[i], 0);

		slot->pointer = slot->pointer ? slot->pointer : &families[i];
		add_member(slot->pointer, i, sides[i], location_of(tree, row)->build);
	}
	for (uint32_t i = 0; i < tree->rows.count; i++) {
		const struct family *family = map_get(&by_stem, (uintptr_t)stems[i], 0).pointer;

		if (family && family->sides == (IN_BASE | IN_NEW) && family->has_other_build)
			found[i] = (struct counterpart){
				family->first, stems[i],
				tree_function(tree, &tree->rows.at[i])->unnamed
			};
	}
	map_deinit(&by_stem);
	free(sides);
	free(stems);
	free(families);
	return found;
}
