/* Compressed sections: the part of file.h that unpacks. */
#include <pthread.h>
#include <string.h>

#include "base/unpack.h"
#include "elf/file.h"

#define COMPRESS_ZSTD 2
#define WORTH_A_THREAD (64 << 10)

struct packed {
	struct cursor in; /* After the header. */
	enum packing packing;
	uint64_t size;
};

/* False if the section is plain. */
static bool find_packing(const struct elf_file *file, const struct section *section,
			 struct packed *packed)
{
	struct cursor *in = &packed->in;

	*packed = (struct packed){ { file->bytes, 0, file->big_endian, false }, PACKING_ZLIB, 0 };
	cursor_bytes(in, section->offset);
	in->bytes = cursor_bytes(in, section->size);
	in->offset = 0;
	if (strncmp(section->name, ".zdebug", 7) == 0) {
		in->big_endian = true;
		cursor_bytes(in, strlen("ZLIB"));
		packed->size = cursor_unsigned(in, 8);
		return true;
	}
	if (!(section->flags & SHF_COMPRESSED))
		return false;
	if (cursor_unsigned(in, 4) == COMPRESS_ZSTD)
		packed->packing = PACKING_ZSTD;
	cursor_bytes(in, file->word_size - 4u);
	packed->size = cursor_unsigned(in, file->word_size);
	cursor_bytes(in, file->word_size);
	return true;
}

bool elf_section_bytes(struct elf_file *file, const struct section *section, struct bytes *bytes,
		       struct error *err)
{
	byte_buffer *plain = &file->sections.at[section - file->sections.at].unpacked;
	struct packed packed;
	bool is_packed = find_packing(file, section, &packed);

	*bytes = cursor_bytes(&packed.in, cursor_remaining(&packed.in));
	if (packed.in.bad)
		return fail(err, "it runs past the end of the file");
	if (!is_packed)
		return true;
	if (!plain->at && !unpack_sized(packed.packing, *bytes, packed.size, plain, err)) {
		RELEASE(*plain);
		return false;
	}
	/* A reader that trusts a string to end then stays inside. */
	*buffer_reserve(plain, 1) = '\0';
	*bytes = (struct bytes){ plain->at, plain->count };
	return true;
}

struct job {
	struct elf_file *file;
	const struct section *section;
	pthread_t thread;
};

/* A failure shows again when the section is asked for. */
static void *unpack_job(void *arg)
{
	const struct job *job = arg;
	struct bytes bytes;
	struct error err;

	elf_section_bytes(job->file, job->section, &bytes, &err);
	return NULL;
}

void elf_unpack_ahead(struct elf_file *file, const struct section *const *sections, size_t count)
{
	struct job *jobs = allocate(count, sizeof(*jobs));
	struct packed packed;
	size_t started = 0;

	for (size_t i = 0; i < count; i++) {
		if (sections[i]->size < WORTH_A_THREAD || sections[i]->unpacked.at ||
		    !find_packing(file, sections[i], &packed))
			continue;
		jobs[started] = (struct job){ .file = file, .section = sections[i] };
		started += pthread_create(&jobs[started].thread, NULL, unpack_job,
					  &jobs[started]) == 0;
	}
	while (started)
		pthread_join(jobs[--started].thread, NULL);
	free(jobs);
}
