/* Functions, inlined calls and source lines from DWARF 2 to 5. Only what is asked for is read.
 * libdwarf runs in child processes: it has no threads, and damaged input can crash it. */
#pragma once

#include "dwarf/companion.h"
#include "dwarf/source_frame.h"

struct debug_info;

/* Returns null if `file` has no DWARF. If the DWARF cannot be read, the first look-up adds a
 * notice. */
struct debug_info *debug_info_open(struct elf_file *file, companion_finder *find, void *arg,
				   struct notices *notices);
void debug_info_close(struct debug_info *info);

/* Says that look-ups will follow, so that compressed DWARF is decompressed in the meantime. */
void debug_info_prepare(struct debug_info *info);

/* Starts to look up many addresses at once, which is far quicker than one by one. Sorts the list.
 * Answers are cached, so without `with_lines` the innermost frames of these addresses may never get
 * a file and a line. */
void debug_info_prefetch(struct debug_info *info, address_list vaddrs, bool with_lines);

/* Stores the frames at `vaddr`, innermost inlined call first, and returns how many: 0 if nothing
 * is known. Their strings last until the close. */
size_t debug_info_frames(struct debug_info *info, uint64_t vaddr,
			 struct source_frame frames[MAX_SOURCE_FRAMES]);

/* Waits for the look-ups that are under way, then ends the worker processes to free their memory. A
 * later look-up starts a new one. */
void debug_info_stop_workers(struct debug_info *info);

bool debug_info_is_readable(const struct debug_info *info);

/* Asks the finder for every companion, also for those of code that was not looked up. */
void debug_info_find_companions(struct debug_info *info);

const char *debug_info_library_version(void);
