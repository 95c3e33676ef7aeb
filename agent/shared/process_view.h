/* The memory of a process that stands still, whether it is in a core, in /proc or our own. */
#pragma once

#include "shared/format.h"

struct memory_region {
	board_word start, end;
	bool is_writable;
};

/* A process's memory. Its owner embeds this as the first member of its own struct. */
struct process_view {
	unsigned machine, word_size;
	/* Returns how many bytes it has copied. That is less than `size` where memory ends. */
	size_t (*read)(struct process_view *view, board_word address, void *out, size_t size);
	/* Finds the mapping that holds `address`, or else the next one above it. */
	bool (*find_region)(struct process_view *view, board_word address,
			    struct memory_region *region);
	/* Before it first says yes of a mapping, it writes that mapping's module record. It should
	 * say no of an ELF file's first byte, to which the loader keeps pointers. */
	bool (*is_code)(struct process_view *view, board_word address);
	/* It is set for is_code. While it is false, an address in the vdso can only be a stale one,
	 * unless a pc has been there. Saying no then saves kilobytes for the vdso's record. */
	bool may_need_vdso;
};
