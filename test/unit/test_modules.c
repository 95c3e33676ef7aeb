#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/modules.h"
#include "kernel.h"
#include "unit.h"

/* The start of a library, which is all that the table reads. */
struct image {
	ElfW(Ehdr) header;
	ElfW(Phdr) code, notes;
	ElfW(Nhdr) note;
	char owner[4], build_id[8];
};

static int alpha, omega;
static void *place;
static int reads_until_swap;

/* Its name is also its build id. */
static int make_library(const char *name)
{
	const size_t note = offsetof(struct image, note);
	const int fd = memfd_create(name, 0);
	struct image image = {
		.header = { .e_ident = ELFMAG,
			    .e_phoff = offsetof(struct image, code),
			    .e_phentsize = sizeof(image.code),
			    .e_phnum = 2 },
		.code = { .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = sizeof(image) },
		.notes = { .p_type = PT_NOTE, .p_vaddr = note, .p_filesz = sizeof(image) - note },
		.note = { sizeof(image.owner), sizeof(image.build_id), NT_GNU_BUILD_ID },
		.owner = "GNU",
	};

	memcpy(image.build_id, name, strlen(name) + 1);
	CHECK_EQUAL(write(fd, &image, sizeof(image)), sizeof(image));
	return fd;
}

static void load(int fd)
{
	place = mmap(place, SYS_PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | (place ? MAP_FIXED : 0),
		     fd, 0);
	CHECK(place != MAP_FAILED);
}

static void swap_when_due(void)
{
	if (--reads_until_swap == 0)
		load(omega);
}

static void ignore(const struct module *module)
{
	(void)module;
}

static const struct module *find_after_refresh(void)
{
	CHECK_EQUAL(modules_refresh(0, ignore), 0);
	return modules_find(modules_current(), (uintptr_t)place);
}

/* The swap comes after each read of a refresh in turn: those of the list, and those of memory. */
TEST(a_library_never_gets_the_path_of_one_that_it_has_just_replaced)
{
	const struct module *found = NULL;
	size_t left_out = 0;

	alpha = make_library("alpha");
	omega = make_library("omega");
	modules_init();
	kernel.after_read = swap_when_due;
	for (int reads = 1; reads_until_swap <= 0; reads++) {
		load(alpha);
		reads_until_swap = reads;
		CHECK_EQUAL(modules_open(), 0);
		found = find_after_refresh();
		if (!found) {
			left_out++;
			found = find_after_refresh();
			CHECK(found && strstr(found->path, "omega"));
		}
		CHECK(found->is_elf && strstr(found->path, (const char *)found->build_id));
		modules_close();
	}
	CHECK(left_out && found && strstr(found->path, "alpha"));
}
