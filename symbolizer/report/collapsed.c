/* --collapsed: `root;...;leaf COUNT`, in order of the names. */
#include <inttypes.h>

#include "base/text.h"
#include "report/formats.h"

bool collapsed_write(FILE *out, const struct report *report, struct error *err UNUSED)
{
	node_list path = { 0 };
	struct tree tree;

	report_tree(report, &tree, false);
	EACH (row, tree.rows)
		row->label = text_visible(&tree.pool, row->label, ";");
	WALK (walk, &tree) {
		if (walk.leaving || !tree.nodes.at[walk.node].own)
			continue;
		tree_path(&tree, walk.node, &path);
		EACH (node, path) {
			fputs(tree.rows.at[tree.nodes.at[*node].row].label, out);
			fputc(*node == walk.node ? ' ' : ';', out);
		}
		fprintf(out, "%" PRId64 "\n", tree.nodes.at[walk.node].own);
	}
	RELEASE(path);
	tree_deinit(&tree);
	return true;
}
