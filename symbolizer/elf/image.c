#include "elf/image.h"

#include <gelf.h>

#include "shared/wire.h"

bool elf_image_read(struct bytes bytes, struct elf_image *image)
{
	GElf_Ehdr header;
	size_t count = 0;

	*image = (struct elf_image){ .bytes = bytes };
	if (!elf_has_magic(bytes))
		return false;
	elf_version(EV_CURRENT);

	Elf *handle = elf_memory((char *)bytes.data, bytes.size);
	bool whole = handle && gelf_getehdr(handle, &header);

	if (whole) {
		image->machine = header.e_machine;
		image->type = header.e_type;
		image->word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
		image->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
		count = header.e_phnum;
		whole = count && (count != PN_XNUM || elf_getphdrnum(handle, &count) == 0);
		image->headers_end = header.e_phoff + (uint64_t)count * header.e_phentsize;
		elf_add_segments(handle, &image->segments);
	}
	elf_end(handle);
	whole = whole && image->segments.count == count;
	if (!whole)
		RELEASE(image->segments);
	return whole;
}

struct bytes elf_image_contents(const struct elf_image *image, const struct segment *segment)
{
	if (segment->offset >= image->bytes.size)
		return (struct bytes){ 0 };
	return (struct bytes){ image->bytes.data + segment->offset,
			       (size_t)MIN(segment->file_size,
					   image->bytes.size - segment->offset) };
}

struct bytes elf_image_build_id(const struct elf_image *image)
{
	struct bytes id = { 0 };

	EACH (segment, image->segments)
		if (segment->type == PT_NOTE && !id.size)
			id = elf_build_id_in(
				(struct cursor){ .bytes = elf_image_contents(image, segment),
						 .big_endian = image->big_endian });
	return id;
}

bool elf_image_page_fingerprint(const struct elf_image *image, uint32_t *fingerprint)
{
	uint64_t end = 0;

	*fingerprint = 0;
	EACH (segment, image->segments) {
		const uint64_t numbers[] = { segment->vaddr, segment->memory_size, segment->flags };
		uint8_t coded[COUNT_OF(numbers) * WIRE_MAX_VARINT];

		if (segment->type != PT_LOAD)
			continue;
		*fingerprint = wire_crc(
			*fingerprint, coded,
			(size_t)(wire_put_numbers(coded, numbers, COUNT_OF(numbers)) - coded));
		/* A writable first page has changed since it was loaded. */
		if (!segment->offset && !(segment->flags & PF_W))
			end = MIN(segment->file_size, ELF_FIRST_PAGE);
	}
	if (end > image->bytes.size)
		return false;
	if (end > image->headers_end)
		*fingerprint = wire_crc(*fingerprint, image->bytes.data + image->headers_end,
					(size_t)(end - image->headers_end));
	return true;
}
