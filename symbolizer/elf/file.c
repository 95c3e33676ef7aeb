#include "elf/file.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

bool elf_has_magic(struct bytes contents)
{
	return contents.size >= SELFMAG && memcmp(contents.data, ELFMAG, SELFMAG) == 0;
}

static struct cursor cursor_over(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct cursor in = { .big_endian = file->big_endian };

	if (offset < file->bytes.size)
		in.bytes = (struct bytes){ file->bytes.data + offset,
					   (size_t)MIN(size, file->bytes.size - offset) };
	return in;
}

struct bytes elf_build_id_in(struct cursor notes)
{
	for (struct cursor in = notes; cursor_remaining(&in);) {
		uint64_t name_size = cursor_unsigned(&in, 4), id_size = cursor_unsigned(&in, 4);
		uint64_t type = cursor_unsigned(&in, 4);
		struct bytes name = cursor_bytes(&in, (name_size + 3) & ~3ull);
		struct bytes id = cursor_bytes(&in, id_size);

		if (type == NT_GNU_BUILD_ID && name.size == 4 && memcmp(name.data, "GNU", 4) == 0 &&
		    id.size)
			return id;
		cursor_bytes(&in, -id_size & 3);
	}
	return (struct bytes){ 0 };
}

static void find_build_id(struct elf_file *file, uint64_t offset, uint64_t size)
{
	if (!file->build_id.size)
		file->build_id = elf_build_id_in(cursor_over(file, offset, size));
}

void elf_add_segments(struct Elf *handle, segment_list *segments)
{
	size_t count = 0;
	GElf_Phdr header;

	elf_getphdrnum(handle, &count);
	for (size_t i = 0; i < count && gelf_getphdr(handle, (int)i, &header); i++)
		*PUSH(*segments) =
			(struct segment){ header.p_type,   header.p_flags,  header.p_vaddr,
					  header.p_offset, header.p_filesz, header.p_memsz };
}

static void read_sections(struct elf_file *file)
{
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(file->handle, &names);
	for (Elf_Scn *at = elf_getscn(file->handle, 0); at && gelf_getshdr(at, &header);
	     at = elf_nextscn(file->handle, at)) {
		const char *name = elf_strptr(file->handle, names, header.sh_name);

		*PUSH(file->sections) =
			(struct section){ name ? name : "", header.sh_type, header.sh_link,
					  header.sh_flags,  header.sh_addr, header.sh_offset,
					  header.sh_size,   { 0 } };
	}
}

static void find_code_and_build_id(struct elf_file *file)
{
	EACH (section, file->sections) {
		if (section->type == SHT_NOTE)
			find_build_id(file, section->offset, section->size);
		if (section->flags & SHF_EXECINSTR && section->size) {
			*PUSH(file->code) =
				(struct span){ section->vaddr, section->vaddr + section->size };
			file->has_code |= section->type != SHT_NOBITS;
		}
	}

	bool sectionless = !file->code.count;

	EACH (segment, file->segments) {
		if (segment->type == PT_NOTE && sectionless)
			find_build_id(file, segment->offset, segment->file_size);
		if (segment->type == PT_LOAD && segment->flags & PF_X && sectionless) {
			*PUSH(file->code) = (struct span){ MAX(segment->vaddr, file->headers_end),
							   segment->vaddr + segment->file_size };
			file->has_code = true;
		}
	}
	SORT(file->code, compare_first_u64);
}

static bool is_truncated(const struct elf_file *file)
{
	EACH (segment, file->segments)
		if (file->has_code && segment->type == PT_LOAD && segment->file_size &&
		    cursor_over(file, segment->offset, segment->file_size).bytes.size <
			    segment->file_size &&
		    segment->flags & PF_X)
			return true;
	return false;
}

