#include "coredump/unpack.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/compression.h"
#include "elf/file.h"

#define BLOCK 4096
#define FIRST_ROOM ((size_t)16 << 20)
#define TYPE_AT offsetof(Elf32_Ehdr, e_type)

static bool is_plain_core(struct bytes contents)
{
	return elf_has_magic(contents) && contents.size >= TYPE_AT + 2 &&
	       memcmp(contents.data + TYPE_AT,
		      contents.data[EI_DATA] == ELFDATA2MSB ? "\0\4" : "\4\0", 2) == 0;
}

static bool check_start(void *arg, struct bytes piece)
{
	*(bool *)arg = is_plain_core(piece);
	return false;
}

bool core_has_magic(struct bytes contents)
{
	bool is_core = false;

	decompress_start(contents, check_start, &is_core);
	return is_core;
}

static void make_room(struct unpacked_core *core, size_t size)
{
	if (size <= core->mapped)
		return;

	const size_t room = MAX(FIRST_ROOM, 2 * size);
	void *data = core->mapped
			     ? mremap((void *)core->bytes.data, core->mapped, room, MREMAP_MAYMOVE)
			     : mmap(NULL, room, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (data == MAP_FAILED)
		out_of_memory();
	madvise(data, room, MADV_NOHUGEPAGE);
	core->bytes.data = data;
	core->mapped = room;
}

static bool is_too_large(const struct unpacked_core *core)
{
	return core->bytes.size > CORE_MAX_UNPACKED || core->data > CORE_MAX_UNPACKED_DATA;
}

static bool append(void *arg, struct bytes piece)
{
	static const uint8_t zeros[BLOCK];
	struct unpacked_core *core = arg;

	make_room(core, core->bytes.size + piece.size);
	for (size_t at = 0; at < piece.size; at += BLOCK) {
		const size_t size = MIN(BLOCK, piece.size - at);

		if (memcmp(piece.data + at, zeros, size) == 0)
			continue;
		memcpy((uint8_t *)core->bytes.data + core->bytes.size + at, piece.data + at, size);
		core->data += size;
	}
	core->bytes.size += piece.size;
	return !is_too_large(core);
}

void core_unpack(const char *path, struct bytes contents, struct unpacked_core *core,
		 struct notices *notices)
{
	enum compression compression;
	struct error why;

	*core = (struct unpacked_core){ 0 };
	if (!compression_of(contents, &compression))
		core->bytes = contents;
	else if (decompress_in_pieces(compression, contents, append, core, &why))
		return;
	else if (is_too_large(core))
		notice(notices,
		       "%s: only its first %zu MiB were decompressed. To have all of it read, "
		       "decompress it first",
		       path, core->bytes.size >> 20);
	else
		notice(notices, "%s: %s", path, why.text);
}

void core_release(struct unpacked_core *core)
{
	if (core->mapped)
		munmap((void *)core->bytes.data, core->mapped);
}
