#include "store.h"

#include <zlib.h>

#include "base/text.h"
#include "sysroot/search.h"
#include "tree.h"

/* Of two files with one build id, the store keeps the one that is less stripped. */
static bool improves_on(const struct elf_file *file, const char *stored_path)
{
	struct error err;
	struct elf_file *stored = elf_file_open(stored_path, &err);
	bool better = !stored || elf_richness(file) > elf_richness(stored);

	elf_file_close(stored);
	return better;
}

bool store_add(const char *top, const struct elf_file *file, struct stored *stored,
	       struct pool *pool, struct error *err)
{
	bool has_id = file->build_id.size >= 2;
	/* A gperftools profile has no build ids, so each binary can be found by its name too. */
	const char *by_name =
		pool_format(pool, STORE_BY_NAME "/%s/%s",
			    has_id ? hex_of(pool, file->build_id)
				   : pool_format(pool, "crc-%08lx",
						 crc32_z(0, file->bytes.data, file->bytes.size)),
			    path_name(file->path));
	const char *path =
		has_id ? tree_build_id_path(pool, file->build_id, file->has_code ? "" : ".debug")
		       : by_name;

	stored->path = pool_format(pool, "%s/%s", top, path);
	stored->is_new = improves_on(file, stored->path);
	return (!stored->is_new || tree_put_file(top, path, file->bytes, err)) &&
	       (!has_id || !file->has_code ||
		tree_put_link(top, by_name, pool_format(pool, "../../%s", path), err));
}
