/* Marks for the code that runs at each allocation, in a library that is otherwise built for size.
 */
#pragma once

/* The linker puts these functions side by side, so they take few pages and cache lines. */
#define HOT __attribute__((hot, noinline))
#define COLD __attribute__((cold, noinline))
#define INLINE inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* For a variable that a header's inline functions use. */
#define INTERNAL __attribute__((visibility("hidden")))
