// The part of go_work.go that calls C, which calls Go, which calls C again.
package main

/*
void backInGo(int depth);

static __attribute__((noinline, unused)) void spin_in_c(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}

static __attribute__((noinline, unused)) void relay_in_c(int depth)
{
	spin_in_c();
	backInGo(depth);
	__asm__ volatile("");
}
*/
import "C"

//export backInGo
func backInGo(depth C.int) {
	sink += crunch(100000)
	if depth > 0 {
		C.relay_in_c(depth - 1)
	}
}

func callC() { C.relay_in_c(1) }
