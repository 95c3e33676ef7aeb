/* --collapsed: `root;...;leaf COUNT`, in order of the names. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "report/tree.h"

struct child {
	uint32_t parent, node;
	const char *label;
};

static int by_parent_and_label(const void *left, const void *right)
{
	const struct child *a = left, *b = right;

	return a->parent != b->parent ? COMPARE(a->parent, b->parent) : strcmp(a->label, b->label);
}

void collapsed_write(FILE *out, const struct profile *profile, const struct report_options *options)
{
	VECTOR(struct child) children = { 0 };
	VECTOR(size_t) path = { 0 }; /* Places in `children`, from the root down. */
	struct tree tree;

	tree_build(&tree, profile, options->granularity, false);
	/* Numbered from 1, so that the roots have the parent 0. */
	EACH (node, tree.nodes)
		*PUSH(children) =
			(struct child){ node->parent + 1, (uint32_t)(node - tree.nodes.at) + 1,
					tree.rows.at[node->row].label };
	SORT(children, by_parent_and_label);

	size_t *first_child = allocate(children.count + 1, sizeof(*first_child));

	for (size_t i = children.count; i--;)
		first_child[children.at[i].parent] = i;
	if (children.count)
		*PUSH(path) = 0;
	while (path.count) {
		uint32_t node = children.at[path.at[path.count - 1]].node;

		if (tree.nodes.at[node - 1].own) {
			EACH (place, path) {
				text_print(out, children.at[*place].label, ";");
				fputc(place == path.at + path.count - 1 ? ' ' : ';', out);
			}
			fprintf(out, "%" PRIu64 "\n", tree.nodes.at[node - 1].own);
		}
		if (first_child[node]) {
			*PUSH(path) = first_child[node];
			continue;
		}
		/* On to the next sibling of the nearest node that has one. */
		for (; path.count; path.count--) {
			size_t next = ++path.at[path.count - 1];

			if (next < children.count &&
			    children.at[next].parent == children.at[next - 1].parent)
				break;
		}
	}
	free(first_child);
	RELEASE(path);
	RELEASE(children);
	tree_deinit(&tree);
}
