#include "coredump/identify.h"

#define LARGEST_PAGE 65536

static uint64_t first_vaddr_of(const struct elf_image *image)
{
	EACH (segment, image->segments)
		if (segment->type == PT_LOAD)
			return segment->vaddr - segment->offset;
	return 0;
}

/* Code and data can share a page of the file, so only the address tells them apart. */
static const struct segment *code_segment_at(const struct elf_image *image, uint64_t vaddr,
					     uint64_t size)
{
	EACH (segment, image->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    vaddr < segment->vaddr + segment->memory_size && segment->vaddr < vaddr + size)
			return segment;
	return NULL;
}

static void add_identity(const struct elf_image *image, struct module_record *record)
{
	const struct bytes id = elf_image_build_id(image);
	uint32_t fingerprint;

	if (id.size && id.size <= JOURNAL_MAX_BUILD_ID) {
		record->build_id = (struct wire_bytes){ id.data, id.size };
	} else if (elf_image_page_fingerprint(image, &fingerprint)) {
		record->flags |= MODULE_HAS_FINGERPRINT;
		record->fingerprint = fingerprint;
	}
}

bool core_identify(const struct core *core, uint64_t base, struct module_record *record)
{
	struct bytes bytes = core_memory(core, base);
	struct elf_image image;

	bytes.size = MIN(bytes.size, LARGEST_PAGE);
	if (!elf_image_read(bytes, &image))
		return false;

	const uint64_t vaddr = first_vaddr_of(&image) + record->start - base;
	const struct segment *code = code_segment_at(&image, vaddr, record->size);

	if (code) {
		record->flags |= MODULE_HAS_VADDR;
		record->vaddr = vaddr;
		record->offset = code->offset + vaddr - code->vaddr;
		add_identity(&image, record);
	}
	RELEASE(image.segments);
	return code;
}
