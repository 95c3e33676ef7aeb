/* The headers of an ELF file of which only the start may be at hand: a core that is cut short, or
 * the first page of a mapped file. */
#pragma once

#include "elf/file.h"

struct elf_image {
	struct bytes bytes; /* Borrowed. */
	uint16_t machine, type;
	uint8_t word_size;
	bool big_endian;
	uint64_t headers_end;
	segment_list segments; /* The caller releases it. */
};

/* Returns false, with nothing to release, unless all the program headers are there. */
bool elf_image_read(struct bytes bytes, struct elf_image *image);

/* The part of a segment's contents that is at hand. */
struct bytes elf_image_contents(const struct elf_image *image, const struct segment *segment);

/* It is empty if it is absent, or not at hand. */
struct bytes elf_image_build_id(const struct elf_image *image);

/* A core has only this much of each file. */
#define ELF_FIRST_PAGE 4096

/* A checksum of what `strip` leaves alone in the first page: the segments' places and sizes, and
 * what follows the headers. Returns false if the page is not at hand. */
bool elf_image_page_fingerprint(const struct elf_image *image, uint32_t *fingerprint);
