/*
 * Runs a plugin, or itself, from memory that is not its file's. With -DPLUGIN it is that plugin.
 * Usage: page|first_page|all|file|other_code early|late [PLUGIN], or: memfd early PLUGIN
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

#define PAGE 4096u

void hot(unsigned count);
void outer(void);

/* Padding gives it a page of its own. */
__asm__(".pushsection .text.hot_page, \"ax\"; .balign 4096; .popsection");
__attribute__((section(".text.hot_page"))) NOINLINE void hot(unsigned count)
{
	while (count--)
		__asm__ volatile("");
	__asm__ volatile(".subsection 1; .balign 4096; .previous");
}

static void *volatile block;

NOINLINE void outer(void)
{

	block = malloc(4711);
	while (in_time(0.3))
		hot(1000000);
}

#ifndef PLUGIN
#include <gperftools/profiler.h>

struct range {
	uintptr_t inside, start, end;
};

static int find_code(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct range *range = arg;

	for (const ElfW(Phdr) *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum;
	     at++) {
		uintptr_t start = info->dlpi_addr + at->p_vaddr;

		if (at->p_type == PT_LOAD && range->inside - start < at->p_memsz)
			*range = (struct range){ range->inside, start / PAGE * PAGE,
						 (start + at->p_memsz + PAGE - 1) / PAGE * PAGE };
	}
	return 0;
}

/* mremap swaps the copy in at once, so the code may be the caller's own. */
static void replace(const char *how, uintptr_t function)
{
	struct range range = { .inside = function };

	dl_iterate_phdr(find_code, &range);
	if (strcmp(how, "first_page") == 0)
		range.end = range.start + PAGE;
	else if (strcmp(how, "all") != 0)
		range.end = (range.start = function / PAGE * PAGE) + PAGE;

	const size_t size = range.end - range.start;
	const int fd = strcmp(how, "file") == 0 ? memfd_create("pages", 0) : -1;

	CHECK(fd < 0 || ftruncate(fd, (off_t)size) == 0);

	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	memcpy(copy, (void *)range.start, size);
	if (strcmp(how, "other_code") == 0)
		copy[size - 1] ^= 1;
	CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
	__builtin___clear_cache(copy, copy + size);
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, range.start) != MAP_FAILED);
}

static void *load_from_memory(const char *path)
{
	const int from = open(path, O_RDONLY), to = memfd_create("plugin", 0);
	char bytes[PAGE];

	for (ssize_t size; (size = read(from, bytes, sizeof(bytes))) > 0;)
		CHECK(write(to, bytes, (size_t)size) == size);
	snprintf(bytes, sizeof(bytes), "/proc/self/fd/%d", to);
	return dlopen(bytes, RTLD_NOW);
}

int main(int argc, char **argv)
{
	const int in_memory = strcmp(argv[1], "memfd") == 0;
	void *plugin = argc < 4    ? NULL
		       : in_memory ? load_from_memory(argv[3])
				   : dlopen(argv[3], RTLD_NOW);
	void (*run)(void) = plugin ? (void (*)(void))dlsym(plugin, "outer") : outer;

	CHECK(argc < 4 || plugin);
	if (strcmp(argv[2], "late") == 0)
		CHECK(ProfilerStart("cpu.prof"));
	if (!in_memory)
		replace(argv[1], plugin ? (uintptr_t)dlsym(plugin, "hot") : (uintptr_t)hot);
	/* A new mapping makes the agent read the list again. */
	CHECK(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	if (strcmp(argv[2], "early") == 0)
		CHECK(ProfilerStart("cpu.prof"));
	run();
	ProfilerStop();
	return 0;
}
#endif
