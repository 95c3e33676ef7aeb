#include "core/copied_code.h"

#include <fcntl.h>

#include "core/service_wait.h"
#include "core/text.h"

struct search {
	uintptr_t address;
	char *path;
};

static bool take_path(const struct maps_entry *mapping, void *arg)
{
	const struct search *search = arg;

	if (search->address >= mapping->start && search->address < mapping->end && mapping->inode)
		__builtin_memcpy(search->path, mapping->path, text_length(mapping->path) + 1);
	return mapping->end <= search->address;
}

static bool equals_file(const struct peek *peek, const struct maps_entry *mapping,
			const struct loaded_elf *elf, int fd)
{
	const uintptr_t base = mapping->start - elf->offset,
			code_end = elf->code_offset + elf->code_size;
	const uintptr_t end = mapping->end - base < code_end ? mapping->end - base : code_end;
	uint8_t stored[SYS_PAGE], loaded[SYS_PAGE];

	for (uintptr_t at = elf->offset > elf->code_offset ? elf->offset : elf->code_offset;
	     at < end; at += SYS_PAGE) {
		const size_t size = end - at < SYS_PAGE ? end - at : SYS_PAGE;

		if (sys_pread(fd, stored, size, at) != (long)size ||
		    !peek_read(peek, base + at, loaded, size) ||
		    __builtin_memcmp(stored, loaded, size) != 0)
			return false;
		service_progress();
	}
	return true;
}

bool copied_code_identify(const struct peek *peek, const struct maps_entry *mapping,
			  uintptr_t header, struct loaded_elf *elf, char path[SYS_PATH_MAX])
{
	char buffer[SYS_PATH_MAX];

	*path = '\0';
	if (loaded_elf_read_copy(peek, mapping, header, elf) != LOADED_ELF_CODE)
		return false;
	/* All of the code may have been replaced, but the data's mapping still names the file. */
	maps_visit(buffer, sizeof(buffer), MAPS_ALL, take_path,
		   &(struct search){ elf->last_segment, path });

	const int fd = sys_open(SYS_CWD, path, O_RDONLY | O_NONBLOCK);
	const bool equal = fd >= 0 && equals_file(peek, mapping, elf, fd);

	sys(close, fd);
	return equal;
}