static bool load(struct elf_file *file, struct error *err)
{
	struct stat status;
	GElf_Ehdr header;

	elf_version(EV_CURRENT);
	file->handle = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
	if (!file->handle || elf_kind(file->handle) != ELF_K_ELF ||
	    !gelf_getehdr(file->handle, &header))
		return fail(err, "not an ELF file");
	file->bytes.data = (const uint8_t *)elf_rawfile(file->handle, &file->bytes.size);
	if (!file->bytes.data)
		return fail(err, "%s", elf_errmsg(-1));
	file->inode = fstat(file->fd, &status) == 0 ? status.st_ino : 0;
	file->machine = header.e_machine;
	file->arch = arch_of(file->machine);
	file->type = header.e_type;
	file->word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	file->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	file->entry = header.e_entry;
	file->headers_end = header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize;
	elf_add_segments(file->handle, &file->segments);
	read_sections(file);
	find_code_and_build_id(file);
	return !is_truncated(file) || fail(err, "the file is cut short");
}

static struct elf_file *open_descriptor(const char *path, int fd, struct error *err)
{
	if (fd < 0) {
		fail(err, "%s", errno == ENODEV ? "not a regular file" : strerror(errno));
		return NULL;
	}

	struct elf_file *file = allocate(1, sizeof(*file));

	file->path = string_copy(path);
	file->fd = fd;
	if (load(file, err))
		return file;
	elf_file_close(file);
	return NULL;
}

struct elf_file *elf_file_open(const char *path, struct error *err)
{
	return open_descriptor(path, file_open_regular(path), err);
}

struct elf_file *elf_file_open_bytes(const char *name, struct bytes contents, struct error *err)
{
	return open_descriptor(name, file_open_temporary(contents), err);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	EACH (section, file->sections)
		RELEASE(section->decompressed);
	RELEASE(file->segments);
	RELEASE(file->sections);
	RELEASE(file->code);
	elf_end(file->handle);
	close(file->fd);
	free(file->path);
	free(file);
}

const struct segment *elf_segment(const struct elf_file *file, uint32_t type)
{
	EACH (segment, file->segments)
		if (segment->type == type)
			return segment;
	return NULL;
}

const struct section *elf_section(const struct elf_file *file, const char *name)
{
	EACH (section, file->sections)
		if (section->type != SHT_NOBITS && section->size &&
		    (strcmp(section->name, name) == 0 ||
		     (strncmp(section->name, ".zdebug", 7) == 0 &&
		      strcmp(section->name + 2, name + 1) == 0)))
			return section;
	return NULL;
}

enum richness elf_richness(const struct elf_file *file)
{
	if (file && elf_section(file, ".debug_info"))
		return RICH_IN_DWARF;
	return file && elf_section(file, ".symtab") ? RICH_IN_SYMBOLS : RICH_IN_NOTHING;
}

struct cursor elf_section_cursor(const struct elf_file *file, const char *name)
{
	const struct section *section = elf_section(file, name);

	return section ? cursor_over(file, section->offset, section->size) : (struct cursor){ 0 };
}

struct cursor elf_cursor_at(const struct elf_file *file, uint64_t vaddr)
{
	EACH (segment, file->segments) {
		uint64_t skip = vaddr - segment->vaddr;

		if (file->has_code && segment->type == PT_LOAD && skip < segment->file_size)
			return cursor_over(file, segment->offset + skip, segment->file_size - skip);
	}
	return (struct cursor){ 0 };
}

const uint8_t *elf_bytes_at(const struct elf_file *file, uint64_t vaddr, uint64_t size)
{
	struct cursor in = elf_cursor_at(file, vaddr);

	return size <= in.bytes.size ? in.bytes.data : NULL;
}

const struct span *elf_code_span(const struct elf_file *file, uint64_t vaddr)
{
	size_t rank = RANK(file->code, vaddr);

	return rank && vaddr < file->code.at[rank - 1].end ? &file->code.at[rank - 1] : NULL;
}

uint32_t elf_instruction_at(const struct elf_file *file, uint64_t vaddr)
{
	const uint8_t *bytes = elf_bytes_at(file, vaddr, 4);

	return bytes ? little32(bytes) : 0;
}
