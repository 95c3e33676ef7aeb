/* Checks the agent's own memmove and same_tail, which it is linked with, against loops over bytes.
 * The sizes cover several rounds of their unrolled loops, and every remainder. */
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

#define MOST 176
#define WORD sizeof(size_t)

size_t same_tail(const void *a, const void *b, size_t size);

/* The pages on both sides cannot be read. */
static unsigned char *guarded_page(size_t page)
{
	unsigned char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_READ | PROT_WRITE) == 0);
	return pages + page;
}

static void fill(unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = (unsigned char)(i % 251);
}

static void check_move(unsigned char *bytes, size_t to, size_t from, size_t size)
{
	fill(bytes, 2 * MOST);
	CHECK(memmove(bytes + to, bytes + from, size) == bytes + to);
	for (size_t i = 0; i < 2 * MOST; i++)
		CHECK(bytes[i] == (i - to < size ? from + i - to : i) % 251);
}

static void check_tails(unsigned char *a, unsigned char *b, size_t size)
{
	fill(a, size);
	fill(b, size);
	CHECK(same_tail(a + size, b + size, size) == size);
	for (size_t i = 0; i < size; i++) {
		a[i] ^= 0x80;
		CHECK(same_tail(a + size, b + size, size) == (size - 1 - i) / WORD * WORD);
		CHECK(same_tail(b + size, a + size, size) == (size - 1 - i) / WORD * WORD);
		a[i] ^= 0x80;
	}
}

int main(void)
{
	const size_t page = (size_t)getpagesize();
	unsigned char *a = guarded_page(page), *b = guarded_page(page);

	for (size_t size = 0; size <= MOST; size++) {
		const size_t places[] = { 0, 1, 2, 4, 7, 8, 20, 40, MOST, 2 * MOST - size };
		const size_t count = sizeof(places) / sizeof(*places);

		for (size_t i = 0; i < count * count; i++)
			check_move(a + page - 2 * MOST, places[i / count], places[i % count], size);
	}
	for (size_t size = 0; size <= 2 * MOST; size += WORD)
		check_tails(a, b + page - size, size);
	return 0;
}
