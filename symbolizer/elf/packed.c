/* Compressed sections: the part of file.h that unpacks. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/unpack.h"
#include "elf/file.h"

#define COMPRESS_ZSTD 2
#define ZDEBUG_HEADER 12

/* Moves `in` past the header of a compressed section. False if the section is plain. */
static bool find_packing(const struct elf_file *file, const struct section *section,
			 struct cursor *in, enum packing *packing)
{
	*in = (struct cursor){ file->bytes, 0, file->big_endian, false };
	cursor_bytes(in, section->offset);
	in->bytes = cursor_bytes(in, section->size);
	in->offset = 0;
	*packing = PACKING_ZLIB;
	if (strncmp(section->name, ".zdebug", 7) == 0) {
		cursor_bytes(in, ZDEBUG_HEADER);
		return true;
	}
	if (!(section->flags & SHF_COMPRESSED))
		return false;
	if (cursor_unsigned(in, 4) == COMPRESS_ZSTD)
		*packing = PACKING_ZSTD;
	cursor_bytes(in, (file->word_size == 8 ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr)) - 4);
	return true;
}

bool elf_section_bytes(struct elf_file *file, const struct section *section, struct bytes *bytes,
		       struct error *err)
{
	enum packing packing;
	struct cursor in;
	bool packed = find_packing(file, section, &in, &packing);
	byte_buffer plain = { 0 };

	*bytes = cursor_bytes(&in, cursor_remaining(&in));
	if (in.bad)
		return fail(err, "it runs past the end of the file");
	if (!packed)
		return true;

	bool whole = unpack(packing, *bytes, &plain, err);

	*PUSH(file->unpacked) = plain.at;
	*bytes = (struct bytes){ plain.at, plain.count };
	return whole;
}

/* Sets word number `field`, counted from sh_flags, in a copy of the section's header. */
static void patch(const struct elf_file *file, byte_buffer *copy, const struct section *section,
		  size_t field, uint64_t value)
{
	size_t size = file->word_size, index = (size_t)(section - file->sections.at);
	uint64_t at = file->section_headers + 8 + field * size +
		      index * (size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));

	for (size_t i = 0; i < size && at < file->bytes.size && at + i < file->bytes.size; i++)
		copy->at[at + i] = (uint8_t)(value >> 8 * (file->big_endian ? size - 1 - i : i));
}

int elf_reopen_without_zstd(struct elf_file *file, struct error *err)
{
	byte_buffer copy = { 0 };
	enum packing packing;
	struct cursor in;

	EACH (section, file->sections) {
		if (!find_packing(file, section, &in, &packing) || packing != PACKING_ZSTD)
			continue;
		if (!copy.count) {
			memcpy(buffer_reserve(&copy, file->bytes.size), file->bytes.data,
			       file->bytes.size);
			copy.count = file->bytes.size;
		}

		size_t start = copy.count;

		if (!unpack(packing, cursor_bytes(&in, cursor_remaining(&in)), &copy, err)) {
			RELEASE(copy);
			return -1;
		}
		patch(file, &copy, section, 0, section->flags & ~(uint64_t)SHF_COMPRESSED);
		patch(file, &copy, section, 2, start);
		patch(file, &copy, section, 3, copy.count - start);
	}

	int fd = copy.count ? file_open_temporary((struct bytes){ copy.at, copy.count })
			    : dup(file->fd);

	if (fd < 0)
		fail(err, "%s", strerror(errno));
	RELEASE(copy);
	return fd;
}
