/* The allocator functions that the agent replaces. Both C and assembly include this. */
#pragma once

#include "core/processor.h"

#ifdef __LP64__
#define WITH_SIZE(before, after) before##m##after
#else
#define WITH_SIZE(before, after) before##j##after
#endif

/* clang-format off */
#define C_CALLS(X) X(MALLOC, malloc) OTHER_C_CALLS(X)
#define OTHER_C_CALLS(X) \
	X(CALLOC, calloc) \
	X(REALLOC, realloc) \
	X(REALLOCARRAY, reallocarray) \
	X(MEMALIGN, memalign) \
	X(ALIGNED_ALLOC, aligned_alloc) \
	X(POSIX_MEMALIGN, posix_memalign) \
	X(VALLOC, valloc) \
	X(PVALLOC, pvalloc) \
	X(USABLE_SIZE, malloc_usable_size) \
	X(FREE, free)

/* The four that throw come first, and then their nothrow forms in the same order. */
#define NEW_CALLS(X) \
	X(NEW, WITH_SIZE(_Znw, )) \
	X(NEW_ARRAY, WITH_SIZE(_Zna, )) \
	X(NEW_ALIGNED, WITH_SIZE(_Znw, St11align_val_t)) \
	X(NEW_ARRAY_ALIGNED, WITH_SIZE(_Zna, St11align_val_t)) \
	X(NEW_NOTHROW, WITH_SIZE(_Znw, RKSt9nothrow_t)) \
	X(NEW_ARRAY_NOTHROW, WITH_SIZE(_Zna, RKSt9nothrow_t)) \
	X(NEW_ALIGNED_NOTHROW, WITH_SIZE(_Znw, St11align_val_tRKSt9nothrow_t)) \
	X(NEW_ARRAY_ALIGNED_NOTHROW, WITH_SIZE(_Zna, St11align_val_tRKSt9nothrow_t))

#define DELETE_CALLS(X) \
	X(DELETE, _ZdlPv) \
	X(DELETE_ARRAY, _ZdaPv) \
	X(DELETE_SIZED, WITH_SIZE(_ZdlPv, )) \
	X(DELETE_ARRAY_SIZED, WITH_SIZE(_ZdaPv, )) \
	X(DELETE_NOTHROW, _ZdlPvRKSt9nothrow_t) \
	X(DELETE_ARRAY_NOTHROW, _ZdaPvRKSt9nothrow_t) \
	X(DELETE_ALIGNED, _ZdlPvSt11align_val_t) \
	X(DELETE_ARRAY_ALIGNED, _ZdaPvSt11align_val_t) \
	X(DELETE_SIZED_ALIGNED, WITH_SIZE(_ZdlPv, St11align_val_t)) \
	X(DELETE_ARRAY_SIZED_ALIGNED, WITH_SIZE(_ZdaPv, St11align_val_t)) \
	X(DELETE_ALIGNED_NOTHROW, _ZdlPvSt11align_val_tRKSt9nothrow_t) \
	X(DELETE_ARRAY_ALIGNED_NOTHROW, _ZdaPvSt11align_val_tRKSt9nothrow_t)

/* These take more arguments, so they have an entry of their own. */
#define MAPPING_CALLS(X) X(MMAP, mmap) X(MMAP64, mmap64) X(MREMAP, mremap) X(MUNMAP, munmap)
/* clang-format on */

#define CXX_CALLS(X) NEW_CALLS(X) DELETE_CALLS(X)

/* The filter in blocks.h has an index of this many bits. */
#define BLOCKS_FILTER_BITS 14

#ifndef __ASSEMBLER__

#include <stdint.h>

#define CALL_ID(id, symbol) CALL_##id,
enum call_id {
	C_CALLS(CALL_ID) CXX_CALLS(CALL_ID) CALLS,
	CALL_DLOPEN = CALLS /* It is in no table. */
};

/* The type of any of these functions. Each takes at most three words, and returns at most one. */
typedef uintptr_t call_function(uintptr_t, uintptr_t, uintptr_t);

#define MAPPING_ID(id, symbol) MAPPING_##id,
enum mapping_id {
	MAPPING_CALLS(MAPPING_ID) MAPPING_IDS
};

/* Enough words for mmap's arguments, with an offset of either size. */
typedef uintptr_t mapping_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
				   uintptr_t, uintptr_t);

/* What entry.S pushes. The caller's frame begins right after it. */
struct call {
	uintptr_t arguments[3]; /* The first is also the result. */
	uintptr_t id;
	uintptr_t fp[2]; /* MACHINE_FRAME_POINTERS */
	uintptr_t scrub; /* How many bytes of used stack to clear before returning. */
	uintptr_t lr;
};

#endif
