/* Every shape of function that an unwinder must know, for single-stepping through `traced`. */
#include <alloca.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>

#include "common.h"

static volatile int zero, one = 1, seven = 7;

NOINLINE static int leaf(int x)
{
	return x * 3 + 1;
}

NOINLINE static void touch(volatile void *memory)
{
	*(volatile char *)memory = 1;
}

NOINLINE static int busy_leaf(const volatile int *in)
{
	int a = *in, b = *in, c = *in, d = *in, e = *in, f = *in, g = *in, h = *in, i = *in,
	    j = *in;
	int k = *in, l = *in, m = *in, n = *in;

	return (a ^ n) * (b + m) + (c ^ l) * (d + k) + (e ^ j) * (f + i) + g * h + a * b * c;
}

NOINLINE static int shrink_wrapped(int x)
{
	if (__builtin_expect(x == 0, 1))
		return 5;
	return leaf(x) + leaf(x + 1) + x;
}

NOINLINE static int varargs(int count, ...)
{
	va_list list;
	int sum = 0;

	va_start(list, count);
	while (count--)
		sum += leaf(va_arg(list, int));
	va_end(list);
	return sum;
}

struct wide {
	int parts[7];
};

NOINLINE static int split_argument(int first, struct wide wide)
{
	touch(&wide);
	return wide.parts[first] + leaf(first);
}

NOINLINE static double floats(double x, double y)
{
	double a = x * 1.2345 + leaf(1), b = y * 6.789e100 + leaf(2), c = a * b + leaf(3);

	return a / b + c * leaf(4) + x + y;
}

NOINLINE static int large_frame(int x)
{
	volatile char buffer[5004];

	buffer[x] = 2;
	touch(buffer);
	return buffer[x];
}

NOINLINE static int with_alloca(int size)
{
	char *memory = alloca((size_t)size * 8 + 1);

	touch(memory);
	if (size > 3)
		touch(alloca(40));
	return *memory + leaf(size);
}

NOINLINE static int with_vla(int size)
{
	int sum = 0;

	for (int i = 1; i < 3; i++) {
		char array[size * i + 1];

		touch(array);
		sum += array[0] + with_alloca(i + 2);
	}
	return sum;
}

NOINLINE static int realigned(int x)
{
	_Alignas(64) char line[64];

	touch(line);
	return line[0] + leaf(x);
}

NOINLINE static int jump_table(int x)
{
	switch (x) {
	case 0:
		return leaf(9) + 1;
	case 1:
		return leaf(x) * 0x12345677;
	case 2:
		return shrink_wrapped(x);
	case 3:
		sink = 0xdeadbeef;
		return 7;
	case 4:
		return leaf(leaf(x)) - 2;
	case 5:
		return varargs(1, x) ^ 77;
	case 7:
		return x << zero;
	default:
		return -1;
	}
}

NOINLINE static int computed_goto(const volatile unsigned char *code)
{
	static const void *const labels[] = { &&add, &&call, &&twice, &&end };
	int value = leaf(0);

	goto *labels[*code++];
add:
	value += 3;
	goto *labels[*code++];
call:
	value = leaf(value);
	goto *labels[*code++];
twice:
	value *= 2;
	goto *labels[*code++];
end:
	return value;
}

NOINLINE __attribute__((cold)) static int rare(int x)
{
	return leaf(x) + 1;
}

NOINLINE static int with_cold_part(int x)
{
	int value = leaf(x);

	if (x == 7)
		value += rare(value) * rare(x);
	return value + leaf(value);
}

NOINLINE static int only_tail_called(int x)
{
	return leaf(x) + leaf(x + 2);
}

NOINLINE static int tail_call(int x)
{
	return only_tail_called(leaf(x));
}

static int (*volatile pointer)(int) = tail_call;

NOINLINE static int tail_call_by_pointer(int x)
{
	return pointer(x + 1);
}

NOINLINE __attribute__((noreturn)) static void die(int x)
{
	exit(leaf(x));
}

NOINLINE static int ends_in_call(int x)
{
	if (x > 100)
		die(x);
	if (x > 90)
		abort();
	return leaf(x) + 0x7654321;
}

NOINLINE static int recurse(int depth)
{
	int below = depth ? recurse(depth - 1) : leaf(0);

	KEEP_FRAME();
	return below + 1;
}

NOINLINE static int divide(void)
{
	volatile int64_t wide = 0x123456789abc;

	return 1000003 / seven + (int)(4000000000u % (unsigned)seven) + (int)(wide / seven) +
	       (int)(double)wide;
}

static int by_value(const void *a, const void *b)
{
	return leaf(*(const int *)a) - *(const int *)b;
}

NOINLINE static int library(void)
{
	static char from[700], to[700];
	int numbers[] = { 3, 1, 2 };

	memcpy(to + one, from + 2, (size_t)seven * 90);
	memcpy(to, from, (size_t)seven);
	memmove(to + 8, to, (size_t)seven * 9);
	memset(from, 'x', (size_t)seven * 5);
	qsort(numbers, 3, sizeof(*numbers), by_value);
	snprintf(to, sizeof(to), "%d%s", seven, from + 30);
	return (int)strlen(from) + (strcmp(from, to) > 0) + (int)(100 * sin(seven));
}

NOINLINE int traced(void)
{
	static const unsigned char code[] = { 0, 1, 2, 1, 3 };
	int sum = busy_leaf(&seven) + shrink_wrapped(zero) + shrink_wrapped(one);

	sum += varargs(2, 4, 5) + split_argument(one, (struct wide){ { 1, 2 } });
	sum += (int)floats(one, seven) + large_frame(one) + with_vla(seven) + realigned(one);
	for (int i = 0; i < 9; i++)
		sum += jump_table(i);
	sum += computed_goto(code) + with_cold_part(seven) + tail_call_by_pointer(one);
	return sum + ends_in_call(one) + recurse(seven / 2) + divide() + library();
}

/* With an argument, it repeats for that many seconds, to be sampled. */
int main(int argc, char **argv)
{
	print_maps();
	sink = (unsigned)traced();
	while (argc > 1 && seconds_on(CLOCK_PROCESS_CPUTIME_ID) < strtod(argv[1], NULL))
		for (int i = 0; i < 100; i++)
			sink = (unsigned)traced();
	return 0;
}
