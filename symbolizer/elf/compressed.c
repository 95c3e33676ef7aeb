/* The part of file.h that decompresses sections. */
#include <pthread.h>
#include <string.h>

#include "base/compression.h"
#include "elf/file.h"

#define CHDR_TYPE_ZSTD 2
#define WORTH_A_THREAD (64 << 10)

struct compressed {
	struct cursor in; /* After the header. */
	enum compression compression;
	uint64_t size;
};

/* Returns false if the section is not compressed. */
static bool find_compression(const struct elf_file *file, const struct section *section,
			     struct compressed *compressed)
{
	struct cursor *in = &compressed->in;

	*compressed = (struct compressed){ { file->bytes, 0, file->big_endian, false },
					   COMPRESSION_ZLIB,
					   0 };
	cursor_bytes(in, section->offset);
	in->bytes = cursor_bytes(in, section->size);
	in->offset = 0;
	if (strncmp(section->name, ".zdebug", 7) == 0) {
		in->big_endian = true;
		cursor_bytes(in, strlen("ZLIB"));
		compressed->size = cursor_unsigned(in, 8);
		return true;
	}
	if (!(section->flags & SHF_COMPRESSED))
		return false;
	if (cursor_unsigned(in, 4) == CHDR_TYPE_ZSTD)
		compressed->compression = COMPRESSION_ZSTD;
	cursor_bytes(in, file->word_size - 4u);
	compressed->size = cursor_unsigned(in, file->word_size);
	cursor_bytes(in, file->word_size);
	return true;
}

bool elf_section_is_compressed(const struct elf_file *file, const struct section *section)
{
	struct compressed compressed;

	return !section->decompressed.at && find_compression(file, section, &compressed);
}

bool elf_section_bytes(struct elf_file *file, const struct section *section, struct bytes *bytes,
		       struct error *err)
{
	byte_buffer *plain = &file->sections.at[section - file->sections.at].decompressed;
	struct compressed compressed;
	bool is_compressed = find_compression(file, section, &compressed);

	*bytes = cursor_bytes(&compressed.in, cursor_remaining(&compressed.in));
	if (compressed.in.bad)
		return fail(err, "it runs past the end of the file");
	if (!is_compressed)
		return true;
	if (!plain->at &&
	    !decompress_sized(compressed.compression, *bytes, compressed.size, plain, err)) {
		RELEASE(*plain);
		return false;
	}
	/* The NUL keeps a reader of an unterminated string inside the buffer. */
	*buffer_reserve(plain, 1) = '\0';
	*bytes = (struct bytes){ plain->at, plain->count };
	return true;
}

struct job {
	struct elf_file *file;
	const struct section *section;
	pthread_t thread;
};

/* A failure is ignored here. It is reported when the section is asked for. */
static void *decompress_job(void *arg)
{
	const struct job *job = arg;
	struct bytes bytes;
	struct error err;

	elf_section_bytes(job->file, job->section, &bytes, &err);
	return NULL;
}

void elf_decompress_ahead(struct elf_file *file, const struct section *const *sections,
			  size_t count)
{
	struct job *jobs = allocate(count, sizeof(*jobs));
	size_t started = 0;

	for (size_t i = 0; i < count; i++) {
		if (sections[i]->size < WORTH_A_THREAD ||
		    !elf_section_is_compressed(file, sections[i]))
			continue;
		jobs[started] = (struct job){ .file = file, .section = sections[i] };
		started += pthread_create(&jobs[started].thread, NULL, decompress_job,
					  &jobs[started]) == 0;
	}
	while (started)
		pthread_join(jobs[--started].thread, NULL);
	free(jobs);
}
