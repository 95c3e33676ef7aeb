/* How a snapshot holds the second stack of a thread that runs Go code.
 *
 * Such a thread moves between a goroutine's stack and its own system stack, which Go calls g0. The
 * one that sp is not on is "parked". Its words follow the others, at made-up addresses at the top
 * of the address space, and pointers into it are moved there too. A header comes first. */
#pragma once

/* The header's distance from the end of the address space. No stack can lie there. */
#define GO_PARKED_SPACE 0xe000

/* The words of the header. The parked stack's sp points to the word after them. */
enum go_parked_word {
	GO_PARKED_KIND,
	GO_PARKED_BASE, /* The sp that the last switch to the system stack began with. */
	GO_PARKED_PC,   /* Where the goroutine will go on. */
	GO_PARKED_LINK, /* Its link register, if it waits for a larger stack. */
	GO_PARKED_WORDS,
};

/* With the first, sp is on a goroutine's stack, and the header has no other word. */
enum go_parked_kind {
	GO_PARKED_SYSTEM = 1,
	GO_PARKED_NOTHING, /* The thread has no goroutine. */
	GO_PARKED_GOROUTINE,
	GO_PARKED_FOR_VDSO, /* A goroutine, whose pc and sp are those of the clock function's
			       caller. */
};
