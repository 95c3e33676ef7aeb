#include "recorder/file_facts.h"

#include <elf.h>

#include "core/sys.h"
#include "shared/records.h"

#define MAX_SEGMENTS 64
#define MAX_NOTES 16
#define NT_GO_BUILD_ID 4

struct reading {
	const struct file_view *view;
	uint8_t block[FINGERPRINT_BLOCK];
};

static bool read_header_part(const struct file_view *view, uint64_t offset, void *to, size_t size)
{
	return sys_pread(view->fd, to, size, view->header_base + offset) == (long)size;
}

static const uint8_t *read_block(void *arg, uint64_t offset, size_t size)
{
	struct reading *reading = arg;

	return sys_pread(reading->view->fd, reading->block, size,
			 reading->view->code_base + offset) == (long)size
		       ? reading->block
		       : NULL;
}

static void read_notes(const struct file_view *view, const Elf64_Phdr *segment,
		       struct file_facts *facts)
{
	const uint64_t end = segment->p_offset + segment->p_filesz;
	const uint64_t pad = segment->p_align == 8 ? 7 : 3;
	uint64_t at = segment->p_offset;
	struct {
		Elf32_Nhdr head;
		char name[4];
	} note;

	for (int count = 0; at < end && count < MAX_NOTES; count++) {
		if (!read_header_part(view, at, &note, sizeof(note)))
			return;
		at = (at + sizeof(note.head) + note.head.n_namesz + pad) & ~pad;
		facts->is_go |= note.head.n_type == NT_GO_BUILD_ID &&
				__builtin_memcmp(note.name, "Go", 3) == 0;
		if (note.head.n_type == NT_GNU_BUILD_ID && note.head.n_namesz == 4 &&
		    __builtin_memcmp(note.name, "GNU", 4) == 0 && !facts->build_id_size &&
		    note.head.n_descsz <= JOURNAL_MAX_BUILD_ID &&
		    read_header_part(view, at, facts->build_id, note.head.n_descsz))
			facts->build_id_size = (uint8_t)note.head.n_descsz;
		at = (at + note.head.n_descsz + pad) & ~pad;
	}
}

static bool read_segment(const struct file_view *view, bool is_wide, uint64_t at,
			 Elf64_Phdr *segment)
{
	Elf32_Phdr narrow;

	if (is_wide)
		return read_header_part(view, at, segment, sizeof(*segment));
	if (!read_header_part(view, at, &narrow, sizeof(narrow)))
		return false;
	*segment = (Elf64_Phdr){ .p_type = narrow.p_type,
				 .p_flags = narrow.p_flags,
				 .p_offset = narrow.p_offset,
				 .p_vaddr = narrow.p_vaddr,
				 .p_filesz = narrow.p_filesz,
				 .p_align = narrow.p_align };
	return true;
}

bool file_facts_read(const struct file_view *view, struct file_facts *facts)
{
	struct reading reading = { .view = view };
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	Elf64_Phdr segment;

	*facts = (struct file_facts){ 0 };
	if (!read_header_part(view, 0, &header, sizeof(header)))
		return false;

	const bool is_wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
	const size_t count = is_wide ? header.wide.e_phnum : header.narrow.e_phnum;
	const size_t size = is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	const uint64_t first = is_wide ? header.wide.e_phoff : header.narrow.e_phoff;

	facts->is_elf = __builtin_memcmp(&header, ELFMAG, SELFMAG) == 0 && count <= MAX_SEGMENTS;
	for (size_t i = 0; facts->is_elf && i < count; i++) {
		if (!read_segment(view, is_wide, first + i * size, &segment))
			return false;
		if (segment.p_type == PT_NOTE)
			read_notes(view, &segment, facts);
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    facts->segment_count < FILE_MAX_CODE_SEGMENTS)
			facts->segments[facts->segment_count++] =
				(struct code_segment){ .offset = segment.p_offset,
						       .size = segment.p_filesz,
						       .vaddr = segment.p_vaddr };
	}
	for (size_t i = 0; !facts->build_id_size && i < facts->segment_count; i++) {
		struct code_segment *code = &facts->segments[i];

		code->has_fingerprint =
			module_fingerprint(read_block, &reading, code->offset, code->size,
					   first + count * size, &code->fingerprint);
	}
	return true;
}
