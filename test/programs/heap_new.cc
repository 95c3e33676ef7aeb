// Every form of new and delete, as a program or as a plugin.
#include <cstdint>
#include <new>

#include "common.h"

struct alignas(64) Wide {
	char bytes[128];
};

struct Plain {
	char bytes[52];
};

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX - (1 << 20);
static int handled;

// Each makes two blocks and deletes one.
#define FORM(name, type, make, destroy)                                                            \
	NOINLINE static void name()                                                                \
	{                                                                                          \
		static type *volatile blocks[2];                                                   \
                                                                                                   \
		for (auto &block : blocks) {                                                       \
			block = make;                                                              \
			CHECK(block && (uintptr_t)block % alignof(type) == 0);                     \
		}                                                                                  \
		destroy blocks[0];                                                                 \
		blocks[0] = nullptr;                                                               \
	}

FORM(single, Plain, new Plain, delete)
FORM(array, char, new char[201], delete[])
FORM(nothrow_single, Plain, new (std::nothrow) Plain, delete)
FORM(nothrow_array, char, new (std::nothrow) char[203], delete[])
FORM(wide, Wide, new Wide, delete)
FORM(wide_array, Wide, new Wide[3], delete[])
FORM(nothrow_wide, Wide, new (std::nothrow) Wide, delete)

static void give_up()
{
	handled++;
	std::set_new_handler(nullptr);
}

NOINLINE static void failures()
{
	CHECK(!(kept = operator new(too_much, std::nothrow)));
	std::set_new_handler(give_up);
	try {
		kept = operator new(too_much);
	} catch (const std::bad_alloc &) {
		handled += 10;
	}
	CHECK(handled == 11);
}

extern "C" NOINLINE void *make()
{
	failures();
	single();
	array();
	nothrow_single();
	nothrow_array();
	wide();
	wide_array();
	nothrow_wide();
	return &handled;
}

int main()
{
	return !make();
}
