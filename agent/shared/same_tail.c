#include "shared/same_tail.h"

typedef size_t __attribute__((may_alias)) word;

size_t same_tail(const void *a, const void *b, size_t size)
{
	const word *x = a, *y = b, *const stop = x - size / sizeof(*x);

	while (x - stop >= 4 &&
	       !((x[-1] ^ y[-1]) | (x[-2] ^ y[-2]) | (x[-3] ^ y[-3]) | (x[-4] ^ y[-4])))
		x -= 4, y -= 4;
	while (x > stop && x[-1] == *--y)
		x--;
	return (size_t)((const word *)a - x) * sizeof(*x);
}
