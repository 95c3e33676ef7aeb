// Memory errors in C++, for HEAP_GUARD. The first argument names one.
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common.h"

// NOLINTBEGIN(clang-analyzer-*): the errors are the point.

struct alignas(128) Wide {
	volatile int value[32];
};

NOINLINE static void read_deleted()
{
	auto *wide = new Wide();

	CHECK(reinterpret_cast<uintptr_t>(wide) % alignof(Wide) == 0);

	Wide *volatile stale = wide;

	delete wide;
	sink = stale->value[3];
}

NOINLINE static void write_past_array()
{
	volatile int *volatile numbers = new int[8];

	numbers[8] = 1;
	delete[] numbers;
}

NOINLINE static void read_stale_element()
{
	std::vector<int> numbers(4);
	const volatile int *volatile first = numbers.data();

	numbers.resize(100);
	sink = *first;
}

NOINLINE static void delete_twice()
{
	int *volatile number = new (std::nothrow) int;

	delete number;
	delete number;
	KEEP_FRAME();
}

// NOLINTEND(clang-analyzer-*)

int main(int, char **argv)
{
	const std::string name = argv[1];

	if (name == "read_deleted")
		read_deleted();
	if (name == "write_past_array")
		write_past_array();
	if (name == "read_stale_element")
		read_stale_element();
	if (name == "delete_twice")
		delete_twice();
}
