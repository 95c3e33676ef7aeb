#include "recorder/processes.h"
#include "unit.h"

#define PAGES 64
#define FILES 5

/* What each page holds: a file, or null, and the offset in it. */
static struct page {
	const struct mapped_file *file;
	uint64_t offset;
} pages[PAGES];

static struct processes table;

static void map_at_random(struct process *process)
{
	const uint64_t first = random_below(PAGES),
		       end = first + 1 + random_below(PAGES - first) / 3;
	const struct file_key key = { .inode = random_below(FILES) };
	const struct code_mapping mapping = {
		.start = first * SYS_PAGE,
		.end = end * SYS_PAGE,
		.offset = random_below(9) * SYS_PAGE,
		.file = key.inode ? files_acquire(&table.files, &key, "/lib/a.so") : NULL,
	};

	process_map(&table, process, mapping);
	for (uint64_t page = first; page < end; page++)
		pages[page] =
			(struct page){ mapping.file, mapping.offset + (page - first) * SYS_PAGE };
}

static void check_pages(const struct process *process)
{
	for (uint64_t page = 0; page < PAGES; page++) {
		const struct code_mapping *found = process_mapping_at(process, page * SYS_PAGE + 7);

		CHECK((found ? found->file : NULL) == pages[page].file);
		CHECK(!found ||
		      found->offset + page * SYS_PAGE - found->start == pages[page].offset);
	}
}

TEST(a_mapping_replaces_just_what_it_overlaps_and_a_child_keeps_its_copy)
{
	struct process *process = processes_add(&table, 1);

	for (uint32_t round = 2; round < 2000; round++) {
		map_at_random(process);
		check_pages(process);
		if (round % 100 == 0) {
			struct process *parent = process;

			process = processes_fork(&table, parent, round, "child");
			processes_remove(&table, parent);
		}
	}
	processes_remove(&table, process);
	CHECK(table.files.unused == FILES - 1);
}
