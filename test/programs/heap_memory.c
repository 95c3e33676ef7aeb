/* Cases for the heap's peak, the resident size and mmap. Some print the rows that a dump must have,
 * by the program's own count: objects and bytes in all, at the end, and at the peak. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap_sites.h"

#define SITES 3
#define MB (1 << 20)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static struct figures {
	size_t objects, bytes;
} all[SITES], live[SITES], at_peak[SITES];

static void note_height(void)
{
	size_t now = 0, peak = 0;

	for (int i = 0; i < SITES; i++) {
		now += live[i].bytes;
		peak += at_peak[i].bytes;
	}
	if (now > peak)
		memcpy(at_peak, live, sizeof(live));
}

static void count(struct figures *figures, size_t size)
{
	figures->objects++;
	figures->bytes += size;
}

static void print_rows(void)
{
	for (int i = 0; i < SITES; i++)
		dprintf(STDOUT_FILENO, "%zu %zu %zu %zu %zu %zu\n", all[i].objects, all[i].bytes,
			live[i].objects, live[i].bytes, at_peak[i].objects, at_peak[i].bytes);
}

static size_t draw(size_t below)
{
	static unsigned state = 1;

	state = state * 1103515245 + 12345;
	return (state >> 8) % below;
}

#define AT_THREE_SITES(site, call)                                                                 \
	((site) == 0   ? ({                                                                        \
		  KEEP_FRAME();                                                                    \
		  void *got = call;                                                                \
		  sink = 10;                                                                       \
		  got;                                                                             \
        })                                                                                       \
	 : (site) == 1 ? ({                                                                        \
		   KEEP_FRAME();                                                                   \
		   void *got = call;                                                               \
		   sink = 11;                                                                      \
		   got;                                                                            \
	   })                                                                                      \
		       : ({                                                                        \
				 KEEP_FRAME();                                                     \
				 void *got = call;                                                 \
				 sink = 12;                                                        \
				 got;                                                              \
			 }))

static void random_blocks(char **arguments)
{
	static struct {
		void *at;
		size_t size, site;
	} blocks[50];

	for (long left = number(arguments[0]); left--;) {
		const size_t i = draw(50), site = draw(SITES), size = 1 + draw(5000);

		live[blocks[i].site].objects -= blocks[i].at != NULL;
		live[blocks[i].site].bytes -= blocks[i].at ? blocks[i].size : 0;
		if (draw(3) == 0) {
			free(blocks[i].at);
			blocks[i].at = NULL;
			continue;
		}
		blocks[i].at = AT_THREE_SITES(site, realloc(blocks[i].at, size));
		blocks[i].size = size;
		blocks[i].site = site;
		count(&all[site], size);
		count(&live[site], size);
		note_height();
	}
	HeapProfilerDump("done");
	print_rows();
}

/* Maps over, and unmaps, random parts of one range. Each page notes the call that mapped it. */
static void random_mappings(char **arguments)
{
	const size_t page = (size_t)getpagesize();
	const int zero = open("/dev/zero", O_RDONLY);
	char *base = mmap(NULL, 64 * page, PROT_READ, MAP_PRIVATE, zero, 0);
	static struct {
		long call;
		size_t site;
	} pages[64];

	for (long call = number(arguments[0]); call; call--) {
		const size_t first = draw(56), size = (1 + draw(8)) * page, site = draw(SITES),
			     kind = draw(4);
		char *at = base + first * page;

		/* A file takes the place of what is unmapped, or the agent's memory might. */
		if (kind == 0)
			CHECK(munmap(at, size - 1) == 0);
		if (kind <= 1)
			CHECK(mmap(at, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, zero, 0) == at);
		else
			CHECK(AT_THREE_SITES(site, mmap(at, size, READ_WRITE, ANONYMOUS | MAP_FIXED,
							-1, 0)) == at);
		if (kind > 1)
			count(&all[site], size);
		for (size_t i = first; i < first + size / page; i++) {
			pages[i].call = kind > 1 ? call : 0;
			pages[i].site = site;
		}
		memset(live, 0, sizeof(live));
		for (size_t i = 0; i < 64; i++) {
			live[pages[i].site].bytes += pages[i].call ? page : 0;
			live[pages[i].site].objects +=
				pages[i].call && (!i || pages[i].call != pages[i - 1].call);
		}
		note_height();
	}
	HeapProfilerDump("done");
	print_rows();
}

static void *map(size_t size)
{
	char *at = mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, 0);

	CHECK(at != MAP_FAILED);
	return at;
}

SITE(by_mmap, map(100000))
SITE(by_mmap64, mmap64(NULL, 65536, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
SITE(by_mremap, mremap(map(65536), 65536, 2 * MB, MREMAP_MAYMOVE))
SITE(large_block, malloc(8 * MB))

NOINLINE static void by_failures(void)
{
	char *at = map(65536);

	CHECK(munmap(at + 1, 65536) == -1 && errno == EINVAL);
	CHECK(mremap(at, 65536, 0, 0) == MAP_FAILED);
	CHECK(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED && errno == EBADF);
}

/* Each way to pass an offset must reach the kernel whole. */
NOINLINE static void of_a_file(void)
{
	const off64_t far = (off64_t)3 << 30; /* qemu-user cannot map beyond 4 GiB. */
	const int fd = open("sparse", O_RDWR | O_CREAT | O_LARGEFILE, 0600);

	CHECK(pwrite64(fd, "n", 1, 65536) == 1 && pwrite64(fd, "f", 1, far) == 1);

	char *near_page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 65536),
	     *far_page = mmap64(NULL, 1, PROT_READ, MAP_PRIVATE, fd, far);

	CHECK(*near_page == 'n' && *far_page == 'f');
	CHECK(mremap(far_page, 1, 1, MREMAP_MAYMOVE | MREMAP_FIXED, near_page) == near_page);
	CHECK(*near_page == 'f' && unlink("sparse") == 0);
}

static void mapping_family(char **arguments)
{
	by_mmap();
	by_mmap64();
	by_mremap();
	by_failures();
	of_a_file();
	large_block();
	CHECK(munmap(map(MB), MB) == 0);
}

/* 16 MB are resident at the dump, 8 MB were before it, and 64 MB never are. */
static void resident(char **arguments)
{
	memset(map(16 * MB), 1, 16 * MB);
	map(64 * MB);
	CHECK(munmap(memset(map(8 * MB), 1, 8 * MB), 8 * MB) == 0);
}

static void passing_block(char **arguments)
{
	by_malloc();
	for (int i = 0; i < 100; i++)
		churn(MB);
	churn(40 * MB);
	other_site();
}

RUN_CASES(CASE(random_blocks), CASE(random_mappings), CASE(mapping_family), CASE(resident),
	  CASE(passing_block))
