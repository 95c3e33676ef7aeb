#include "perf/vdso.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "shared/format.h"

/* The image, in `pool`, if it has a note with the build id. */
static struct bytes keep_if_same(struct bytes image, struct bytes build_id, struct pool *pool)
{
	const uint8_t start[] = {
		4,   0,   0,   0, (uint8_t)build_id.size, 0, 0, 0, NT_GNU_BUILD_ID, 0, 0, 0,
		'G', 'N', 'U', 0
	};
	byte_buffer note = { 0 };

	buffer_append(&note, (struct bytes){ start, sizeof(start) });
	buffer_append(&note, build_id);

	const bool is_same = image.size && image.size <= JOURNAL_MAX_IMAGE &&
			     memmem(image.data, image.size, note.at, note.count);

	RELEASE(note);
	return is_same ? (struct bytes){ pool_intern_bytes(pool, image.data, image.size),
					 image.size }
		       : (struct bytes){ 0 };
}

static struct bytes from_cache(const char *cache, struct bytes build_id, struct pool *pool)
{
	uint8_t image[JOURNAL_MAX_IMAGE];
	const int fd = cache ? file_open_regular(pool_format(pool, "%s/[vdso]/%s/vdso", cache,
							     hex_of(pool, build_id)))
			     : -1;
	const ssize_t size = fd < 0 ? 0 : read(fd, image, sizeof(image));

	if (fd >= 0)
		close(fd);
	return keep_if_same((struct bytes){ image, (size_t)MAX(size, 0) }, build_id, pool);
}

/* The table of sections is the last part of it. */
static struct bytes own_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */

	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
		return (struct bytes){ 0 };
	return (struct bytes){ (const uint8_t *)header,
			       (size_t)header->e_shoff +
				       (size_t)header->e_shnum * header->e_shentsize };
}

struct bytes perf_vdso_find(struct bytes build_id, const char *path, struct pool *pool)
{
	const char *home = getenv("HOME"), *folder = path_directory(pool, path);
	const char *const caches[] = { folder, pool_format(pool, "%s/.debug", folder),
				       getenv("PERF_BUILDID_DIR"),
				       home ? pool_format(pool, "%s/.debug", home) : NULL };
	struct bytes image = { 0 };

	for (size_t i = 0; build_id.size && !image.size && i < COUNT_OF(caches); i++)
		image = from_cache(caches[i], build_id, pool);
	return image.size || !build_id.size ? image : keep_if_same(own_vdso(), build_id, pool);
}
