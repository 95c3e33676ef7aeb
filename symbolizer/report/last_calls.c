#include "report/last_calls.h"

#include <string.h>

#include "base/text.h"
#include "profile/naming.h"
#include "report/trace_ends.h"

#define INTERNAL_PREFIX "__GI_"

enum call {
	ABORT = 1 << 0,
	ASSERT = 1 << 1,
	CANARY = 1 << 2,
	FORTIFY = 1 << 3,
	BAD_HEAP = 1 << 4,
	TERMINATE = 1 << 5,
	THROW = 1 << 6, /* It counts only as a caller of TERMINATE. */
	PURE_VIRTUAL = 1 << 7,
	NO_THROW = 1 << 8, /* It counts only as a caller of ABORT or TERMINATE. */
};

static unsigned call_named(const char *name)
{
	static const struct {
		const char *name;
		enum call call;
	} calls[] = {
		{ "abort", ABORT },
		{ "__assert_fail", ASSERT },
		{ "__assert_fail_base", ASSERT },
		{ "__assert_perror_fail", ASSERT },
		{ "std::__glibcxx_assert_fail", ASSERT },
		{ "__stack_chk_fail", CANARY },
		{ "__stack_chk_fail_local", CANARY },
		{ "__chk_fail", FORTIFY },
		{ "malloc_printerr", BAD_HEAP },
		{ "std::terminate", TERMINATE },
		{ "std::__terminate", TERMINATE },
		{ "__cxxabiv1::__terminate", TERMINATE },
		{ "__gnu_cxx::__verbose_terminate_handler", TERMINATE },
		{ "__cxa_call_terminate", TERMINATE },
		{ "__cxa_throw", THROW },
		{ "__cxa_rethrow", THROW },
		{ "__cxxabiv1::__cxa_throw", THROW },
		{ "__cxxabiv1::__cxa_rethrow", THROW },
		{ "std::rethrow_exception", THROW },
		{ "__gxx_personality_v0", NO_THROW },
		{ "__cxxabiv1::__gxx_personality_v0", NO_THROW },
		{ "__cxa_pure_virtual", PURE_VIRTUAL },
		{ "__cxxabiv1::__cxa_pure_virtual", PURE_VIRTUAL },
	};

	name += starts_with(name, INTERNAL_PREFIX) ? strlen(INTERNAL_PREFIX) : 0;
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (strcmp(name, calls[i].name) == 0)
			return calls[i].call;
	return 0;
}

static unsigned calls_in(const struct profile *profile, const struct trace *trace)
{
	unsigned found = 0;

	for (uint32_t stack = trace_user_stack(profile, trace); stack != NO_STACK;
	     stack = profile->stacks.at[stack].caller) {
		const struct location *location = stack_location(profile, stack);

		for (uint32_t i = 0; i < location->frame_count; i++) {
			const struct frame *frame = &profile->frames.at[location->first_frame + i];
			const unsigned call =
				call_named(profile->functions.at[frame->function].brief);

			if ((call != THROW || found & TERMINATE) &&
			    (call != NO_THROW || found & (ABORT | TERMINATE)))
				found |= call;
		}
	}
	return found;
}

const char *last_call_explain(const struct profile *profile, const struct trace *trace)
{
	/* The most telling comes first. */
	static const struct {
		enum call call;
		const char *text;
	} texts[] = {
		{ CANARY, "The stack protector found its canary overwritten, and called "
			  "__stack_chk_fail." },
		{ FORTIFY, "A check of _FORTIFY_SOURCE found a buffer overflow." },
		{ BAD_HEAP, "malloc or free found an invalid pointer or a damaged heap. HEAP_GUARD "
			    "can find the cause." },
		{ NO_THROW, "A C++ exception has reached a function that must not throw, such as a "
			    "noexcept one or a destructor." },
		{ THROW, "A C++ exception was not caught, so std::terminate was called." },
		{ PURE_VIRTUAL, "A pure virtual function was called." },
		{ ASSERT, "An assertion failed." },
		{ TERMINATE, "std::terminate was called." },
		{ ABORT, "The thread called abort." },
	};
	const unsigned found = calls_in(profile, trace);

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		if (found & texts[i].call)
			return texts[i].text;
	return NULL;
}
